"""The walk on an accelerator: every node of a few documents at once, which there costs less than choosing."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn import functional

from hiergraph.layers.hierarchy import Hierarchy
from hiergraph.layers.sparse import SparseRows
from hiergraph.models.candidates import IMPOSSIBLE, dense, edges_of
from hiergraph.models.hybrid.reader import Arrays
from hiergraph.models.hybrid.routes import Routes
from hiergraph.models.hybrid.svm import WEIGHT_UNIT
from hiergraph.models.hybrid.walk import MARGIN_SCALE, MENTIONED_FLOOR


class DenseWalk:
    """Gives what `walk` gives. Its arrays are `[nodes, documents]`."""

    def __init__(self, routes: Routes, arrays: Arrays, width: int, device: torch.device) -> None:
        self.routes, self.device = routes, device
        order = np.argsort(routes.depths[:-1], kind="stable")
        edges, depths = edges_of(routes.children[order][:, order]), torch.from_numpy(routes.depths[order])
        self.hierarchy = Hierarchy(edges, depths).to(device)
        parts = (
            arrays["lexical.weights"] * np.float32(WEIGHT_UNIT),
            arrays["lexical.terms"],
            arrays["lexical.offsets"],
        )
        self.weights = SparseRows.from_scipy(sp.csr_matrix(parts, (routes.root, width)), device)
        facts = (
            order,
            np.argsort(order),
            arrays["lexical.gains"],
            routes.levels[:-1],
            np.diff(routes.parents.indptr)[:-1],
        )
        self.order, self.back, self.gains, self.levels, self.parents = (
            torch.from_numpy(each).to(device) for each in facts
        )

    def __call__(
        self, terms: sp.csr_matrix, mentions: sp.csr_matrix, neural: Tensor, known: sp.csr_matrix,
        rejected: sp.csr_matrix, from_level: int, lexical_share: float,
    ) -> tuple[list[Tensor], list[Tensor], Tensor]:  # fmt: skip
        """For the labels: the three walked log-probabilities, the other features, and which are known or ruled out."""
        own, under = dense(mentions, self.device).T[:-2].unflatten(0, (-1, 2)).unbind(1)
        margins = self.weights @ dense(terms, self.device).T
        lexical = MARGIN_SCALE * (margins + self.gains[:, :1] + self.gains[:, 1:2] * own + self.gains[:, 2:] * under)
        neural = torch.where(own > 0, neural.clamp(min=MENTIONED_FLOOR), neural)
        held = dense(known, self.device).T
        blocked = functional.pad(dense(rejected, self.device), (0, self.routes.root - self.routes.labels)).T
        blocked = blocked | ((self.levels < from_level).unsqueeze(1) & ~held)
        steps = functional.logsigmoid(torch.stack([torch.lerp(neural, lexical, lexical_share), lexical, neural], 1))
        steps = steps.masked_fill(held.unsqueeze(1), 0).masked_fill(blocked.unsqueeze(1), IMPOSSIBLE)
        walked = self.hierarchy.walk(steps[self.order].flatten(1), from_best=True)[self.back[: self.routes.labels]]
        tracks = list(walked.unflatten(1, (3, -1)).unbind(1))
        others = [lexical, neural, own, under, self.parents.log().unsqueeze(1).expand_as(own)]
        return tracks, others, held[: self.routes.labels] | (tracks[0] <= IMPOSSIBLE)
