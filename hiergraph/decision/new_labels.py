"""Scoring a label that no document has had yet."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import scipy.sparse as sp
import torch

from hiergraph.models.mentions import FULL_RARITY, spellings, stem
from hiergraph.taxonomy import Taxonomy, last_column
from hiergraph.text import Tfidf, Vocabulary
from hiergraph.text.tokens import tokenize_each

# The step to a label whose whole, rare name is in the text; and, over its family's size, to one whose name is absent.
_NAMED, _UNNAMED = 0.75, 0.1


class NewLabels:
    """The step from a new label's parents follows how much of its name a text has, with rare words counting most."""

    def __init__(self, taxonomy: Taxonomy, columns: np.ndarray, vocabulary: Vocabulary, idf: np.ndarray) -> None:
        names = [spellings(taxonomy[taxonomy.ids[column]]) for column in columns]
        self.owners = torch.tensor([number for number, each in enumerate(names) for _ in each], dtype=torch.long)
        words = tokenize_each(list(chain.from_iterable(names)))
        stems = {each: number for number, each in enumerate(sorted(set(map(stem, chain.from_iterable(words)))))}
        seen = {
            word: value - 1 for word, value in zip(vocabulary.words, idf.tolist(), strict=False) if stem(word) in stems
        }
        forms = {form for word in chain.from_iterable(words) for form in (word, stem(word), f"{word}s")}
        self.vocabulary = Vocabulary(
            sorted(form for form in {*seen, *forms} if stem(form) in stems), vocabulary.max_tokens
        )
        stem_of = [stems[stem(word)] for word in self.vocabulary.words]
        self.stems = _marks([[number] for number in stem_of], len(stems))
        rarity = np.full(len(stems), max(idf.max() - 1, FULL_RARITY / 2))
        np.minimum.at(rarity, np.array([stems[stem(word)] for word in seen], int), list(seen.values()))
        weights = _marks([sorted({stems[stem(word)] for word in name}) for name in words], len(stems)) @ sp.diags(
            rarity
        )
        totals = np.maximum(np.asarray(weights.sum(1)).ravel(), 1e-6)
        self.shares = (sp.diags(1 / totals) @ weights).T.tocsr()
        self.heights = torch.from_numpy(_NAMED * np.minimum(2 * totals / FULL_RARITY, 1)).float()
        families = np.append(np.diff(taxonomy.children.indptr), (taxonomy.levels == 1).sum())
        self.bases = torch.from_numpy(_UNNAMED / families[last_column(taxonomy.parents)[columns]]).float()

    def name_shares(self, texts: Sequence[str]) -> sp.csr_matrix:
        """The share of each name that each text has."""
        words = Tfidf(np.ones(len(self.vocabulary), np.float32)).transform(self.vocabulary.encode(texts))
        return ((words @ self.stems) > 0) @ self.shares

    def steps(self, shares: sp.csr_matrix) -> torch.Tensor:
        """The steps as log-probabilities, `[new labels, documents]`."""
        named = self.heights.unsqueeze(1) * torch.from_numpy(shares.toarray().T).float() ** 3
        steps = self.bases.unsqueeze(1).repeat(1, shares.shape[0])
        return steps.scatter_reduce_(0, self.owners.unsqueeze(1).expand_as(named), named, "amax").log()


def _marks(rows: list[list[int]], width: int) -> sp.csr_matrix:
    columns = np.fromiter(chain.from_iterable(rows), np.int32)
    return sp.csr_matrix((np.ones(len(columns)), columns, np.cumsum([0, *map(len, rows)])), (len(rows), width))
