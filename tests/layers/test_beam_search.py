import math
import zlib

import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from hiergraph.layers import BeamSearch
from tests.toy import dags


def step(document, path, size):
    """A distribution that depends on the document and on the whole path."""
    generator = torch.Generator().manual_seed(zlib.crc32(repr((document, path)).encode()))
    return torch.randn(size, generator=generator).log_softmax(0)


def brute_force(taxonomy, document, known, blocked):
    best = [-math.inf] * len(taxonomy)

    def extend(path, total):
        children = taxonomy.children[path[-1]].indices if path else (taxonomy.levels == 1).nonzero()[0]
        for child in children.tolist():
            if known[child] and path and path[-1] != taxonomy.parents[child].indices.max():
                continue
            if known[child] or not blocked[child]:
                score = 0.0 if known[child] else total + step(document, path, len(taxonomy))[child].item()
                best[child] = max(best[child], score)
                extend([*path, child], score)

    extend([], 0.0)
    return best


@given(dags(), st.data())
def test_a_wide_beam_equals_brute_force(taxonomy, data):
    some = st.lists(st.lists(st.sampled_from(taxonomy.ids), max_size=2), min_size=3, max_size=3)
    known, blocked = (torch.tensor(taxonomy.encode(data.draw(some), close=close).toarray()) for close in (True, False))

    def scorer(beams):
        pairs = zip(beams.documents.tolist(), beams.paths.tolist(), strict=True)
        return torch.stack([step(document, path, len(taxonomy)) for document, path in pairs])

    search = BeamSearch(taxonomy.to_heterodata()["parent_of"].edge_index, len(taxonomy), width=1000)
    expected = [brute_force(taxonomy, row, known[row], blocked[row]) for row in range(3)]
    assert_close(search(scorer, 3, known, blocked), torch.tensor(expected))


def test_a_narrow_beam_extends_the_best_path_and_the_known_ones():
    search, chances = (
        BeamSearch(torch.tensor([[0, 1, 2], [3, 4, 5]]), 6, 1),
        torch.tensor([0.2, 0.5, 0.3, 0.9, 0.4, 0.8]),
    )
    known = torch.tensor([[False] * 6, [True] + [False] * 5])
    found = search(lambda beams: chances.log().expand(len(beams.documents), -1), 2, known).exp()
    assert_close(found, torch.tensor([[0.2, 0.5, 0.3, 0, 0.2, 0], [1, 0.5, 0.3, 0.9, 0.2, 0]]))


def test_each_known_prefix_can_have_a_beam_of_its_own():
    # Two known labels, each above a chain of two. One beam of width 1 goes on only under the first.
    edges, chances = torch.tensor([[0, 1, 2, 3], [2, 3, 4, 5]]), torch.tensor([0.5, 0.5, 0.9, 0.4, 0.5, 0.5])
    for per_prefix, last in ((False, 0), (True, 0.2)):
        search, known = BeamSearch(edges, 6, 1, per_prefix=per_prefix), torch.tensor([[True] * 2 + [False] * 4])
        found = search(lambda beams: chances.log().expand(len(beams.documents), -1), 1, known).exp()
        assert_close(found, torch.tensor([[1, 1, 0.9, 0.4, 0.45, last]]))
