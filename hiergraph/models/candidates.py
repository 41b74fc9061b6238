"""Candidates from a model that scores every label, a few documents at a time."""

import math

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from hiergraph.batching import budget_slices
from hiergraph.layers.hierarchy import Hierarchy
from hiergraph.models.protocol import LOGIT_LIMIT, MOST_CANDIDATES, Evidence, Model, Query
from hiergraph.taxonomy import Taxonomy

# Finite, so that differences of such scores are no NaN.
IMPOSSIBLE = -1e9
_MOST_CELLS = 2_000_000


def edges_of(children: sp.csr_matrix) -> Tensor:
    return torch.from_numpy(np.stack(children.nonzero())).long()


def hierarchy_of(taxonomy: Taxonomy) -> Hierarchy:
    return Hierarchy(edges_of(taxonomy.children), torch.tensor(taxonomy.levels))


def dense_batches(model: Model, lengths: np.ndarray, rows_each: int = 1) -> list[slice]:
    """Batches within the budget of tokens whose documents-by-labels arrays stay small."""
    most = min(model.config.batch_size, max(_MOST_CELLS // (rows_each * len(model.taxonomy)), 1))
    return budget_slices(lengths.tolist(), model.config.batch_tokens, most)


def dense(matrix: sp.csr_matrix, device: torch.device) -> Tensor:
    return torch.from_numpy(matrix.toarray()).to(device)


def masks(query: Query, taxonomy: Taxonomy, hierarchy: Hierarchy, device: torch.device) -> tuple[Tensor, Tensor]:
    """The known labels and those that are ruled out, each `[labels, documents]`."""
    known, blocked = dense(query.known, device).T, dense(query.rejected, device).T
    above = int(np.searchsorted(taxonomy.levels, query.from_level))
    blocked[:above] |= ~known[:above]
    return known, hierarchy.cap(-blocked.float().contiguous()) < 0


def select(scores: Tensor, others: list[Tensor], closed: Tensor, floor: float, width: int) -> Evidence:
    """The best labels by `scores`, in which no label exceeds a parent. All are `[labels, documents]`.

    `scores` and `others` are log-probabilities and become the features. `closed` labels are left out.
    """
    scores = scores.T.masked_fill(closed.T, -torch.inf).contiguous()
    wanted = (scores >= math.log(floor)).sum(1, keepdim=True).clamp(max=MOST_CANDIDATES).clamp(min=width)
    wanted = wanted.minimum((~closed.T).sum(1, keepdim=True))
    best = scores.topk(min(max(MOST_CANDIDATES, width), scores.size(1))).values
    last = best.gather(1, (wanted - 1).clamp(min=0))
    # Ties go to the earlier label, so that a parent is never left out beside its child.
    better, tied = scores > last, scores == last
    kept = better | (tied & (tied.cumsum(1) <= wanted - better.sum(1, keepdim=True)))
    rows, columns = kept.nonzero(as_tuple=True)
    logs = torch.stack([scores[rows, columns], *(other[columns, rows] for other in others)], 1)
    logits = (logs - (-logs.clamp(max=0).expm1()).log()).clamp(-2 * LOGIT_LIMIT, LOGIT_LIMIT)
    offsets = np.cumsum([0, *wanted.flatten().tolist()])
    return Evidence(offsets, columns.int().cpu().numpy(), logits.float().cpu().numpy())
