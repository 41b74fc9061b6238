"""A trained model with all that tagging needs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from hiergraph.batching import budget_slices
from hiergraph.corpus import Corpus
from hiergraph.devices import memory_advice
from hiergraph.errors import InputError, counted, warn, warn_count
from hiergraph.inference.arguments import Labels, Texts, as_query, as_texts
from hiergraph.inference.mapping import TaxonomyMapping
from hiergraph.inference.postprocessor import Postprocessor
from hiergraph.inference.precision import Promise, promise
from hiergraph.inference.predictions import Predictions
from hiergraph.inference.rejections import Rejections
from hiergraph.inference.thresholds import rarity
from hiergraph.native import threaded
from hiergraph.scoring.candidates import Candidates
from hiergraph.scoring.dense import MOST_CELLS
from hiergraph.scoring.query import Query, Task
from hiergraph.scoring.scorer import Scorer
from hiergraph.taxonomy import Taxonomy
from hiergraph.text.fingerprints import fingerprints

Result = TypeVar("Result")
NOT_CALIBRATED = "the model has met no labelled document, so its scores rank labels but are not calibrated"


@dataclass
class TrainingSummary:
    """What a model remembers of its training.

    Attributes:
        seed: The seed.
        documents: The number of training documents.
        support: The number of them with each label.
        fingerprints: The distinct `fingerprints` of their texts.
        history: The figures of each epoch.
        text_columns: The columns that `train` was told to read the texts from.
        learned: The number of documents that it has learned since it was calibrated.
        kept: All its training documents, where they are few and its settings allow it.
    """

    seed: int
    documents: int
    support: np.ndarray
    fingerprints: np.ndarray
    history: list[dict[str, float]]
    text_columns: tuple[str, ...] = ()
    learned: int = 0
    kept: Corpus | None = None
    kept_unlabelled: Sequence[str] = ()


@dataclass
class Predictor:
    """Tags texts: it cuts them into batches, and takes each through the model and the postprocessor.

    Attributes:
        scorer: The trained model.
        closed: The calibration and thresholds of the closed reading.
        assigned: Those of the assigned reading. A model of format 1 has none.
        training: What it remembers of its training.
        mapping: Moves the answers to a newer taxonomy, if the model has been updated.
        rejections: The labels that were rejected for its training texts, in the taxonomy that it answers in.
    """

    scorer: Scorer
    closed: Postprocessor
    assigned: Postprocessor | None
    training: TrainingSummary
    mapping: TaxonomyMapping | None = None
    rejections: Rejections | None = None

    @property
    def taxonomy(self) -> Taxonomy:
        """The taxonomy that it answers in."""
        return (self.mapping or self.scorer).taxonomy

    def postprocessor(self, assigned: bool) -> Postprocessor:
        """The postprocessor of a reading."""
        if not assigned:
            return self.closed
        if self.assigned is None:
            raise InputError(
                "this model was saved in format 1, which knows only closed labels; train it again for this"
            )
        return self.assigned

    def support(self, assigned: bool) -> np.ndarray:
        """The number of training documents with each label of the taxonomy that it answers in."""
        features = self.postprocessor(assigned).assigned
        support = features.support if features else self.training.support
        return self.mapping.map_counts(support) if self.mapping else support

    def suggest(
        self, texts: Texts, known: Labels | None = None, rejected: Labels | None = None, from_level: int | None = None,
        top_k: int = 10, min_precision: float | None = None, specific: bool = False, assigned: bool = False,
    ) -> Predictions:  # fmt: skip
        """`predict`, for arguments as a user gives them to `Tagger.suggest`."""
        if isinstance(texts, Corpus):
            known, rejected = texts.labels if known is None else known, texts.rejected if rejected is None else rejected
        texts = as_texts(self.taxonomy, texts)
        query = as_query(self.taxonomy, len(texts), known, rejected, from_level, top_k, bool(assigned))
        if not self.is_calibrated and min_precision is None:
            warn(NOT_CALIBRATED)
        return self.predict(texts, query, min_precision, bool(specific))

    @property
    def is_calibrated(self) -> bool:
        """False for a model that has met no labelled document."""
        return bool(self.closed.thresholds or self.training.support.any())

    def predict(
        self, texts: Sequence[str], query: Query, min_precision: float | None = None, specific: bool = False
    ) -> Predictions:
        """The scored and chosen labels of any number of texts, in the reading that the query asks for."""
        _check_specific(specific, query.is_assigned)
        if min_precision is not None:
            self._check_promise()
        postprocessor, rarities = self.postprocessor(query.is_assigned), self._rarities[query.is_assigned]

        def predict_batch(texts: Sequence[str], query: Query) -> tuple[Predictions, int]:
            query = self.rejections.added_to(query, texts) if self.rejections else query
            asked = self.mapping.old_query(query) if self.mapping else query
            candidates = self.scorer.score(texts, postprocessor.model_query(self.scorer, asked))
            scored = postprocessor.score(candidates, asked)
            scored = self.mapping.new_predictions(scored, texts, query) if self.mapping else scored
            return postprocessor.choose(scored, asked, rarities, min_precision, specific), candidates.truncated

        most = max(MOST_CELLS // max(len(self.mapping.added), 1), 1) if self.mapping else len(texts)
        batches = map_batches(predict_batch, self.scorer, texts, query, most)
        warn_truncated(sum(truncated for _, truncated in batches), self.scorer)
        return Predictions.join(self.taxonomy, [predictions for predictions, _ in batches])

    def promise(self, min_precision: float, task: Task, specific: bool, assigned: bool = False) -> Promise:
        """The score from which a task's labels met a precision on the validation data."""
        _check_specific(specific, assigned)
        self._check_promise()
        return promise(self.postprocessor(assigned).thresholds.get(task), min_precision, specific)

    def texts_of(self, records: Texts) -> list[str]:
        """The texts of records in any form that a user may give."""
        return as_texts(self.taxonomy, records)

    def has_seen(self, texts: Sequence[str]) -> np.ndarray:
        """Whether each text is a training text."""
        return np.isin(fingerprints(texts), self.training.fingerprints)

    def _check_promise(self) -> None:
        if not self.is_calibrated:
            raise InputError(f"no precision can be promised: {NOT_CALIBRATED}")
        if self.training.learned:
            warn(stale_calibration(self.training.learned))

    @cached_property
    def _rarities(self) -> list[np.ndarray]:
        """Each label's rarity in the closed reading, and in the assigned one."""
        # The low threshold of rare labels was tuned on calibrated scores, which a new label does not have.
        trained = ~self.mapping.is_new if self.mapping else True
        return [rarity(self.support(assigned)) * trained for assigned in ((False, True) if self.assigned else (False,))]


def stale_calibration(learned: int) -> str:
    """What to tell the user of a model that has learned so many documents since it was calibrated."""
    cause = f"the calibration is stale: it dates from before the model learned {counted(learned, 'document')}"
    return f"{cause}, so a minimum precision is not assured until it is trained again"


def _check_specific(specific: bool, assigned: bool) -> None:
    if specific and assigned:
        raise InputError("specific is for closed answers: as assigned, an answer has no added ancestors to leave out")


def map_batches(
    function: Callable[[Sequence[str], Query], Result], scorer: Scorer, texts: Sequence[str], query: Query, most: int
) -> list[Result]:
    """Apply a function to each batch of at most `most` texts that a model can take. Only here are texts batched."""
    limits = scorer.batch_limits
    batches = budget_slices(map(len, texts), limits.characters, min(limits.documents, most))

    def run(rows: slice) -> Result:
        return function(texts[rows], query.subset(rows) if batches[1:] else query)

    with memory_advice("tag on the CPU, or with more free memory"):
        return threaded(run, batches) if limits.threaded else list(map(run, batches))


def find_candidates(scorer: Scorer, texts: Sequence[str], query: Query) -> Candidates:
    """A model's own candidates for at least one text."""
    return Candidates.join(map_batches(scorer.score, scorer, texts, query, len(texts)))


def predictor_of(tagger: Any) -> Predictor:
    """The predictor of a trained `Tagger`. The commands pass a `Predictor` itself, which needs no scikit-learn."""
    if not isinstance(tagger, Predictor) and not hasattr(tagger, "predictor_"):
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(tagger)
    return tagger if isinstance(tagger, Predictor) else tagger.predictor_


def warn_truncated(count: int, scorer: Scorer) -> None:
    """Warn of texts that were longer than a model reads."""
    warn_count(count, "text", f"{{}} cut after {scorer.vocabulary.max_tokens:,} tokens (the setting max_tokens)")
