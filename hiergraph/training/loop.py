"""The training loop."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from hiergraph.batching import budget_slices
from hiergraph.errors import InputError
from hiergraph.models.protocol import Course
from hiergraph.training.optimizer import Optimizers
from hiergraph.training.run import Run

_LARGE_CORPUS, _MOST_EPOCHS = 30_000, 24


@dataclass
class Progress:
    """The finished epochs, and the model's weights after the best of them."""

    history: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)

    @property
    def epochs_since_best(self) -> int:
        """Of equal epochs the last one counts."""
        figures = [epoch.get("validation_f1", 0.0) for epoch in reversed(self.history)]
        return int(np.argmax(figures)) if figures else 0


def train(course: Course, validate: Callable[[], float] | None, run: Run) -> list[dict[str, float]]:
    """Train `course.model`, leave it as after its best epoch, and return each epoch's figures."""
    config, count = course.model.config, len(course.lengths)
    epochs = config.epochs or int(
        np.clip(course.usual_epochs * (_LARGE_CORPUS / count) ** 0.35, course.usual_epochs, _MOST_EPOCHS)
    )
    optimizers, progress = Optimizers(course, config), Progress()
    while (epoch := len(progress.history)) < epochs and not _stalled(
        progress, config.patience, config.schedule, epochs
    ):
        start = time.perf_counter()
        figures = {"loss": _epoch(course, optimizers, epoch, epochs, run)}
        figures["seconds"] = time.perf_counter() - start
        course.eval()
        with torch.no_grad():
            course.publish()
            if validate:
                figures["validation_f1"] = validate()
        progress.history.append(figures)
        if validate and not progress.epochs_since_best:
            progress.best = {name: weight.clone() for name, weight in course.model.state_dict().items()}
        shown = f", validation micro-F1 {figures['validation_f1']:.4f}" if validate else ""
        run.say(f"epoch {epoch + 1}/{epochs}: loss {figures['loss']:.3f}{shown}, {figures['seconds']:.1f} s")
    if progress.best:
        course.model.load_state_dict(progress.best)
    course.eval()
    return progress.history


def _stalled(progress: Progress, patience: int, schedule: str, epochs: int) -> bool:
    # Around a cycle's peak rate the figure stalls by design.
    return progress.epochs_since_best >= patience and (schedule != "cycle" or len(progress.history) > epochs / 2)


def _epoch(course: Course, optimizers: Optimizers, epoch: int, epochs: int, run: Run) -> float:
    config, count = course.model.config, len(course.lengths)
    course.train()
    total = torch.zeros((), device=run.device)
    with run.seeded(1, epoch) as generator:
        order = generator.permutation(count)
        batches = budget_slices(
            course.lengths[order].tolist(), config.batch_tokens, min(config.batch_size, max(count // 32, 32))
        )
        for step, batch in enumerate(run.track(batches, f"epoch {epoch + 1}/{epochs}")):
            with run.autocast():
                loss = course(order[batch])
            loss.backward()
            optimizers.step((epoch + (step + 0.5) / len(batches)) / epochs)
            total += loss.detach()
    if not total.isfinite():
        raise InputError(f"training diverged in epoch {epoch + 1}; lower the setting learning_rate")
    return total.item() / len(batches)
