"""The core graph of words and labels."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from torch_geometric.data import HeteroData

from hiergraph.graphs.adjacency import set_edges
from hiergraph.graphs.pmi import positive_pmi
from hiergraph.native import threaded
from hiergraph.text import Tfidf, Tokens

_LABELS_AT_ONCE = 512


def core_graph(
    tokens: Tokens, labels: sp.csr_matrix, num_words: int, *, window: int = 20, max_edges: int = 16
) -> HeteroData:
    """Build HVHMC's core graph, which links words and labels by how they co-occur in the training documents.

    | edge | `edge_weight` |
    |---|---|
    | `word`, `near`, `word` | positive pointwise mutual information (PMI) over sliding windows |
    | `word`, `indicates`, `label` | p(word given label) * log(1 / p(word)), as shares of documents (Eq. 1) |
    | `label`, `with`, `label` | shared documents over the geometric mean of the two labels' documents |

    Args:
        tokens: The training documents, from `Vocabulary.fit` or `Vocabulary.encode`.
        labels: Their labels, from `Taxonomy.encode`.
        num_words: The number of word nodes. Words whose id is this or higher are left out.
        window: The width of the sliding window, in tokens. Two words get an edge only if they share more than
            this many windows.
        max_edges: Each node picks this many of its strongest edges to nodes of its own type, and a label
            four times as many words. An edge stays if either end picks it.

    Returns:
        A graph with `word` and `label` nodes and the three edge types above.

    Examples:
        >>> from hiergraph.graphs import core_graph
        >>> from hiergraph.taxonomy import Label, Taxonomy
        >>> from hiergraph.text import Vocabulary
        >>> vocabulary, tokens = Vocabulary.fit(["cats purr", "dogs bark"], min_count=1)
        >>> labels = Taxonomy([Label("cat"), Label("dog")]).encode([["cat"], ["dog"]])
        >>> graph = core_graph(tokens, labels, num_words=len(vocabulary))
        >>> graph["word", "indicates", "label"].num_edges
        4
    """
    present = Tfidf(np.ones(num_words, np.float32)).transform(tokens)
    present.data[:] = 1
    carried = labels.astype(np.float32)
    carriers = carried.T.tocsr()
    share = 1 / np.maximum(carriers.getnnz(1), 1)
    rarity = np.log(max(len(tokens), 1) / np.maximum(present.getnnz(0), 1))

    def word_weights(part: slice) -> sp.csr_matrix:
        return sp.diags(share[part]) @ (carriers[part] @ present) @ sp.diags(rarity)

    def label_weights(part: slice) -> sp.csr_matrix:
        cosine = (sp.diags(share[part] ** 0.5) @ (carriers[part] @ carried) @ sp.diags(share**0.5)).tocoo()
        cosine.data[cosine.row + part.start == cosine.col] = 0
        return cosine.tocsr()

    near = positive_pmi(tokens, num_words, window, max_edges)
    together = _strongest(label_weights, labels.shape[1], max_edges)
    data = HeteroData()
    data["word"].num_nodes, data["label"].num_nodes = num_words, labels.shape[1]
    set_edges(data, ("word", "near", "word"), near.maximum(near.T))
    set_edges(data, ("word", "indicates", "label"), _strongest(word_weights, labels.shape[1], 4 * max_edges).T)
    set_edges(data, ("label", "with", "label"), together.maximum(together.T))
    return data


def _strongest(weights: Callable[[slice], sp.csr_matrix], count: int, most: int) -> sp.csr_matrix:
    """Keep the `most` largest weights of each row. It works in blocks, so the full matrix never exists."""

    def pruned(first: int) -> sp.csr_matrix:
        block = weights(slice(first, first + _LABELS_AT_ONCE))
        for start, end in zip(block.indptr, block.indptr[1:], strict=False):
            if end - start > most:
                block.data[start + np.argpartition(-block.data[start:end], most)[most:]] = 0
        block.eliminate_zeros()
        return block.copy()

    return sp.vstack(threaded(pruned, range(0, count, _LABELS_AT_ONCE)), "csr")
