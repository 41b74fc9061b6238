"""The core graph of words and labels."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from torch_geometric.data import HeteroData

from hiergraph.arrays import row_numbers
from hiergraph.graphs.adjacency import set_edges
from hiergraph.graphs.pmi import positive_pmi
from hiergraph.native import threaded
from hiergraph.text import Tokens

_LABELS_AT_ONCE = 512


def core_graph(
    tokens: Tokens,
    labels: sp.csr_matrix,
    num_words: int,
    *,
    window: int = 20,
    max_edges: int | None = 16,
    label_edges: int | None = None,
    count_tokens: bool = False,
) -> HeteroData:
    """Build HVHMC's core graph, which links words and labels by how they co-occur in the training documents.

    | edge | `edge_weight` |
    |---|---|
    | `word`, `near`, `word` | positive pointwise mutual information (PMI) over sliding windows |
    | `word`, `indicates`, `label` | p(word given label) * log(1 / p(word)), as shares of documents (Eq. 1) |
    | `label`, `rev_indicates`, `word` | the same |
    | `label`, `with`, `label` | shared documents over the geometric mean of the two labels' documents |

    Args:
        tokens: The training documents, from `Vocabulary.fit` or `Vocabulary.encode`.
        labels: Their labels, from `Taxonomy.encode`. A document with none still counts towards the words' edges.
        num_words: The number of word nodes. Words whose id is this or higher are left out.
        window: The width of the sliding window, in tokens.
        max_edges: Each node picks this many of its strongest edges to nodes of its own type. An edge stays if either
            end picks it. Two words must also share more than `window` windows. None keeps every edge.
        label_edges: The words that each label picks; by default four times `max_edges`.
        count_tokens: Take Eq. 1's probabilities as shares of tokens, not of documents.

    Returns:
        A graph with `word` and `label` nodes and the four edge types above.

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
    counts = _word_counts(tokens, num_words)
    counts.data = counts.data if count_tokens else np.ones_like(counts.data)
    lengths = counts.sum(1).A1 if count_tokens else np.ones(len(tokens))
    carried = labels.astype(np.float32)
    carriers = carried.T.tocsr()
    share, word_share = 1 / np.maximum(carriers.getnnz(1), 1), 1 / np.maximum(carriers @ lengths, 1)
    rarity = np.log(max(lengths.sum(), 1) / np.maximum(counts.sum(0).A1, 1))

    def word_weights(part: slice) -> sp.csr_matrix:
        return sp.diags(word_share[part]) @ (carriers[part] @ counts) @ sp.diags(rarity)

    def label_weights(part: slice) -> sp.csr_matrix:
        cosine = (sp.diags(share[part] ** 0.5) @ (carriers[part] @ carried) @ sp.diags(share**0.5)).tocoo()
        cosine.data[cosine.row + part.start == cosine.col] = 0
        return cosine.tocsr()

    near = positive_pmi(tokens, num_words, window, max_edges)
    together = _strongest(label_weights, labels.shape[1], max_edges or labels.shape[1])
    words = _strongest(word_weights, labels.shape[1], label_edges or 4 * (max_edges or num_words))
    data = HeteroData()
    data["word"].num_nodes, data["label"].num_nodes = num_words, labels.shape[1]
    set_edges(data, ("word", "near", "word"), near.maximum(near.T))
    set_edges(data, ("word", "indicates", "label"), words.T)
    set_edges(data, ("label", "with", "label"), together.maximum(together.T))
    set_edges(data, ("label", "rev_indicates", "word"), words)
    return data


def _word_counts(tokens: Tokens, num_words: int) -> sp.csr_matrix:
    kept = (tokens.ids >= 0) & (tokens.ids < num_words)
    cells = row_numbers(tokens.offsets).astype(np.int32)[kept], tokens.ids[kept]
    return sp.csr_matrix((np.ones(kept.sum(), np.float32), cells), (len(tokens), num_words))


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
