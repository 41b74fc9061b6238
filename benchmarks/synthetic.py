"""Seeded corpora of any size. Words and labels follow Zipf's law, and each label favours some words of its own."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hiergraph import Taxonomy
from hiergraph.taxonomy import Label

_VOCABULARY, _OWN_WORDS, _TOPICAL_SHARE = 300_000, 30, 0.25


def zipf(size: int, exponent: float) -> np.ndarray:
    """The running sum of the shares."""
    weights = (np.arange(size) + 2.7) ** -exponent
    return np.cumsum(weights) / weights.sum()


class Generator:
    """`size` labels with `fan_out` children each. A fan-out of `size` makes a flat taxonomy."""

    def __init__(self, size: int, fan_out: int, words: int = 160) -> None:
        random, self.length = np.random.default_rng(0), words
        self.parents = np.arange(size) // fan_out - 1
        self.taxonomy = Taxonomy(
            Label(f"L{n}", parents=(f"L{up}",) * (up >= 0)) for n, up in enumerate(self.parents.tolist())
        )
        self.leaves = random.permutation(np.setdiff1d(np.arange(size), self.parents))
        self.own = random.integers(500, 50_000, (size, _OWN_WORDS))
        self.words = np.array([np.base_repr(number + 36**2, 36).lower() for number in range(_VOCABULARY)], object)
        self.shares = zipf(_VOCABULARY, 1.15), zipf(len(self.leaves), 1.0), zipf(_OWN_WORDS, 1.0)

    def rows(self, count: int, seed: int) -> Iterator[dict[str, object]]:
        random, (common, popular, favourite) = np.random.default_rng(seed), self.shares
        for number in range(count):
            labels = self.leaves[popular.searchsorted(random.random(1 + random.poisson(0.8)))]
            words = common.searchsorted(random.random(int(self.length * random.lognormal(-0.05, 0.3)) + 1))
            sources = random.choice(labels, int(_TOPICAL_SHARE * len(words)))
            for _ in range(3):  # some words speak for an ancestor
                sources = np.where(
                    (random.random(len(sources)) < 0.4) & (self.parents[sources] >= 0), self.parents[sources], sources
                )
            words[: len(sources)] = self.own[sources, favourite.searchsorted(random.random(len(sources)))]
            yield {
                "id": number,
                "text": " ".join(self.words[random.permutation(words)]),
                "labels": [f"L{n}" for n in labels],
            }

    def write(self, path: Path, count: int, seed: int) -> Path:
        with path.open("w") as file:
            file.writelines(json.dumps(row) + "\n" for row in self.rows(count, seed))
        return path
