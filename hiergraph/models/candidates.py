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
    """Only the entries travel to the device."""
    entries = matrix.tocoo()
    rows, columns, values = (torch.from_numpy(part).to(device) for part in (entries.row, entries.col, entries.data))
    return values.new_zeros(matrix.shape).index_put_((rows.long(), columns.long()), values)


def masks(query: Query, taxonomy: Taxonomy, hierarchy: Hierarchy, device: torch.device) -> tuple[Tensor, Tensor]:
    """The known labels and those that are ruled out, each `[labels, documents]`."""
    known, blocked = dense(query.known, device).T, dense(query.rejected, device).T
    above = int(np.searchsorted(taxonomy.levels, query.from_level))
    blocked[:above] |= ~known[:above]
    return known, hierarchy.cap(-blocked.float().contiguous()) < 0


def select(chances: list[Tensor], others: list[Tensor], closed: Tensor, floor: float, query: Query) -> Evidence:
    """The best labels by `chances[0]`, in which no label exceeds a parent. All are `[labels, documents]`.

    The features are the logits of `chances`, which are log-probabilities, then `others`. `closed` labels are left out.
    """
    scores = chances[0].T.masked_fill(closed.T, -torch.inf).contiguous()
    wanted = (scores >= math.log(floor)).sum(1, keepdim=True).clamp(max=MOST_CANDIDATES).clamp(min=query.width)
    wanted = wanted.minimum((~closed.T).sum(1, keepdim=True))
    best = scores.topk(min(max(MOST_CANDIDATES, query.width), scores.size(1))).values
    last = best.gather(1, (wanted - 1).clamp(min=0))
    # Ties go to the earlier label, so that a parent is never left out beside its child.
    better, tied = scores > last, scores == last
    kept = better | (tied & (tied.cumsum(1) <= wanted - better.sum(1, keepdim=True)))
    if query.probed.nnz:
        kept |= dense(query.probed, scores.device) & ~closed.T
    rows, columns = kept.nonzero(as_tuple=True)
    logs = torch.stack([each[columns, rows] for each in chances], 1)
    logits = (logs - (-logs.clamp(max=0).expm1()).log()).clamp(-2 * LOGIT_LIMIT, LOGIT_LIMIT)
    features = torch.column_stack([logits, *(each[columns, rows] for each in others)]).float().cpu().numpy()
    return Evidence(
        np.searchsorted(rows.cpu().numpy(), np.arange(len(scores) + 1)), columns.int().cpu().numpy(), features
    )
