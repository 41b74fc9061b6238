"""From evidence to probabilities that mean what they say."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit, logit
from torch.nn import functional

_HIDDEN = 64
_BATCH = 2048
# Sure negatives are most of the rows and teach little, so one in ten stands for the rest.
_SURELY_FALSE, _KEPT_SHARE = -4.0, 0.1
# The variances of the weights' Gaussian priors. With little data the model's own logit stands.
_LINEAR_PRIOR, _HIDDEN_PRIOR, _TILT_PRIOR = 0.1, 0.06, 0.01


def tilted(chances: np.ndarray, slope: float | np.ndarray, shift: float | np.ndarray) -> np.ndarray:
    """A straight line through the logits, which keeps their order."""
    return expit(slope * logit(chances.clip(max=1 - 1e-7)) + shift)


def fit_tilt(chances: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """The slope and the shift that fit best. With little data they stay near 1 and 0."""
    own = logit(chances.clip(max=1 - 1e-7))

    def loss(change: np.ndarray) -> tuple[float, np.ndarray]:
        logits = (1 + change[0]) * own + change[1]
        errors, pull = expit(logits) - truth, change / _TILT_PRIOR
        gradient = np.array([errors @ own, errors.sum()]) + pull
        return (np.logaddexp(0, logits) - truth * logits).sum() + change @ pull / 2, gradient

    slope, shift = minimize(loss, np.zeros(2), jac=True, bounds=[(-0.5, 1), (-2, 2)]).x
    return 1 + float(slope), float(shift)


@dataclass
class Calibrator:
    """A logistic regression with a small hidden layer beside it, which corrects the model's logit."""

    linear: np.ndarray
    bias: np.ndarray
    hidden: np.ndarray
    hidden_bias: np.ndarray
    output: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        x, linear, bias, hidden, hidden_bias, output = map(torch.from_numpy, (features, *vars(self).values()))
        return torch.addmm(hidden_bias, x, hidden).relu_().mv(output).add_(x.mv(linear)).add_(bias).sigmoid_().numpy()

    @classmethod
    def fit(cls, features: np.ndarray, truth: np.ndarray, repeats: int) -> Calibrator:
        """`repeats` is how often a document stands in the data, once for each task."""
        x, y = torch.from_numpy(features), torch.from_numpy(truth).float()
        thinned = (x[:, 0] < _SURELY_FALSE) & (y == 0)
        kept = ~thinned | (torch.rand(len(x)) < _KEPT_SHARE)
        x, y, weight = x[kept], y[kept], torch.where(thinned, 1 / _KEPT_SHARE, 1.0)[kept]
        width = x.size(1)
        mean, scale = (x.mean(0), x.std(0).clamp(min=0.3)) if len(x) > 1 else (torch.zeros(width), torch.ones(width))
        z, own = (x - mean) / scale, x[:, 0].contiguous()
        linear, bias, output = torch.zeros(width), torch.zeros(1), torch.zeros(_HIDDEN)
        hidden, hidden_bias = torch.randn(width, _HIDDEN) / width**0.5, torch.zeros(_HIDDEN)
        weights = [each.requires_grad_() for each in (linear, bias, hidden, hidden_bias, output)]
        priors = [_LINEAR_PRIOR, 10.0, _HIDDEN_PRIOR, 1.0, _HIDDEN_PRIOR]
        decay = repeats**0.5 / max(len(x), 1)
        groups = [
            {"params": [each], "weight_decay": decay / prior} for each, prior in zip(weights, priors, strict=True)
        ]
        optimizer = torch.optim.Adam(groups, fused=True)
        steps = int(np.clip(len(x) // 40, 200, 1500)) if len(x) else 0
        for step in range(steps):
            rows = torch.randint(len(x), (_BATCH,)) if len(x) > _BATCH else torch.arange(len(x))
            batch = z.index_select(0, rows)
            logits = own[rows] + batch @ linear + bias + torch.addmm(hidden_bias, batch, hidden).relu() @ output
            optimizer.zero_grad()
            functional.binary_cross_entropy_with_logits(logits, y[rows], weight[rows]).backward()
            for group in optimizer.param_groups:
                group["lr"] = 0.03 * (1 - step / steps)
            optimizer.step()
        with torch.no_grad():  # fold the standardising and the model's own logit into the weights
            shift = mean / scale
            folded = [linear / scale + torch.eye(width)[0], bias - shift @ linear]
            folded += [hidden / scale[:, None], hidden_bias - shift @ hidden, output.clone()]
        return cls(*(each.numpy() for each in folded))
