"""Fitting the ranker on validation candidates."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from hiergraph.inference.ranker import Ranker

_HIDDEN = 64
_BATCH = 2048
# Sure negatives are most of the rows and teach little, so one in ten stands for the rest.
_SURELY_FALSE, _KEPT_SHARE = -4.0, 0.1
# The variances of the weights' Gaussian priors. With little data the model's own logit stands.
_LINEAR_PRIOR, _HIDDEN_PRIOR = 0.1, 0.06


def fit_ranker(names: Sequence[str], features: np.ndarray, truth: np.ndarray, repeats: int) -> Ranker:
    """Fit a correction to the first feature, which is a logit.

    Args:
        names: The features' names.
        features: A row for each candidate.
        truth: Whether each is right.
        repeats: How often a document stands in the data: once for each task.
    """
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
    groups = [{"params": [each], "weight_decay": decay / prior} for each, prior in zip(weights, priors, strict=True)]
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
    return Ranker(tuple(names), *(each.numpy() for each in folded))
