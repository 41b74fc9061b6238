import numpy as np
import pytest
import scipy.sparse as sp

from hiergraph import Taxonomy
from hiergraph.arrays import Rows, WeightedRows
from hiergraph.experts.mentions import Mentions
from hiergraph.taxonomy import Label
from hiergraph.text import Vocabulary
from hiergraph.text.names import NameMatcher, TokenizedNames


@pytest.mark.parametrize("min_share", [0.01, 0.5, 1])
def test_the_matcher_equals_a_dense_product(min_share):
    random = np.random.default_rng(0)
    names, texts = (sp.random(count, 12, share, "csr", np.float32, random) for count, share in ((200, 0.2), (30, 0.5)))
    texts.data = np.where(texts.data < 0.2, 0.7, 1).astype(np.float32)
    shares = texts.toarray() @ (names.toarray() / names.sum(1).A.clip(min=1e-9)).T
    found = NameMatcher(WeightedRows.of(names), 12, min_share).match(WeightedRows.of(texts)).to_matrix(200)
    np.testing.assert_allclose(found.toarray(), shares * (shares > min_share - 1e-4), atol=1e-5)


def test_mentions_by_hand():
    taxonomy = Taxonomy([Label("a", "Arts"), Label("b", "Studies of Music (old)", ("a",), ("Song", "780"))])
    vocabulary = Vocabulary(["arts", "studies", "study", "of", "music", "song", "780"])
    mentions = Mentions.fit(TokenizedNames.of(taxonomy), vocabulary, np.array([2, 4, 3, 1.1, 5, 21, 9]))
    found = mentions.find(
        vocabulary.encode(["music study", "music 780", "arts song"]), Rows.of(taxonomy.parents)
    ).to_matrix(4)
    np.testing.assert_allclose(found.toarray(), [[0, 0.6, 0.6, 0.6], [0, 0, 0, 0], [0.1, 1, 1, 1]], atol=1e-6)
