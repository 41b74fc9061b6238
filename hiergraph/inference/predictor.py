"""A trained model with all that tagging needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from hiergraph.arrays import Rows
from hiergraph.corpus import Corpus
from hiergraph.errors import InputError, counted, warn
from hiergraph.inference.arguments import Labels, Texts, as_query, as_records, as_texts
from hiergraph.inference.assigned import AssignedFeatures
from hiergraph.inference.batches import map_batches, warn_truncated
from hiergraph.inference.context import ContextFeatures
from hiergraph.inference.mapping import TaxonomyMapping
from hiergraph.inference.postprocessor import Calibration, Postprocessor
from hiergraph.inference.precision import Promise, promise
from hiergraph.inference.predictions import Predictions
from hiergraph.inference.thresholds import rarity
from hiergraph.io.documents.columns import Columns
from hiergraph.records.counts import Counts, TrainedRecords
from hiergraph.records.private import PrivateRecords
from hiergraph.records.table import RecordTable, Role
from hiergraph.scoring.dense import MOST_CELLS
from hiergraph.scoring.query import Query, Task
from hiergraph.scoring.reading import Reading
from hiergraph.scoring.scorer import Scorer
from hiergraph.taxonomy import Taxonomy, reach

NOT_CALIBRATED = "the model has met no labelled document, so its scores rank labels but are not calibrated"


@dataclass(frozen=True)
class TrainingSummary:
    """What a model remembers of its training.

    Attributes:
        seed: The seed.
        history: The figures of each epoch.
        columns: The columns of text, fields, links and dates that it was told to read.
        validated: The number of records that it was calibrated on.
        learned: The number of records that have changed since it was last calibrated.
    """

    seed: int
    history: list[dict[str, float]]
    columns: Columns = field(default_factory=Columns)
    validated: int = 0
    learned: int = 0


@dataclass
class Predictor:
    """Tags texts: it cuts them into batches, and takes each through the model and the postprocessor.

    Supports, votes and rejections are derived from `records`, so `replace(predictor, records=...)` changes them all.

    Attributes:
        scorer: The trained model.
        records: Its table of records.
        base: The counts that a model of format 1 or 2 has besides its rows, in the scorer's taxonomy.
        shares: For each of the scorer's labels, the chance that it is written where it holds.
        calibrations: Those of each reading. A model of format 1 lacks the assigned one.
        training: What it remembers of its training.
        mapping: Moves the answers to a newer taxonomy, if the model has been updated.
        private: The ids, texts and lessons from its store.
    """

    scorer: Scorer
    records: RecordTable
    base: Counts
    shares: np.ndarray
    calibrations: dict[Reading, Calibration]
    training: TrainingSummary
    mapping: TaxonomyMapping | None = None
    private: PrivateRecords = field(default_factory=PrivateRecords)

    def __post_init__(self) -> None:
        implied = implied_labels(self.mapping) if self.mapping else None
        self.trained_records = TrainedRecords.of(self.records, self.scorer.taxonomy, implied)
        self.counts = self.base + Counts.of(self.trained_records.assigned, self.trained_records.closed)
        self.scorer = self.scorer.with_records(self.trained_records)
        self._postprocessors: dict[Reading, Postprocessor] = {}

    @property
    def taxonomy(self) -> Taxonomy:
        """The taxonomy that it answers in."""
        return (self.mapping or self.scorer).taxonomy

    @property
    def is_calibrated(self) -> bool:
        """False for a model that has met no labelled document."""
        return bool(self.calibrations[Reading.CLOSED].thresholds or self.counts.closed.any())

    def check_reading(self, reading: Reading) -> None:
        """Refuse a reading that the model lacks."""
        if reading not in self.calibrations:
            raise InputError(
                "this model was saved in format 1, which knows only closed labels; train it again for this"
            )

    def postprocessor(self, reading: Reading) -> Postprocessor:
        """The postprocessor of a reading, which is built on first use."""
        if reading not in self._postprocessors:
            self.check_reading(reading)
            taxonomy = self.scorer.taxonomy
            context = ContextFeatures(taxonomy, self.counts.closed, self.counts.documents, self.scorer.floor)
            assigned = None
            if reading is Reading.ASSIGNED:
                assigned = AssignedFeatures(taxonomy, self.counts.assigned, self.shares)
            self._postprocessors[reading] = Postprocessor(taxonomy, self.calibrations[reading], context, assigned)
        return self._postprocessors[reading]

    def support(self, reading: Reading) -> np.ndarray:
        """The number of its records with each label of the taxonomy that it answers in."""
        self.check_reading(reading)
        if self.mapping is None:
            return reading.truth(self.counts.assigned, self.counts.closed)
        assigned = self.records.labels[self.trained_records.rows]
        of_rows = reading.truth(assigned, reach(assigned, self.taxonomy.parents)).getnnz(0)
        return (of_rows + self.mapping.map_counts(reading.truth(self.base.assigned, self.base.closed))).clip(min=0)

    def suggest(
        self,
        texts: Texts,
        known: Labels | None = None,
        rejected: Labels | None = None,
        from_level: int | None = None,
        top_k: int = 10,
        min_precision: float | None = None,
        specific: bool = False,
        assigned: bool = False,
    ) -> Predictions:
        """`predict`, for arguments as a user gives them to `Tagger.suggest`."""
        # A frame's own labels count only where they are not replaced.
        labelled = None if known is None else False
        records = as_records(self.taxonomy, texts, self.training.columns, labelled)
        if isinstance(records, Corpus):
            known = records.labels if known is None else known
            rejected = records.rejected if rejected is None else rejected
        texts = records.texts if isinstance(records, Corpus) else records
        query = as_query(self.taxonomy, len(texts), known, rejected, from_level, top_k, bool(assigned))
        if not self.is_calibrated and min_precision is None:
            warn(NOT_CALIBRATED)
        return self.predict(texts, query, min_precision, bool(specific))

    def without_labels(self, texts: Texts) -> Texts:
        """Records in any form that a user may give, with their rejected labels and no others."""
        records = as_records(self.taxonomy, texts, self.training.columns, labelled=False)
        return replace(records, labels=[]) if isinstance(records, Corpus) else records

    def texts_of(self, records: Texts) -> list[str]:
        """The texts of records in any form that a user may give, read by the columns that it was trained on."""
        return as_texts(self.taxonomy, records, self.training.columns)

    def predict(
        self, texts: Sequence[str], query: Query, min_precision: float | None = None, specific: bool = False
    ) -> Predictions:
        """The scored and chosen labels of any number of texts, in the reading that the query asks for."""
        _check_specific(specific, query.reading)
        if min_precision is not None:
            self._check_promise()
        postprocessor = self.postprocessor(query.reading)
        rarities = self._rarities[query.reading]

        def predict_batch(texts: Sequence[str], query: Query) -> tuple[Predictions, int]:
            query = self._with_rejections(query, texts)
            asked = self.mapping.old_query(query) if self.mapping else query
            candidates = self.scorer.score(texts, postprocessor.model_query(self.scorer, asked))
            scored = postprocessor.score(candidates, asked)
            if self.mapping:
                scored = self.mapping.new_predictions(scored, texts, query)
            return postprocessor.choose(scored, asked, rarities, min_precision, specific), candidates.truncated

        most = max(MOST_CELLS // max(len(self.mapping.added), 1), 1) if self.mapping else len(texts)
        batches = map_batches(predict_batch, self.scorer, texts, query, most)
        warn_truncated(sum(truncated for _, truncated in batches), self.scorer)
        return Predictions.join(self.taxonomy, [predictions for predictions, _ in batches])

    def promise(self, min_precision: float, task: Task, specific: bool, reading: Reading) -> Promise:
        """The score from which a task's labels met a precision on the validation data."""
        _check_specific(specific, reading)
        self._check_promise()
        self.check_reading(reading)
        return promise(self.calibrations[reading].thresholds.get(task), min_precision, specific)

    def ids_of_voters(self, voters: np.ndarray | slice = slice(None)) -> list[str | int | None]:
        """The ids of some or all of the `trained_records`; None without the private store."""
        return [entry.id for entry in self.private.entries_of(self.records.subset(self.trained_records.rows[voters]))]

    def has_seen(self, texts: Sequence[str]) -> np.ndarray:
        """Whether each text is that of a record which it has learned or which votes."""
        seen = self.records.has_role(Role.LEARNED, Role.HELD_OUT, Role.IN_BASE_COUNTS)
        return np.array([bool(rows) for rows in self.records.rows_with_texts(texts, seen)], bool)

    def _with_rejections(self, query: Query, texts: Sequence[str]) -> Query:
        """The query with the labels that were rejected for these very texts, unless it knows or asks for those."""
        if not self._has_rejections.any():
            return query
        rows = self.records.rows_with_texts(texts, self._has_rejections)
        if not any(rows):
            return query
        found, places = np.unique([row for own in rows for row in own], return_inverse=True)
        table = self.records.subset(found)
        of_texts = Rows.from_lists(rows)._replace(indices=places).to_matrix(len(table))
        # Closed, a rejected label still holds if a label of the record lies under it. A row of format 2 whose labels
        # are not known says so by having that label too.
        written = of_texts @ (table.labels > table.rejected)
        holding = query.reading.truth(written, reach(of_texts @ table.labels, self.taxonomy.parents))
        given = query.required + (query.known if query.assigned is None else query.assigned)
        rejected = (of_texts @ table.rejected) > (holding + given)
        return replace(query, rejected=(query.rejected + rejected).sorted_indices())

    def _check_promise(self) -> None:
        if not self.is_calibrated:
            raise InputError(f"no precision can be promised: {NOT_CALIBRATED}")
        if self.training.learned:
            warn(stale_calibration(self.training.learned))

    @cached_property
    def _has_rejections(self) -> np.ndarray:
        """A mask of the records with a text for which some label was rejected. Validation records are left out."""
        learned = ~self.records.has_role(Role.VALIDATION)
        hashes = self.records.text_hashes
        return learned & np.isin(hashes, hashes[learned & (self.records.rejected.getnnz(1) > 0)])

    @cached_property
    def _rarities(self) -> dict[Reading, np.ndarray]:
        """Each label's rarity in each reading, by the supports that its thresholds were tuned with."""
        supports = {reading: reading.truth(self.counts.assigned, self.counts.closed) for reading in self.calibrations}
        if self.mapping is None:
            return {reading: rarity(support) for reading, support in supports.items()}
        # The low threshold of rare labels was tuned on calibrated scores, which an added label does not have.
        trained = ~self.mapping.is_new
        return {reading: rarity(self.mapping.map_counts(support)) * trained for reading, support in supports.items()}


def implied_labels(mapping: TaxonomyMapping) -> sp.csr_matrix:
    """For each label that `update` added, its ancestors in the taxonomy that the weights were trained on."""
    added = sp.diags(mapping.is_new, dtype=bool, format="csr")
    added.eliminate_zeros()
    return reach(added, mapping.taxonomy.parents) @ mapping.backward


def stale_calibration(learned: int) -> str:
    """What to tell the user of a model in which so many records have changed since it was calibrated."""
    cause = f"the calibration is stale: it dates from before the model learned or forgot {counted(learned, 'document')}"
    return f"{cause}, so a minimum precision is not assured until it is trained again"


def predictor_of(tagger: Any) -> Predictor:
    """The predictor of a trained `Tagger`. The commands pass a `Predictor` itself, which needs no scikit-learn."""
    if isinstance(tagger, Predictor):
        return tagger
    if not hasattr(tagger, "predictor_"):
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(tagger)
    return tagger.predictor_


def _check_specific(specific: bool, reading: Reading) -> None:
    if specific and reading is Reading.ASSIGNED:
        raise InputError("specific is for closed answers: as assigned, an answer has no added ancestors to leave out")
