"""Why a tagger chose its labels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypedDict

import numpy as np
import scipy.sparse as sp
from scipy.special import logit

from hiergraph.errors import tallied
from hiergraph.inference.arguments import as_query, as_texts
from hiergraph.inference.predictor import Predictor, predictor_of
from hiergraph.scoring.cases import most_specific
from hiergraph.taxonomy import reach
from hiergraph.text.tokens import scan

if TYPE_CHECKING:
    from hiergraph.tagger import Tagger

_MOST_TRIED = 1000


class Step(TypedDict):
    """A label on a path. `step` is its `score` over the score of the label before it."""

    label: str
    name: str
    step: float
    score: float
    known: bool


class Explanation(TypedDict):
    """A chosen label. `words` and `known` give how far its log-odds fall without each, the greatest fall first."""

    label: str
    name: str
    score: float
    path: list[Step]
    words: dict[str, float]
    known: dict[str, float]


def explain(
    tagger: Tagger | Predictor, text: str, known: Iterable[str] = (), *, from_level: int | None = None, words: int = 8
) -> list[Explanation]:
    """Find the words and known labels that drove each chosen label, by tagging the text without each in turn.

    Args:
        tagger: A trained tagger.
        text: One text. Of a long one, the 1,000 commonest words are tried.
        known: Labels that the text is known to have.
        from_level: As in `Tagger.suggest`.
        words: The most words to give for a label.

    Returns:
        An explanation for each chosen label, from the top down.
    """
    predictor = predictor_of(tagger)
    taxonomy, query = predictor.taxonomy, as_query(predictor.taxonomy, 1, [known], None, from_level, 0)
    predictions = predictor.predict(as_texts([text]), query)
    chosen, (answer,) = predictions.chosen_matrix(), predictions.answers()
    held = dict.fromkeys((taxonomy.ids[column] for column in query.known.indices), 1.0)
    scores = answer["scores"] | held
    if not answer["labels"]:
        return []

    def falls(names: Sequence[str], texts: list[str], given: sp.csr_matrix, most: int) -> list[dict[str, float]]:
        """The first text and row of labels are the whole; each other one lacks what `names` has for it."""
        asked = query.subset(np.zeros(len(texts), int))
        with tallied(report=False):
            found = predictor.predict(
                texts, replace(asked, known=given, required=reach(chosen, taxonomy.parents)[[0] * len(texts)])
            )
        odds = logit(found.score_matrix()[:, chosen.indices].toarray().clip(1e-6, 1 - 1e-6))
        orders = ((fall, np.argsort(-fall, kind="stable")[:most]) for fall in (odds[0] - odds[1:]).T.round(3))
        return [{names[at]: float(fall[at]) for at in order if fall[at] > 0} for fall, order in orders]

    tried, texts = _without_each_word(text, predictor.scorer.vocabulary.max_tokens)
    by_word = falls(tried, texts, query.known[[0] * len(texts)], words)
    ends = most_specific(taxonomy, query.known).indices
    names = [taxonomy.ids[column] for column in ends]
    fewer = taxonomy.encode([names, *([other for other in names if other != name] for name in names)])
    by_label = falls(names, [text] * fewer.shape[0], fewer, len(names))

    def path(label: str) -> list[Step]:
        ids = [label]
        while parents := taxonomy[ids[0]].parents:  # the weakest parent is the one that caps the score
            ids.insert(0, min(parents, key=scores.__getitem__))
        return [
            {
                "label": id,
                "name": taxonomy[id].name,
                "step": scores[id] / above,
                "score": scores[id],
                "known": id in held,
            }
            for id, above in zip(ids, [1.0, *map(scores.__getitem__, ids)], strict=False)
        ]

    return [
        {"label": id, "name": taxonomy[id].name, "score": scores[id], "path": path(id), "words": said, "known": had}
        for id, said, had in zip(answer["labels"], by_word, by_label, strict=True)
    ]


def _without_each_word(text: str, max_tokens: int) -> tuple[list[str], list[str]]:
    """Some words; and the text as far as the model reads it, followed by its copies that each lack one of them."""
    found = scan([text], max_tokens)
    spans = list(zip(found.starts.tolist(), found.ends.tolist(), strict=True))
    whole, places = found.folded[: spans[-1][1]] if found.cut else found.folded, dict[str, list[tuple[int, int]]]()
    for start, end in spans:
        places.setdefault(whole[start:end], []).append((start, end))
    tried = [word for word, _ in Counter({word: len(each) for word, each in places.items()}).most_common(_MOST_TRIED)]

    def without(word: str) -> str:
        ends, starts = [0, *(end for _, end in places[word])], [*(start for start, _ in places[word]), len(whole)]
        return " ".join(whole[end:start] for end, start in zip(ends, starts, strict=True))

    return tried, [whole, *map(without, tried)]
