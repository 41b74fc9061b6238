"""The names expert as it tags."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from hiergraph.arrays import ArrayDict, CheckedArrays, Rows, WeightedRows, row_arrays, row_numbers
from hiergraph.experts.expert import Expert, LabelScores, SharedParts
from hiergraph.experts.featurizer import Features
from hiergraph.experts.names.matching import MIN_SHARE, NameMatches, locate
from hiergraph.linalg import keep_best
from hiergraph.native import inner_kernel, kernel
from hiergraph.scoring.query import Query
from hiergraph.taxonomy import Taxonomy
from hiergraph.text.names import FULL_RARITY, NameMatcher, all_spellings
from hiergraph.text.subwords import SimilarWords, TokenTerms, expand
from hiergraph.text.tokens import WHOLE_TEXT, Spans
from hiergraph.text.vocabulary import Tokens, Vocabulary, read_words

# The number of labels that the shortest text proposes.
_FEWEST = 15
# A text proposes one more label for every run of this many tokens.
_TOKENS_EACH = 100
# The most labels that a text proposes.
_MOST = 100
# The closed reading takes only the best of them: a weak match would bring all its ancestors along.
_CLOSED_SHARE = 0.2


class MatchFeature(IntEnum):
    """The expert's first columns: how a text matches a label."""

    LOG_SCORE = 0
    RELATIVE_SCORE = 1
    SHARE = 2
    CLOSENESS = 3
    LOG_COUNT = 4
    LOG_TOTAL_COUNT = 5
    EARLINESS = 6
    LOG_FIRST = 7
    SPREAD = 8
    LOG_LENGTH = 9
    BROADER = 10
    NARROWER = 11
    RELATED = 12


class NameFeature(IntEnum):
    """The columns after those: what is known of the matched name. A precision is over the training texts."""

    RARITY = 0
    LOG_WORDS = 1
    LOG_AMBIGUITY = 2
    IS_PREFERRED = 3
    LOG_MATCHES = 4
    CLOSED_PRECISION = 5
    ASSIGNED_PRECISION = 6


_NUM_MATCH_FEATURES = len(MatchFeature)


class _NameTables(NamedTuple):
    """Each name's label and `NameFeature`s, and each label's broader, narrower and related ones."""

    owners: np.ndarray
    facts: np.ndarray
    broader: Rows
    narrower: Rows
    related: Rows


class NamesExpert(Expert):
    """Describes how a text matches each label's names, in any language and inflection. It reads the whole text.

    The features are alike for all labels, so the ranker learns them from few documents. A label is described by its
    best match. `score` is a rule of thumb that picks that match and the proposals.
    """

    feature_names = tuple(column.name.lower() for column in (*MatchFeature, *NameFeature))

    def __init__(self, taxonomy: Taxonomy, vocabulary: Vocabulary, arrays: CheckedArrays) -> None:
        self.taxonomy, self.vocabulary, self.arrays = taxonomy, vocabulary, arrays.unchecked()
        sizes, keys = arrays.within("ngrams.sizes", np.int32, 1, 255, None), arrays.take("ngrams.keys", np.int64, None)
        self.similar = SimilarWords(keys, arrays.rows("ngrams.words", len(keys), len(sizes)), sizes)
        # The names' words that are like a hidden word would hint at its spelling.
        known_words = arrays.weighted_rows("known_words", len(vocabulary), len(sizes))
        self.of_known_words = _emptied(known_words, vocabulary.is_hidden)
        self.arrays |= row_arrays("known_words", self.of_known_words)
        owners = arrays.within("owners", np.int32, 0, len(taxonomy) - 1, None)
        names = arrays.weighted_rows("words", len(owners), len(sizes))
        arrays.require(np.diff(names.offsets).all() and (names.values > 0).all(), "words", "has an empty name")
        self.matcher = NameMatcher(names, len(sizes), MIN_SHARE)
        self.spellings = arrays.within("spellings", np.int32, 0, 2**20, len(owners))
        matches, *right = arrays.within("matches", np.float32, 0, 1e12, 3, len(owners))
        facts = [
            np.bincount(row_numbers(names.offsets), names.values, len(owners)).clip(max=3 * FULL_RARITY) / FULL_RARITY,
            np.log(np.diff(names.offsets)),
            np.log(arrays.within("ambiguity", np.int32, 1, len(taxonomy), len(owners))),
            arrays.take("is_preferred", bool, len(owners)),
            np.log1p(matches),
            # Smoothed towards the mean of all names, and as a height above a thousandth.
            *(np.log1p(1000 * (each + 2 * (each.sum() + 1) / (matches.sum() + 10)) / (matches + 2)) for each in right),
        ]
        graphs = (Rows.of(taxonomy.parents), Rows.of(taxonomy.children), _related(taxonomy))
        self.tables = _NameTables(owners, np.stack(facts, 1).astype(np.float32), *graphs)

    @classmethod
    def applies(cls, shared: SharedParts) -> bool:
        return shared.config.names and shared.examples > 0

    @classmethod
    def from_arrays(cls, shared: SharedParts, arrays: CheckedArrays, device: str) -> NamesExpert:
        return cls(shared.taxonomy, shared.featurizer.vocabulary, arrays)

    def to_arrays(self) -> ArrayDict:
        return self.arrays

    def propose(self, features: Features, query: Query) -> LabelScores:
        return self.describe(
            features.texts, features.tokens, features.unknown, 1 if query.is_assigned else _CLOSED_SHARE
        )

    def describe(self, texts: Sequence[str], tokens: Tokens, unknown: Spans | None, share: float = 1) -> LabelScores:
        """The features of the labels that some texts match. `share` scales the number that are proposed."""
        if tokens.cut or unknown is None:
            tokens, unknown = read_words(self.vocabulary, texts, WHOLE_TEXT)
        matches = locate(self.matcher, expand(self.vocabulary, tokens, self.of_known_words, self.similar.find(unknown)))
        counts = (_FEWEST + tokens.lengths // _TOKENS_EACH).clip(max=_MOST) * share
        return LabelScores(*_describe(matches, tokens.lengths, counts.astype(np.int64), self.tables))

    def name_words(self, texts: Sequence[str]) -> TokenTerms:
        """The words of names that each token of some texts stands for."""
        tokens, unknown = read_words(self.vocabulary, texts, WHOLE_TEXT)
        return expand(self.vocabulary, tokens, self.of_known_words, self.similar.find(unknown))

    def matched_names(self, text: str) -> dict[int, list[str]]:
        """For each label, its names whose words stand together in a text, best first."""
        matches, taxonomy = locate(self.matcher, self.name_words([text])), self.taxonomy
        found: dict[int, list[str]] = {}
        for at in np.argsort(-matches.closeness, kind="stable"):
            if matches.closeness[at] >= MIN_SHARE:
                name, column = matches.names[at], int(self.tables.owners[matches.names[at]])
                spellings = list(all_spellings(taxonomy[taxonomy.ids[column]]))
                found.setdefault(column, []).extend(spellings[self.spellings[name] :][:1])
        return found


def _emptied(rows: WeightedRows, is_emptied: np.ndarray) -> WeightedRows:
    """A copy of some rows in which the marked ones are empty."""
    lengths = np.diff(rows.offsets)
    is_kept = np.repeat(~is_emptied, lengths)
    offsets = np.append(0, np.cumsum(lengths * ~is_emptied))
    return WeightedRows(offsets, rows.indices[is_kept], rows.values[is_kept])


def _related(taxonomy: Taxonomy) -> Rows:
    """Each label's related labels, whichever of the two states the link."""
    links = Rows.from_lists([[taxonomy.column(id) for id in label.related] for label in taxonomy]).to_matrix(
        len(taxonomy)
    )
    return Rows.of((links + links.T).tocsr())


@inner_kernel
def _linked_score(links: Rows, label: int, score: np.ndarray) -> np.float32:
    """The sum of the scores of the labels that one label links to."""
    total = np.float32(0)
    for edge in range(links.offsets[label], links.offsets[label + 1]):
        total += score[links.indices[edge]]
    return total


@kernel
def _describe(
    matches: NameMatches, lengths: np.ndarray, proposals: np.ndarray, tables: _NameTables
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    num_labels = len(tables.broader.offsets) - 1
    room = len(matches.names)
    offsets, columns, proposed = (
        np.zeros(len(lengths) + 1, np.int64),
        np.empty(room, np.int32),
        np.zeros(room, np.bool_),
    )
    features = np.empty((room, _NUM_MATCH_FEATURES + tables.facts.shape[1]), np.float32)
    score, total, best_match = (
        np.zeros(num_labels, np.float32),
        np.zeros(num_labels, np.float32),
        np.empty(num_labels, np.int64),
    )
    best_entries, best_scores = np.empty(_MOST, np.int64), np.empty(_MOST, np.float32)
    for text in range(len(lengths)):
        start = stop = offsets[text]
        top, kept, length = np.float32(0), 0, np.float32(lengths[text])
        for match in range(matches.offsets[text], matches.offsets[text + 1]):
            name = matches.names[match]
            label, facts = tables.owners[name], tables.facts[name]
            strength = matches.closeness[match] ** 3 * np.sqrt(1 + matches.counts[match]) + 0.05 * matches.shares[match]
            value = np.float32(
                strength * min(facts[NameFeature.RARITY], 1.5) * facts[NameFeature.ASSIGNED_PRECISION] + 1e-6
            )
            columns[stop] = label
            stop += int(score[label] == 0)
            total[label] += matches.counts[match]
            if value > score[label]:
                score[label], best_match[label], top = value, match, max(top, value)
        for at in range(start, stop):
            label, match, row = columns[at], best_match[columns[at]], features[at]
            placed = matches.counts[match] > 0
            row[MatchFeature.LOG_SCORE] = np.log1p(score[label])
            row[MatchFeature.RELATIVE_SCORE] = score[label] / top
            row[MatchFeature.SHARE] = matches.shares[match]
            row[MatchFeature.CLOSENESS] = matches.closeness[match]
            row[MatchFeature.LOG_COUNT] = np.log1p(matches.counts[match])
            row[MatchFeature.LOG_TOTAL_COUNT] = np.log1p(total[label])
            row[MatchFeature.EARLINESS] = placed * (1 - matches.first[match] / length)
            row[MatchFeature.LOG_FIRST] = placed * max(10 - np.log(np.float32(2 + matches.first[match])), 0)
            row[MatchFeature.SPREAD] = (matches.last[match] - matches.first[match]) / length
            row[MatchFeature.LOG_LENGTH] = np.log(length)
            row[MatchFeature.BROADER] = np.sqrt(_linked_score(tables.broader, label, score) / top)
            row[MatchFeature.NARROWER] = np.sqrt(_linked_score(tables.narrower, label, score) / top)
            row[MatchFeature.RELATED] = np.sqrt(_linked_score(tables.related, label, score) / top)
            for fact in range(tables.facts.shape[1]):
                row[_NUM_MATCH_FEATURES + fact] = tables.facts[matches.names[match], fact]
            kept = keep_best(best_entries[: proposals[text]], best_scores, kept, at, score[label])
        proposed[best_entries[:kept]] = True
        score[columns[start:stop]] = total[columns[start:stop]] = 0
        offsets[text + 1] = stop
    return offsets, columns[: offsets[-1]], features[: offsets[-1]], proposed[: offsets[-1]]
