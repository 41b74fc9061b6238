import pytest
import torch
from torch.testing import assert_close
from torch_geometric import EdgeIndex
from torch_geometric.nn import GCNConv, MessagePassing

from hiergraph.layers import LCGCNConv


def random_matrix(targets=7, sources=7):
    matrix = torch.rand(targets, sources) * (torch.rand(targets, sources) < 0.5)
    matrix[0] = 0  # a node that nothing points to
    return matrix


def edges(matrix):
    return matrix.nonzero().T.flip(0), matrix[matrix != 0]


def dense_formula(conv, matrix, x, bipartite=False):
    left, right = (degree.pow(-0.5).nan_to_num(posinf=0) for degree in (matrix.sum(1), matrix.sum(0)))
    return (left[:, None] * matrix * (right if bipartite else left)) @ x @ conv.lin.weight.T + conv.bias


def test_a_value_worked_out_by_hand():
    conv = LCGCNConv(1, 1)
    conv.lin.weight.data.fill_(2)
    conv.bias.data.fill_(1)
    # The path 0 - 1 - 2 with the weights 1 and 3 has the degrees 1, 4 and 3.
    edge_index, weight = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]), torch.tensor([1.0, 1, 3, 3])
    out = conv(torch.tensor([[1.0], [2], [4]]), edge_index, weight)
    assert isinstance(conv, MessagePassing)
    assert_close(out.flatten(), torch.tensor([3, 2 + 4 * 3**0.5, 1 + 2 * 3**0.5]))


def sparse_tensor(matrix):
    torch_sparse = pytest.importorskip("torch_sparse", reason="torch-sparse is not installed")
    return (torch_sparse.SparseTensor.from_dense(matrix),)


@pytest.mark.parametrize("form", [edges, lambda m: (m.to_sparse_csr(),), lambda m: (m.to_sparse(),), sparse_tensor])
@pytest.mark.parametrize("out_channels", [3, 9])
@pytest.mark.parametrize("targets", [7, 4])
def test_every_form_of_graph_equals_the_dense_formula_in_both_passes(form, out_channels, targets):
    conv, matrix, x = LCGCNConv(5, out_channels), random_matrix(targets), torch.randn(7, 5, requires_grad=True)
    conv.bias.data.normal_()
    ours = conv(x if targets == 7 else (x, x[:targets]), *form(matrix))
    expected = dense_formula(conv, matrix, x, bipartite=targets != 7)
    assert_close(ours, expected)
    gradient, inputs = torch.randn_like(ours), [x, *conv.parameters()]
    assert_close(torch.autograd.grad(ours, inputs, gradient), torch.autograd.grad(expected, inputs, gradient))


def test_it_equals_gcnconv_without_loops_and_passes_a_gradient_to_edge_weights():
    ours, stock, x = LCGCNConv(5, 3), GCNConv(5, 3, add_self_loops=False), torch.randn(7, 5)
    stock.load_state_dict(ours.state_dict())
    edge_index, weight = edges(random_matrix() + torch.eye(7))
    weight.requires_grad_()
    outputs = [conv(x, edge_index, weight) for conv in (ours, stock)]
    assert_close(*outputs)
    assert_close(*(torch.autograd.grad(out.square().sum(), weight) for out in outputs))


def test_the_cache_holds_the_first_graph_until_a_reset():
    conv, x, first, second = LCGCNConv(5, 5, cached=True), torch.randn(7, 5), random_matrix(), random_matrix()
    conv(x, *edges(first))
    assert_close(conv(x, *edges(second)), dense_formula(conv, first, x))
    conv.reset_parameters()
    assert_close(conv(x, *edges(second)), dense_formula(conv, second, x))


def test_a_graph_without_edges_gives_the_bias():
    conv = LCGCNConv(2, 2)
    conv.bias.data.fill_(3)
    assert conv(torch.randn(4, 2), torch.zeros(2, 0, dtype=torch.long)).eq(3).all()


class Doubling(LCGCNConv):
    def message(self, x_j: torch.Tensor, edge_weight: torch.Tensor) -> torch.Tensor:
        return 2 * edge_weight.unsqueeze(1) * x_j


@pytest.mark.parametrize("form", [edges, lambda m: (m.to_sparse_csr(),)])
def test_a_subclasss_message_is_called(form):
    conv, matrix, x = Doubling(5, 9), random_matrix(), torch.randn(7, 5)
    assert_close(conv(x, *form(matrix)), 2 * dense_formula(conv, matrix, x))


@pytest.mark.parametrize("step", ["propagate", "message", "aggregate", "message_and_aggregate"])
def test_hooks_are_called_even_after_the_graph_was_cached(step):
    conv, matrix, x = LCGCNConv(5, 9, cached=True), random_matrix(), torch.randn(7, 5)
    graph = (matrix.to_sparse_csr(),) if step == "message_and_aggregate" else edges(matrix)
    plain = conv(x, *graph)
    handle = getattr(conv, f"register_{step}_forward_hook")(lambda *arguments: 3 * arguments[-1])
    assert_close(conv(x, *graph), 3 * plain)
    handle.remove()
    assert_close(conv(x, *graph), plain)


@pytest.mark.parametrize("options", [{}, {"aggr": "max"}, {"aggr": "mean"}, {"flow": "target_to_source"}], ids=str)
@pytest.mark.parametrize("out_channels", [3, 9])
def test_lazy_and_batched_it_equals_gcnconv(options, out_channels):
    ours, x, graph = LCGCNConv(-1, out_channels, **options), torch.randn(2, 7, 5), edges(random_matrix() + torch.eye(7))
    out, stock = ours(x, *graph), GCNConv(5, out_channels, add_self_loops=False, **options)
    stock.load_state_dict(ours.state_dict())
    assert_close(out, stock(x, *graph))


def test_a_bipartite_edge_index_brings_its_size():
    conv, matrix, x = LCGCNConv(5, 3), random_matrix(4), torch.randn(7, 5)
    (edge_index, weight), expected = edges(matrix), dense_formula(conv, matrix, x, bipartite=True)
    for nodes in (x, (x, None)):
        assert_close(conv(nodes, EdgeIndex(edge_index.contiguous(), sparse_size=(7, 4)), weight), expected)
    assert_close(torch.jit.script(conv)((x, x[:4]), edge_index, weight), expected)
