"""From labelled documents to a predictor."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np

from hiergraph.corpus import Corpus
from hiergraph.devices import choose_device, memory_advice
from hiergraph.errors import InputError, counted
from hiergraph.experts.config import HybridConfig
from hiergraph.experts.expert import CommonInputs
from hiergraph.inference.assigned import AssignedFeatures
from hiergraph.inference.context import ContextFeatures
from hiergraph.inference.postprocessor import Postprocessor
from hiergraph.inference.predictor import Predictor, TrainingSummary, warn_truncated
from hiergraph.inference.rejections import Rejections
from hiergraph.io.files import Source
from hiergraph.models.custom.model import CustomConfig
from hiergraph.models.custom.train import fit_custom
from hiergraph.models.registry import MODELS, model_name, resolve_config
from hiergraph.models.settings import Config
from hiergraph.nn import processes
from hiergraph.scoring.cases import pose
from hiergraph.scoring.query import TAG
from hiergraph.scoring.scorer import Scorer
from hiergraph.taxonomy import Taxonomy
from hiergraph.text.fingerprints import fingerprints
from hiergraph.text.sampling import MOST_UNLABELLED, sample_rows
from hiergraph.training.calibration import CheckedCandidates, calibrate, check_every_task, validation_f1
from hiergraph.training.checkpoint import Checkpoint, describe
from hiergraph.training.loop import TrainingLoop
from hiergraph.training.run import Run, Stage
from hiergraph.training.shares import assigned_shares
from hiergraph.training.splits import folds, hold_out, without_copies, without_training_texts

# A smaller corpus cannot spare a validation split, and is cross-fitted.
_SMALL_CORPUS, _FOLDS, _FEWEST_HELD = 1000, 4, 50
# The validation documents that are scored after each epoch, and at the end.
_WATCHED, _MOST_VALIDATED = 1000, 10_000
_MOST_KEPT_UNLABELLED, _MOST_KEPT_CHARACTERS = 5000, 30_000_000
# With so many examples the zero-shot probability counts half, and with so many the model's own does.

_HALF_ZERO_SHOT, _HALF_OWN = 50, 1


@dataclass
class Trainer:
    """Trains a model, then calibrates it and tunes its thresholds on documents that it has not seen."""

    taxonomy: Taxonomy
    config: Config | CustomConfig
    run: Run

    @classmethod
    def create(
        cls, taxonomy: Taxonomy, model: Any, config: Mapping[str, Any] | Config | None, device: str, seed: int,
        verbose: bool,
    ) -> Trainer:  # fmt: skip
        """Check the arguments of a `Tagger`."""
        if not isinstance(taxonomy, Taxonomy):
            raise InputError(f"expected a Taxonomy, got {taxonomy!r}; Taxonomy.read takes a file")
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"the seed must be a whole number of 0 or more, got {seed!r}")
        run = Run(choose_device(device), int(seed), verbose and processes.rank() == 0)
        return cls(taxonomy, resolve_config(model, config), run)

    def fit(
        self,
        corpus: Corpus,
        validation: Corpus | None,
        checkpoint: Source | None = None,
        resume: bool = False,
        common: CommonInputs | None = None,
    ) -> Predictor:
        """Train on the examples. Without `validation`, some of them are held out or all are cross-fitted."""
        common = common or CommonInputs()
        if not corpus.num_labelled and not isinstance(self.config, HybridConfig):
            raise InputError("only the model hybrid can be trained with no labelled document")
        if resume and checkpoint is None:
            raise InputError("resume needs a checkpoint folder")
        if isinstance(self.config, CustomConfig):
            if resume:
                raise InputError("only the built-in models keep checkpoints, so this one cannot resume")
            return self._fit(corpus, validation, None, common)
        saved = None
        if checkpoint is not None:
            facts = describe(model_name(self.config), self.config, self.run.seed, corpus, validation, common.unlabelled)
            saved = Checkpoint(checkpoint, facts, resume)
        sizes = f"batch_size (now {self.config.batch_size}) or batch_tokens (now {self.config.batch_tokens:,})"
        with memory_advice(f"lower the setting {sizes}, then max_tokens, max_words or the model's sizes"):
            return self._fit(corpus, validation, saved, common)

    def quiet(self) -> Trainer:
        """The same trainer without its progress messages."""
        return replace(self, run=replace(self.run, verbose=False))

    def _fit(
        self, corpus: Corpus, validation: Corpus | None, checkpoint: Checkpoint | None, common: CommonInputs
    ) -> Predictor:
        generator, kept, rejections = self.run.generator(Stage.SPLITS), self._to_keep(corpus), Rejections.of(corpus)
        common.all_texts = [*common.unlabelled, *corpus.texts]
        checked: dict[bool, list[CheckedCandidates]] = {False: [], True: []}

        def check(predictor: Predictor, unseen: Corpus) -> None:
            for assigned, each in checked.items():
                each += check_every_task(predictor, unseen, assigned)

        validation = None if validation is None else without_training_texts(validation, corpus)
        if (
            validation is None
            and len(corpus) >= _SMALL_CORPUS
            and (held := hold_out(corpus, generator)).sum() >= _FEWEST_HELD
        ):
            corpus, validation = _split(corpus, held)
            self.run.say(f"holding out {counted(len(validation), 'document')} for validation")
        if validation is not None:
            validation = without_copies(validation)
            validation = validation.subset(generator.permutation(len(validation))[:_MOST_VALIDATED])
        else:
            for number, held in enumerate(folds(fingerprints(corpus.texts).tolist(), _FOLDS, generator), 1):
                seen, unseen = _split(corpus, held)
                # A model that has met none of a fold's labels would teach the ranker that it is always wrong.
                if unseen.matrices.assigned[:, seen.matrices.assigned.getnnz(0) > 0].nnz:
                    self.run.say(f"cross-fitting, fold {number}")
                    check(self.quiet()._train(seen, None, None, common)[0], without_copies(unseen))
        predictor, truncated = self._train(corpus, validation, checkpoint, common)
        warn_truncated(truncated, predictor.scorer)
        if validation is not None:
            check(predictor, validation)
        for assigned, each in checked.items():
            with self.run.seeded(Stage.CALIBRATION):
                calibrate(predictor, each, assigned)
        if kept is not None and isinstance(self.config, HybridConfig) and self.config.keep_texts:
            predictor.training.kept_unlabelled = [
                common.unlabelled[row] for row in sample_rows(common.unlabelled, MOST_UNLABELLED)
            ]
        if kept is not None and (count := len(kept) + len(predictor.training.kept_unlabelled)):
            self.run.say(
                f"the model holds {counted(count, 'whole text')} for `learn`; keep_texts=false leaves them out"
            )
        predictor.training.kept, predictor.rejections = kept, rejections
        return predictor

    def _to_keep(self, corpus: Corpus) -> Corpus | None:
        """The documents for `partial_fit` to train on again, with those unlabelled texts that there is room for."""
        config, room = self.config, _MOST_KEPT_CHARACTERS - sum(map(len, corpus.texts))
        allowed = isinstance(config, HybridConfig) and config.keep_texts and "neighbors" in config.experts
        if not allowed or len(corpus) >= _SMALL_CORPUS or room < 0:
            return None if len(corpus) else corpus
        return corpus

    def _train(
        self, corpus: Corpus, validation: Corpus | None, checkpoint: Checkpoint | None, common: CommonInputs
    ) -> tuple[Predictor, int]:
        """An uncalibrated predictor, and the number of training texts that were cut."""
        self.run.say(f"building features from {counted(len(corpus), 'document')}")
        scorer: Scorer
        if isinstance(self.config, CustomConfig):
            with self.run.seeded(Stage.BUILDING):
                scorer = fit_custom(self.taxonomy, self.config, corpus, str(self.run.device), self.run.seed)
            history, truncated = list[dict[str, float]](), 0
        else:
            module_class = resolve_name(MODELS[model_name(self.config)].training_module)
            with self.run.seeded(Stage.BUILDING):
                module = module_class(self.taxonomy, self.config, corpus, str(self.run.device), common).to(
                    self.run.device
                )
            validate = None
            if validation is not None:
                watched = validation.subset(np.arange(min(len(validation), _WATCHED)))
                validate = partial(validation_f1, cases=pose(TAG, watched))
            loop = TrainingLoop(module, self.config, validate, self.run, checkpoint)
            scorer, history, truncated = loop.finish(), loop.history, module.truncated
        support, seen = corpus.matrices.closed.getnnz(0), np.unique(fingerprints(corpus.texts))
        context = ContextFeatures(self.taxonomy, support, len(corpus), scorer.floor)
        summary = TrainingSummary(self.run.seed, len(corpus), support, seen, history)
        written = AssignedFeatures(
            self.taxonomy, corpus.matrices.assigned.getnnz(0), assigned_shares(self.taxonomy, corpus)
        )
        count, mixture = corpus.num_labelled, None
        if "zero_shot.probability" in scorer.feature_names:
            mixture = (count / (count + _HALF_OWN), _HALF_ZERO_SHOT / (count + _HALF_ZERO_SHOT))
        closed, assigned = (
            Postprocessor(self.taxonomy, context, assigned=each, mixture=mixture) for each in (None, written)
        )
        return Predictor(scorer, closed, assigned, summary), truncated


def _split(corpus: Corpus, held: np.ndarray) -> tuple[Corpus, Corpus]:
    return corpus.subset(np.flatnonzero(~held)), corpus.subset(np.flatnonzero(held))
