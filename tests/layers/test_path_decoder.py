import pytest
import torch
from torch.testing import assert_close

from hiergraph.layers import BeamSearch, PathDecoder


def decoder(norm_first=True):
    return PathDecoder(7, 8, num_layers=2, heads=2, feedforward=16, norm_first=norm_first).eval()


def test_one_pass_over_a_tree_equals_a_pass_for_each_path():
    model, memory = decoder(), torch.randn(1, 5, 8)
    tree = model(torch.tensor([[0, 1, 2, 3, 4, 5]]), memory, previous=torch.tensor([[-1, -1, 0, 0, 2, 4]]))
    for path in ([0, 2, 4, 5], [0, 3], [1]):
        assert_close(tree[:, [0, *(place + 1 for place in path)]], model(torch.tensor([path]), memory))


def test_a_label_sees_its_ancestors_but_no_later_label_and_no_padding():
    model, memory, mask = decoder(), torch.randn(1, 5, 8), torch.tensor([[True, True, True, False, False]])
    plain = model(torch.tensor([[0, 2, 4]]), memory[:, :3])
    assert_close(model(torch.tensor([[0, 2, 5]]), memory, mask)[:, :3], plain[:, :3])
    assert not torch.allclose(model(torch.tensor([[1, 2, 4]]), memory, mask)[:, 3], plain[:, 3], atol=1e-4)


@pytest.mark.parametrize("norm_first", [True, False])
def test_the_cached_scorer_equals_teacher_forcing(norm_first):
    model, memory, condition = decoder(norm_first), torch.randn(3, 5, 8), torch.randn(3, 8)
    mask = torch.arange(5) < torch.tensor([[5], [1], [3]])

    def uncached(beams):
        rows = beams.documents
        return model.predict(model(beams.paths, memory[rows], mask[rows], None, condition[rows])[:, -1]).log_softmax(1)

    search = BeamSearch(torch.tensor([[0, 0, 1, 2, 3, 4, 4], [2, 3, 3, 4, 4, 5, 6]]), 7, width=2)
    known = torch.zeros(3, 7, dtype=torch.bool)
    known[1, :4] = True
    assert_close(search(model.scorer(memory, mask, condition), 3, known), search(uncached, 3, known))


def test_the_scorer_takes_label_embeddings_of_ones_own():
    model, memory, embeddings = decoder(), torch.randn(2, 5, 8), torch.randn(7, 8)

    def uncached(beams):
        return model.predict(model(embeddings[beams.paths], memory[beams.documents])[:, -1]).log_softmax(1)

    search = BeamSearch(torch.tensor([[0, 0, 2, 4], [2, 3, 4, 5]]), 7)
    assert_close(search(model.scorer(memory, embeddings=embeddings), 2), search(uncached, 2))


@pytest.mark.parametrize("edges", [[[0, 1], [1, 0]], [[0, 0, 1], [0, 1, 1]]], ids=["both ways", "self-loops"])
def test_a_search_refuses_edges_that_are_no_taxonomy(edges):
    with pytest.raises(ValueError, match="a cycle or a self-loop"):
        BeamSearch(torch.tensor(edges), 2)


@pytest.mark.parametrize("norm_first", [True, False])
def test_a_block_equals_torchs_own_decoder_layer(norm_first):
    ours, x, memory = decoder(norm_first).blocks[0], torch.randn(2, 3, 8), torch.randn(2, 5, 8)
    stock = torch.nn.TransformerDecoderLayer(8, 2, 16, batch_first=True, norm_first=norm_first).eval()
    stock.linear1, stock.linear2 = ours.feedforward[1], ours.feedforward[4]
    for theirs, own in ((stock.self_attn, ours.attention), (stock.multihead_attn, ours.cross)):
        theirs.in_proj_weight.data = torch.cat([own.query.weight, own.key.weight, own.value.weight])
        theirs.in_proj_bias.data, theirs.out_proj = (
            torch.cat([own.query.bias, own.key.bias, own.value.bias]),
            own.output,
        )
    assert_close(ours(x, None, memory), stock(x, memory))
