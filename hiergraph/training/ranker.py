"""Fitting the ranker on validation candidates, and leaving out the experts that it has no use for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hiergraph.inference.ranker import Ranker

_HIDDEN, _BATCH, _PEAK_RATE = 64, 2048, 0.03
_FEWEST_STEPS, _MOST_STEPS = 200, 1500
# Sure negatives are most of the rows and teach little, so one in ten stands for the rest.
_SURELY_FALSE, _KEPT_SHARE = -4.0, 0.1
# The variances of the weights' Gaussian priors. With little data the model's own logit stands.
_LINEAR_PRIOR, _HIDDEN_PRIOR = 0.1, 0.06
# An expert stays if the loss is higher by this share without it.
_LEAST_GAIN = 0.002


def fit_ranker(
    names: Sequence[str], features: np.ndarray, truth: np.ndarray, repeats: int, prior: str = "logit",
    experts: Sequence[str] = (),
) -> Ranker:  # fmt: skip
    """Fit a correction to one of the features, which is a logit.

    Args:
        names: The features' names.
        features: A row for each candidate.
        truth: Whether each is right.
        repeats: How often a document stands in the data: once for each task.
        prior: The name of the logit to correct.
        experts: The experts whose features are left out if they gain nothing.
    """
    x, y = torch.from_numpy(features), torch.from_numpy(truth).float()
    thinned = (x[:, names.index(prior)] < _SURELY_FALSE) & (y == 0)
    kept = ~thinned | (torch.rand(len(x)) < _KEPT_SHARE)
    data = _Data(tuple(names), x[kept], y[kept], torch.where(thinned, 1 / _KEPT_SHARE, 1.0)[kept], prior, repeats)
    return data.fit(data.useful_features(experts), _MOST_STEPS)[0]


@dataclass
class _Data:
    """Weighted candidates to fit rankers on."""

    names: tuple[str, ...]
    x: Tensor
    y: Tensor
    weights: Tensor
    prior: str
    repeats: int

    def useful_features(self, experts: Sequence[str]) -> list[str]:
        """Leave out each expert in turn where a short fit is as good without it."""
        names = list(self.names)
        best = self.fit(names, _FEWEST_STEPS)[1] if experts else 0.0
        for expert in experts:
            fewer = [name for name in names if not name.startswith(f"{expert}.")]
            if (loss := self.fit(fewer, _FEWEST_STEPS)[1]) <= best * (1 + _LEAST_GAIN):
                names, best = fewer, min(loss, best)
        return names

    def fit(self, names: Sequence[str], most_steps: int) -> tuple[Ranker, float]:
        """A ranker over some of the features, and its loss. Every fit draws the same batches."""
        x, own, width = (
            self.x[:, [self.names.index(name) for name in names]],
            self.x[:, self.names.index(self.prior)].contiguous(),
            len(names),
        )
        mean, scale = (x.mean(0), x.std(0).clamp(min=0.3)) if len(x) > 1 else (torch.zeros(width), torch.ones(width))
        z, generator = x.sub_(mean).div_(scale), torch.Generator().manual_seed(torch.initial_seed())
        start = torch.randn(len(self.names), _HIDDEN, generator=generator) / len(self.names) ** 0.5
        linear, bias, output = torch.zeros(width), torch.zeros(1), torch.zeros(_HIDDEN)
        hidden, hidden_bias = start[[self.names.index(name) for name in names]], torch.zeros(_HIDDEN)
        parameters = [each.requires_grad_() for each in (linear, bias, hidden, hidden_bias, output)]
        priors, decay = [_LINEAR_PRIOR, 10.0, _HIDDEN_PRIOR, 1.0, _HIDDEN_PRIOR], self.repeats**0.5 / max(len(x), 1)
        groups = [
            {"params": [each], "weight_decay": decay / prior} for each, prior in zip(parameters, priors, strict=True)
        ]
        optimizer = torch.optim.Adam(groups, fused=True)

        def loss(rows: Tensor) -> Tensor:
            batch = z.index_select(0, rows)
            logits = own[rows] + batch @ linear + bias + torch.addmm(hidden_bias, batch, hidden).relu() @ output
            return functional.binary_cross_entropy_with_logits(logits, self.y[rows], self.weights[rows])

        steps = int(np.clip(len(x) // 40, _FEWEST_STEPS, most_steps)) if len(x) else 0
        for step in range(steps):
            optimizer.zero_grad()
            loss(
                torch.randint(len(x), (_BATCH,), generator=generator) if len(x) > _BATCH else torch.arange(len(x))
            ).backward()
            for group in optimizer.param_groups:
                group["lr"] = _PEAK_RATE * (1 - step / steps)
            optimizer.step()
        with torch.no_grad():  # fold the standardising and the prior into the weights
            shift, total = (
                mean / scale,
                sum(float(loss(rows)) * len(rows) for rows in torch.arange(len(x)).split(50_000)),
            )
            folded = [linear / scale + torch.eye(width)[names.index(self.prior)], bias - shift @ linear]
            folded += [hidden / scale[:, None], hidden_bias - shift @ hidden, output.clone()]
        return Ranker(tuple(names), *(each.numpy() for each in folded)), total
