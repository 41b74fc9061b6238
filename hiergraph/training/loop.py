"""The training loop."""

import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from hiergraph import processes
from hiergraph.batching import budget_slices
from hiergraph.errors import InputError
from hiergraph.models.protocol import Course
from hiergraph.training.checkpoint import Checkpoint, State
from hiergraph.training.optimizer import Optimizers
from hiergraph.training.run import Run

_LARGE_CORPUS, _MOST_EPOCHS = 30_000, 24
_NOISE = 0.005


class Training:
    """Chance depends on the seed and the step alone, so a training can stop and go on after any step.

    Attributes:
        history: The figures of each finished epoch.
        step: The finished steps of the epoch after those.
        best: The model's weights after its best epoch.
    """

    def __init__(
        self, course: Course, validate: Callable[[], float] | None, run: Run, checkpoint: Checkpoint | None = None
    ) -> None:
        self.course, self.validate, self.run, self.checkpoint = course, validate, run, checkpoint
        self.config, usual = course.model.config, course.usual_epochs
        stretched = usual * (_LARGE_CORPUS / len(course.lengths)) ** 0.35
        self.epochs = self.config.epochs or int(np.clip(stretched, usual, _MOST_EPOCHS))
        processes.copy_from_first(course.parameters())
        self.optimizers = Optimizers(course, self.config)
        self.history: list[dict[str, float]] = []
        self.step, self.best = 0, dict[str, Tensor]()
        if checkpoint and checkpoint.state:
            self._restore(checkpoint.state)
            checkpoint.state = None
            run.say(f"resuming after epoch {len(self.history)}, step {self.step}")

    def finish(self) -> list[dict[str, float]]:
        """Train `course.model`, leave it as after its best epoch, and return each epoch's figures."""
        while len(self.history) < self.epochs and not self._has_stalled():
            title, start = f"epoch {len(self.history) + 1}/{self.epochs}", time.perf_counter()
            figures = {"loss": self._epoch(title), "seconds": time.perf_counter() - start}
            self._publish()
            shown = ""
            if self.validate:
                figures["validation_f1"] = processes.from_first(self.validate())
                shown = f", validation micro-F1 {figures['validation_f1']:.4f}"
            self.history.append(figures)
            if self.validate and not self._epochs_since_best():
                self.best = {name: weight.clone() for name, weight in self.course.model.state_dict().items()}
            self._save(between_epochs=True)
            self.run.say(f"{title}: loss {figures['loss']:.3f}{shown}, {figures['seconds']:.1f} s")
        self._publish()
        if self.best:
            self.course.model.load_state_dict(self.best)
        return self.history

    def _epoch(self, title: str) -> float:
        epoch, lengths = len(self.history), self.course.lengths
        with self.run.seeded(1, epoch) as generator:
            order = generator.permutation(len(lengths))
        most = min(self.config.batch_size, max(len(lengths) // 32, 32))
        batches = budget_slices(lengths[order].tolist(), self.config.batch_tokens, most)
        left, total = batches[self.step :], torch.zeros((), device=self.run.device)
        self.course.train()
        for batch in self.run.track(left, title):
            with self.run.seeded(4, epoch, self.step, processes.rank()):
                total += self._backward(order[batch])
            self.optimizers.step((epoch + (self.step + 0.5) / len(batches)) / self.epochs)
            self.step = (self.step + 1) % len(batches)
            if self.step:
                self._save(between_epochs=False)
        loss = sum(processes.from_all(total.item())) / len(left)
        if not np.isfinite(loss):
            raise InputError(f"training diverged in epoch {epoch + 1}; lower the setting learning_rate")
        return loss

    def _backward(self, rows: np.ndarray) -> Tensor:
        """This process's share of a batch's loss."""
        share = rows[processes.rank() :: processes.count()]
        with self.run.autocast():
            loss = self.course(share if len(share) else rows[:1]) * (len(share) / len(rows))
        loss.backward()
        return loss.detach()

    @torch.no_grad()
    def _publish(self) -> None:
        self.course.eval()
        self.course.publish()

    def _epochs_since_best(self) -> int:
        """Of equal epochs the last one counts. In a cycle a later one has annealed more, and wins within the noise."""
        figures = np.array([epoch.get("validation_f1", 0.0) for epoch in reversed(self.history)] or [0])
        return int(np.argmax(figures >= figures.max() - _NOISE * (self.config.schedule == "cycle")))

    def _has_stalled(self) -> bool:
        # Around a cycle's peak rate the figure stalls by design.
        may_stop = self.config.schedule != "cycle" or len(self.history) > self.epochs / 2
        return may_stop and self._epochs_since_best() >= self.config.patience

    def _save(self, between_epochs: bool) -> None:
        if self.checkpoint and self.checkpoint.is_due(between_epochs):
            trained = {name: weight.data for name, weight in self.course.named_parameters() if weight.requires_grad}
            groups = {"weights": trained, "optimizers": self.optimizers.state(), "best": self.best}
            tensors = {f"{group}/{name}": each for group, named in groups.items() for name, each in named.items()}
            self.checkpoint.write({"history": self.history, "step": self.step}, tensors)

    def _restore(self, state: State) -> None:
        def group(name: str) -> dict[str, Tensor]:
            return {key.partition("/")[2]: each for key, each in state[1].items() if key.startswith(f"{name}/")}

        self.history, self.step, self.best = state[0]["history"], state[0]["step"], group("best")
        self.course.load_state_dict(group("weights"), strict=False)
        self.optimizers.restore(group("optimizers"))
