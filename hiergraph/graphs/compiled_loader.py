"""A wrapper around PyG's `NeighborLoader`, which needs pyg-lib or torch-sparse."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch_geometric import typing
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader

from hiergraph.errors import InputError


class UniformNeighborLoader:
    """Sample neighbors uniformly with PyG's `NeighborLoader`, and rescale the weights so that sums stay unbiased.

    Call it with node ids, like `WeightedNeighborLoader`.
    """

    def __init__(self, data: Data, num_neighbors: Sequence[int]) -> None:
        if not (typing.WITH_PYG_LIB or typing.WITH_TORCH_SPARSE):
            raise InputError("the setting loader=pyg needs pyg-lib or torch-sparse")
        self.device, data = data.edge_index.device, data.clone().cpu()
        self.loader = NeighborLoader(data, list(num_neighbors))
        self.degrees = data.edge_index[1].bincount(minlength=data.num_nodes)

    def __call__(self, nodes: Tensor) -> Data:
        batch = self.loader(nodes.cpu())
        targets = batch.edge_index[1]
        batch.edge_weight = batch.edge_weight * self.degrees[batch.n_id[targets]] / torch.bincount(targets)[targets]
        return batch.to(self.device)
