"""The scikit-learn estimator, over `Trainer` and `Predictor`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from functools import wraps
from typing import Any, Self, TypeVar, cast

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator

from hiergraph import storage
from hiergraph.corpus import Corpus
from hiergraph.devices import choose_device
from hiergraph.errors import InputError, warn
from hiergraph.experts.expert import CommonInputs
from hiergraph.inference.arguments import (
    Labels,
    Texts,
    as_labelled,
    as_texts,
    check_rejected,
    indicator_matrix,
    without_unlabelled,
)
from hiergraph.inference.predictor import NOT_CALIBRATED, predictor_of
from hiergraph.io.files import Source
from hiergraph.io.records import Answer
from hiergraph.metrics import f1_scores
from hiergraph.models.custom.model import CustomConfig
from hiergraph.models.registry import MODELS, model_name, resolve_config
from hiergraph.models.settings import Config, changed_settings, given_settings
from hiergraph.scoring.cases import down_to
from hiergraph.scoring.model import Model
from hiergraph.taxonomy import Taxonomy

__all__ = ["Tagger"]

Method = TypeVar("Method", bound=Callable[..., Any])


def _takes_x_and_y(method: Method) -> Method:
    """Let a method's texts and labels also be passed as `X` and `y`, as scikit-learn names them."""

    @wraps(method)
    def renamed(*arguments: Any, **keywords: Any) -> Any:
        return method(
            *arguments, **{{"X": "texts", "y": "labels"}.get(key, key): each for key, each in keywords.items()}
        )

    return cast(Method, renamed)


def _examples(
    taxonomy: Taxonomy, texts: Texts, labels: Labels | None, limits: Iterable[int | None] | int | None,
    rejected: Labels | None, with_rejected: bool,
) -> Corpus:  # fmt: skip
    """The documents to learn from. `with_rejected` keeps those that have only rejected labels."""
    examples = as_labelled(taxonomy, texts, labels, limits, rejected=rejected)
    check_rejected(
        taxonomy, examples.matrices.assigned, examples.matrices.rejected, "it is also among the document's labels"
    )
    return without_unlabelled(examples, "training", with_rejected)


class Tagger(BaseEstimator):
    """Tags texts with labels from a taxonomy, and completes partly labelled ones.

    It follows scikit-learn's conventions, with a model's settings as `config__key`. Wherever texts and
    their labels are asked for, a `Corpus` will do for both.

    Args:
        taxonomy: The labels to tag with.
        model: `hybrid`, `hvhmc` or `hector`; a subclass of `Model`, or its registered name; or a scikit-learn
            estimator with `fit(texts, Y)` and `predict_proba(texts)`.
        config: The model's settings, as a dict or as its config dataclass.
        device: `auto`, `cpu`, `cuda` or `cuda:N`. `hybrid` trains there, and tags on the CPU but for an encoder.
        seed: Fixes the result.
        verbose: Show the progress of training on standard error.

    Attributes:
        classes_: The label ids, by level and then by id.
        history_: Each epoch's `loss`, its `validation_f1` if there is validation data, and until saved its `seconds`.

    Examples:
        >>> from hiergraph import Taxonomy
        >>> from hiergraph.taxonomy import Label
        >>> taxonomy = Taxonomy([Label("arts"), Label("jazz", parents=("arts",)), Label("sport")])
        >>> texts = [f"{words} {n}" for n in range(20) for words in ("bebop saxophone", "tennis racket")]
        >>> tagger = Tagger(taxonomy, config={"dim": 16}).fit(texts, [["jazz"], ["sport"]] * 20)
        >>> tagger.predict(["a saxophone solo"])
        [['arts', 'jazz']]
        >>> tagger.complete(["a saxophone solo"], known=[["arts"]])
        [['jazz']]
        >>> tagger.save("model")
        >>> Tagger.load("model").suggest(["a new racket"])[0]["labels"]
        ['sport']
    """

    def __init__(
        self,
        taxonomy: Taxonomy,
        *,
        model: str | type[Model] | BaseEstimator = "hybrid",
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

    @_takes_x_and_y
    def fit(
        self,
        texts: Texts = (),
        labels: Labels | None = None,
        validation: Corpus | tuple[Texts, Labels] | None = None,
        *,
        complete_to_level: Iterable[int | None] | int | None = None,
        checkpoint: Source | None = None,
        resume: bool = False,
        unlabelled: Texts | None = None,
        rejected: Labels | None = None,
    ) -> Self:
        """Train the model, then calibrate it and tune its thresholds.

        Args:
            texts: The training texts. Those with no label are skipped, with a warning. With none at all, `hybrid`
                learns from the taxonomy and the `unlabelled` texts, and its scores are not calibrated.
            labels: The label ids of each text, as a cataloguer wrote them. The closed reading adds their ancestors.
                One bare label for each text will do, as will an indicator matrix with columns as in `taxonomy.ids`.
            validation: A `Corpus`, or a pair of texts and labels. Without it a tenth is held out, and a
                corpus of under 1,000 documents is cross-fitted and then used whole. Validation texts that are
                training texts are left out, with a warning.
            complete_to_level: For each text, the level below which labels may be missing, or None.
            checkpoint: A folder in which to keep the state of the training.
            resume: Go on from that state. The data and the settings must be the same.
            unlabelled: Further texts of the same kind. They count towards the words' weights, vectors and graph.
            rejected: The labels that someone has refused for each text. `hybrid` learns them as negative examples.

        Returns:
            The tagger itself.
        """
        from hiergraph.training.trainer import Trainer  # which imports torch

        trainer = Trainer.create(self.taxonomy, self.model, self.config, self.device, self.seed, self.verbose)
        labels = list(labels) if isinstance(labels, Iterator) else labels
        examples = _examples(self.taxonomy, texts, labels, complete_to_level, rejected, True)
        common = CommonInputs(() if unlabelled is None else as_texts(self.taxonomy, unlabelled))
        held = None
        if validation is not None:
            pair = (validation, None) if isinstance(validation, Corpus) else validation
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise InputError("validation must be a Corpus or a pair of texts and labels")
            held = without_unlabelled(as_labelled(self.taxonomy, pair[0], pair[1], name="validation"), "validation")
        self.predictor_ = trainer.fit(examples, held, checkpoint, resume, common)
        is_matrix = indicator_matrix(self.taxonomy, labels) is not None
        self._matrix_form = ("sparse" if sp.issparse(labels) else "dense") if is_matrix else None
        if not self.predictor_.is_calibrated:
            warn(NOT_CALIBRATED)
        return self

    @_takes_x_and_y
    def partial_fit(self, texts: Texts, labels: Labels | None = None, rejected: Labels | None = None) -> Self:
        """Add documents and corrections to a trained or loaded `hybrid`. An untrained tagger is fitted.

        A text replaces any earlier one that differs only in case and spacing. A model that has kept its few training
        texts is trained and calibrated again. A larger one moves its weights, and its calibration becomes stale.

        Args:
            texts: The texts. A `Corpus` also gives `labels` and `rejected`, unless those are passed.
            labels: All the label ids of each text, as a cataloguer wrote them. A text with only rejected ones has none.
            rejected: The labels that someone has refused for each text.

        Returns:
            The tagger itself.
        """
        if not hasattr(self, "predictor_"):
            return self.fit(texts, labels, rejected=rejected)
        from hiergraph.training.learning import learn
        from hiergraph.training.run import Run

        examples = _examples(self.predictor_.taxonomy, texts, labels, None, rejected, True)
        self.predictor_ = learn(self.predictor_, examples, Run(choose_device(self.device), self.seed, self.verbose))
        return self

    @property
    def classes_(self) -> np.ndarray:
        return np.array(predictor_of(self).taxonomy.ids, object)

    @property
    def history_(self) -> list[dict[str, float]]:
        return predictor_of(self).training.history

    @_takes_x_and_y
    def predict(self, texts: Texts, *, assigned: bool = False) -> Any:
        """Tag texts from nothing. The labels of a `Corpus` are ignored, and `assigned` is as in `suggest`.

        Returns:
            The chosen label ids of each text, from the top down; or an indicator matrix, if `fit` was given one.
        """
        predictions = predictor_of(self).suggest(predictor_of(self).texts_of(texts), top_k=0, assigned=assigned)
        if (form := getattr(self, "_matrix_form", None)) is None:
            return predictions.labels()
        matrix = predictions.chosen_matrix().astype(np.int8)
        return matrix if form == "sparse" else matrix.toarray()

    @_takes_x_and_y
    def predict_proba(self, texts: Texts, *, assigned: bool = False) -> sp.csr_matrix:
        """Score texts from nothing. The labels of a `Corpus` are ignored, and `assigned` is as in `suggest`.

        Returns:
            Probabilities, with columns as in `classes_`; 0 where a label was too unlikely to be scored.
        """
        return predictor_of(self).suggest(predictor_of(self).texts_of(texts), assigned=assigned).score_matrix()

    @_takes_x_and_y
    def score(self, texts: Texts, labels: Labels | None = None, *, assigned: bool = False) -> float:
        """Measure `predict` against true labels.

        Returns:
            Micro-F1, with the labels closed under ancestors or, if `assigned`, as they were written.
        """
        predictor = predictor_of(self)
        examples = as_labelled(predictor.taxonomy, texts, labels)
        both = (
            examples.matrices.assigned if assigned else examples.matrices.closed,
            predictor.suggest(examples.texts, top_k=0, assigned=assigned).chosen_matrix(),
        )
        return f1_scores(*(down_to(predictor.taxonomy, matrix, examples.matrices.limits) for matrix in both))[
            "micro_f1"
        ]

    def complete(
        self, texts: Texts, known: Labels | None = None, from_level: int | None = None, *, assigned: bool = False
    ) -> list[list[str]]:
        """Find the labels that texts lack, given their known ones. The arguments are as in `suggest`.

        Returns:
            The new label ids of each text, from the top down.
        """
        return predictor_of(self).suggest(texts, known, None, from_level, top_k=0, assigned=assigned).labels()

    def suggest(
        self,
        texts: Texts,
        known: Labels | None = None,
        rejected: Labels | None = None,
        from_level: int | None = None,
        top_k: int = 10,
        min_precision: float | None = None,
        specific: bool = False,
        *,
        assigned: bool = False,
    ) -> list[Answer]:
        """Choose and score labels for texts, given what is known of them.

        Args:
            texts: The texts. A `Corpus` also gives `known` and `rejected`, unless those are passed.
            known: The labels that each text is known to have. They and their ancestors are in no answer.
            rejected: The labels that each text does not have. Neither they nor their descendants are suggested.
            from_level: Take the known labels above this level as complete, and look only at it and below.
            top_k: `scores` holds the chosen labels and at least this many of the best.
            min_precision: Choose only labels that met this precision on the validation data, with 95% confidence.
            specific: Leave the ancestors of chosen labels out of `labels`.
            assigned: Suggest the very labels that a cataloguer would write, where by default a label is also right
                for one below it. Answers are then not closed, the ancestors of known labels may be suggested, and a
                rejected label rules out only itself.

        Returns:
            A dict for each text, with the chosen ids as `labels`, and `scores` from the best down.
        """
        predictions = predictor_of(self).suggest(
            texts, known, rejected, from_level, top_k, min_precision, specific, assigned
        )
        return predictions.top(top_k).answers()

    def save(self, folder: Source) -> None:
        """Write the model as a folder, atomically. Only an empty folder or another model is replaced."""
        storage.save(predictor_of(self), folder)

    @classmethod
    def load(cls, folder: Source, *, device: str = "auto") -> Self:
        """Read a saved model onto any device.

        Returns:
            A trained tagger with the settings that the model was trained with.
        """
        predictor = storage.load(folder, device)
        config, seed = predictor.scorer.config, predictor.training.seed
        settings = config.arguments if isinstance(config, CustomConfig) else asdict(config)
        tagger = cls(predictor.taxonomy, model=model_name(config), config=settings, device=device, seed=seed)
        tagger.predictor_ = predictor
        return tagger

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Give the parameters, as scikit-learn's tools ask for them.

        Returns:
            The constructor's arguments and, if `deep`, each setting as `config__key`.
        """
        params = super().get_params(deep)
        if not deep:
            return params
        settings = given_settings(self.config)
        with suppress(InputError):  # `fit` reports it
            if isinstance(config := resolve_config(self.model, settings), Config):
                settings = asdict(config)
        return params | {f"config__{key}": value for key, value in settings.items()}

    def set_params(self, **params: Any) -> Self:
        """Change the constructor's arguments, and settings as `config__key`.

        Returns:
            The tagger itself.
        """
        changes = {key.removeprefix("config__"): params.pop(key) for key in list(params) if key.startswith("config__")}
        super().set_params(**params)
        if changes:
            built_in = MODELS.get(self.model.lower()) if isinstance(self.model, str) else None
            self.config = changed_settings(
                built_in.config_type if built_in else Config, given_settings(self.config), changes
            )
        return self
