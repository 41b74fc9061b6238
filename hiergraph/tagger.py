"""The estimator that users hold."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from hiergraph import processes, storage
from hiergraph.arguments import Labels, Texts, as_labelled, as_query, as_texts, without_unlabelled
from hiergraph.corpus import Corpus
from hiergraph.decision.tasks import down_to
from hiergraph.decision.verdict import Verdict
from hiergraph.errors import InputError
from hiergraph.io.files import Source
from hiergraph.io.records import Answer
from hiergraph.metrics import f1_scores
from hiergraph.models import model_type
from hiergraph.models.settings import Config
from hiergraph.taxonomy import Taxonomy
from hiergraph.training.checkpoint import Checkpoint, describe
from hiergraph.training.fit import Recipe
from hiergraph.training.fitted import Fitted
from hiergraph.training.run import Run, choose_device

__all__ = ["Tagger"]


class Tagger(BaseEstimator):
    """Tags texts with labels from a taxonomy, and completes partly labelled ones.

    It follows scikit-learn's conventions, with a model's settings as `config__key`. Wherever texts and
    their labels are asked for, a `Corpus` will do for both.

    Args:
        taxonomy: The labels to tag with.
        model: `hybrid`, `hvhmc` or `hector`.
        config: The model's settings, as a dict or as its config dataclass.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        seed: Fixes the result.
        verbose: Show the progress of training on standard error.

    Attributes:
        classes_: The label ids, by level and then by id.
        history_: Each epoch's `loss`, its `validation_f1` if there is validation data, and until saved its `seconds`.
    """

    def __init__(
        self,
        taxonomy: Taxonomy,
        *,
        model: str = "hybrid",
        config: Mapping[str, Any] | Config | None = None,
        device: str = "auto",
        seed: int = 0,
        verbose: bool = False,
    ) -> None:
        self.taxonomy = taxonomy
        self.model = model
        self.config = config
        self.device = device
        self.seed = seed
        self.verbose = verbose

    def fit(
        self,
        texts: Texts,
        labels: Labels | None = None,
        validation: Corpus | tuple[Texts, Labels] | None = None,
        *,
        complete_to_level: Iterable[int | None] | int | None = None,
        checkpoint: Source | None = None,
        resume: bool = False,
    ) -> Self:
        """Train the model, then calibrate it and tune its thresholds.

        Args:
            texts: The training texts. Those with no label are skipped, with a warning.
            labels: The label ids of each text. Ancestors are added.
            validation: A `Corpus`, or a pair of texts and labels. Without it a tenth is held out, and a
                corpus of under 1,000 documents is cross-fitted and then used whole.
            complete_to_level: For each text, the level below which labels may be missing, or None.
            checkpoint: A folder in which to keep the state of the training.
            resume: Go on from that state. The data and the settings must be the same.
        """
        recipe = self._recipe()
        examples = without_unlabelled(as_labelled(self.taxonomy, texts, labels, complete_to_level), "training")
        held = None
        if validation is not None:
            if not isinstance(validation, Corpus) and not (
                isinstance(validation, tuple | list) and len(validation) == 2
            ):
                raise InputError("validation must be a Corpus or a pair of texts and labels")
            pair = (validation, None) if isinstance(validation, Corpus) else validation
            held = without_unlabelled(as_labelled(self.taxonomy, pair[0], pair[1], name="validation"), "validation")
        if checkpoint is not None:
            facts = describe(self.model.lower(), self.taxonomy, recipe.config, int(self.seed), examples, held)
            recipe.checkpoint = Checkpoint(checkpoint, facts, resume)
        elif resume:
            raise InputError("resume needs a checkpoint folder")
        return self._adopt(recipe.fit(examples, held), self.model.lower())

    def predict(self, texts: Texts) -> list[list[str]]:
        """The chosen label ids for each text, from the top down."""
        return self._decide(texts, top_k=0).labels()

    def predict_proba(self, texts: Texts) -> sp.csr_matrix:
        """Probabilities, with columns as in `classes_`; 0 where a label was too unlikely to be scored."""
        return self._decide(texts).score_matrix()

    def score(self, texts: Texts, labels: Labels | None = None) -> float:
        """Micro-F1, with the labels closed under ancestors."""
        taxonomy = self._trained().taxonomy
        examples = as_labelled(taxonomy, texts, labels)
        both = (examples.labels, self._decide(examples.texts, top_k=0).chosen_matrix())
        return f1_scores(*(down_to(taxonomy, matrix, examples.limits) for matrix in both))["micro_f1"]

    def complete(self, texts: Texts, known: Labels, from_level: int | None = None) -> list[list[str]]:
        """The new label ids for each text, given its known ones. See `suggest`."""
        return self._decide(texts, known, None, from_level, top_k=0).labels()

    def suggest(
        self,
        texts: Texts,
        known: Labels | None = None,
        rejected: Labels | None = None,
        from_level: int | None = None,
        top_k: int = 10,
        min_precision: float | None = None,
        specific: bool = False,
    ) -> list[Answer]:
        """An answer for each text: the chosen `labels`, and `scores` from the best down.

        Args:
            texts: The texts.
            known: The labels that each text is known to have. They and their ancestors are in no answer.
            rejected: The labels that each text does not have. Neither they nor their descendants are suggested.
            from_level: Take the known labels above this level as complete, and look only at it and below.
            top_k: `scores` holds the chosen labels and at least this many of the best.
            min_precision: Choose only labels that met this precision on the validation data, with 95% confidence.
            specific: Leave the ancestors of chosen labels out of `labels`.
        """
        return self._decide(texts, known, rejected, from_level, top_k, min_precision, specific).shown(top_k).answers()

    def save(self, folder: Source) -> None:
        """Write the model as a folder, atomically. Only an empty folder or another model is replaced."""
        storage.save(self._trained(), self._name, int(self.seed), folder)

    @classmethod
    def load(cls, folder: Source, *, device: str = "auto") -> Self:
        """Read a saved model onto any device."""
        fitted, name, seed = storage.load(folder, choose_device(device))
        tagger = cls(fitted.taxonomy, model=name, config=asdict(fitted.model.config), device=device, seed=seed)
        return tagger._adopt(fitted, name)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments and, if `deep`, each setting as `config__key`."""
        params = super().get_params(deep=False)
        if not deep:
            return params
        try:
            settings = asdict(model_type(self.model).config_type.resolve(self._settings()))
        except InputError:  # `fit` reports it
            settings = self._settings()
        return params | {f"config__{key}": value for key, value in settings.items()}

    def set_params(self, **params: Any) -> Self:
        """Change the constructor's arguments, and settings as `config__key`."""
        settings = {key.removeprefix("config__"): params.pop(key) for key in list(params) if key.startswith("config__")}
        super().set_params(**params)
        if settings:
            self.config = self._settings() | settings
        return self

    def _settings(self) -> dict[str, Any]:
        if isinstance(self.config, Config):
            # Defaults are left out, so that a variant or preset can fill them in.
            values = ((field, getattr(self.config, field.name)) for field in fields(self.config))
            return {field.name: value for field, value in values if value != field.default}
        if not isinstance(self.config, Mapping | None):
            raise InputError(f"config must be a dict of settings, got {self.config!r}")
        return dict(self.config or {})

    def _recipe(self) -> Recipe:
        if not isinstance(self.taxonomy, Taxonomy):
            raise InputError(f"expected a Taxonomy, got {self.taxonomy!r}; Taxonomy.read takes a file")
        if not isinstance(self.seed, int | np.integer) or self.seed < 0:
            raise InputError(f"the seed must be a whole number of 0 or more, got {self.seed!r}")
        kind = model_type(self.model)
        run = Run(choose_device(self.device), int(self.seed), self.verbose and processes.rank() == 0)
        return Recipe(kind, self.taxonomy, kind.config_type.resolve(self._settings()), run)

    def _adopt(self, fitted: Fitted, name: str) -> Self:
        self._fitted, self._name = fitted, name
        self.classes_ = np.array(fitted.taxonomy.ids, object)
        self.history_ = fitted.history
        return self

    def _trained(self) -> Fitted:
        if not hasattr(self, "_fitted"):
            check_is_fitted(self)
        return self._fitted

    def _decide(
        self, texts: Texts, known: Labels | None = None, rejected: Labels | None = None, from_level: int | None = None,
        top_k: int = 10, min_precision: float | None = None, specific: bool = False,
    ) -> Verdict:  # fmt: skip
        fitted, texts = self._trained(), as_texts(texts)
        query = as_query(fitted.taxonomy, len(texts), known, rejected, from_level, top_k)
        return fitted.decide(texts, query, min_precision, bool(specific))
