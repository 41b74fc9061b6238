"""LCGCNConv beside PyG's GCNConv, forward and backward on a corpus's core graph."""

import argparse
from functools import partial

import torch
from measure import median_seconds, print_table
from torch_geometric.nn import GCNConv
from torch_geometric.utils import to_torch_csr_tensor

from hiergraph import datasets
from hiergraph.graphs import normalized_graph
from hiergraph.layers import LCGCNConv

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus")
args = parser.parse_args()

graph = normalized_graph(datasets.read_folder(args.corpus).graphs()["core"])
edges = (graph.edge_index, graph.edge_weight)
x = torch.randn(graph.num_nodes, 256, requires_grad=True)
gradient = torch.randn_like(x)
stock = partial(GCNConv, 256, 256, cached=True, add_self_loops=False)
cases = {
    "`GCNConv` on `edge_index`": (stock(), edges),
    "`GCNConv` on CSR": (stock(), (to_torch_csr_tensor(graph.edge_index.flip(0), graph.edge_weight),)),
    "`LCGCNConv`": (LCGCNConv(256, 256, cached=True), edges),
}


def step(conv: torch.nn.Module, adjacency: tuple[torch.Tensor, ...]) -> None:
    torch.autograd.grad(conv(x, *adjacency), [x, *conv.parameters()], gradient)


print(f"{graph.num_nodes:,} nodes, {graph.num_edges:,} edges, 256 channels, cached\n")
seconds = median_seconds({name: partial(step, *case) for name, case in cases.items()})
print_table(
    {"layer": name, "ms": round(1000 * each), "time over ours": f"{each / seconds['`LCGCNConv`']:.2f}"}
    for name, each in seconds.items()
)
