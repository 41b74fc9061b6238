"""From labelled documents to a model with its last stage."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hiergraph.decision.context import Context
from hiergraph.decision.stage import LastStage, Trial
from hiergraph.decision.tasks import Cases, cases_from, down_to, pose
from hiergraph.decision.thresholds import best_f1
from hiergraph.errors import counted
from hiergraph.models.protocol import Examples, Model
from hiergraph.models.settings import Config
from hiergraph.taxonomy import Taxonomy
from hiergraph.training.checkpoint import Checkpoint
from hiergraph.training.fitted import Fitted, fingerprints, report_cut, weigh
from hiergraph.training.loop import Training
from hiergraph.training.run import Run, memory_advice
from hiergraph.training.splits import folds, hold_out

# A smaller corpus cannot spare a validation split, and is cross-fitted.
_SMALL_CORPUS, _FOLDS = 1000, 4
_WATCHED, _MOST_VALIDATED = 1000, 10_000
_DEEPEST_TUNED_LEVEL = 4


@dataclass
class Recipe:
    """Everything that a training needs but the documents."""

    model_type: type[Model]
    taxonomy: Taxonomy
    config: Config
    run: Run
    checkpoint: Checkpoint | None = None

    def fit(self, examples: Examples, validation: Examples | None) -> Fitted:
        sizes = f"batch_size (now {self.config.batch_size}) or batch_tokens (now {self.config.batch_tokens:,})"
        with memory_advice(f"lower the setting {sizes}, then max_tokens or max_words"):
            return self._fit(examples, validation)

    def quiet(self) -> "Recipe":
        """For a model that serves another: it shows nothing and keeps no checkpoint."""
        return replace(self, run=replace(self.run, verbose=False), checkpoint=None)

    def _fit(self, examples: Examples, validation: Examples | None) -> Fitted:
        trials = []
        with self.run.seeded(0) as generator:
            if validation is not None:
                validation = validation.subset(generator.permutation(len(validation))[:_MOST_VALIDATED])
            elif len(examples) >= _SMALL_CORPUS and (held := hold_out(examples.labels, generator)).sum() >= 50:
                examples, validation = _split(examples, held)
                validation = validation.subset(generator.permutation(len(validation)))
                self.run.say(f"holding out {counted(len(validation), 'document')} for validation")
            else:
                for number, held in enumerate(folds(examples.texts, _FOLDS, generator), 1):
                    self.run.say(f"cross-fitting, fold {number}")
                    seen, unseen = _split(examples, held)
                    trials += self._trials(self.quiet()._train(seen, None)[0], unseen)
        fitted, cut = self._train(examples, validation)
        report_cut(cut, fitted.model)
        if validation is not None:
            trials = self._trials(fitted, validation)
        if trials:
            with self.run.seeded(3):
                fitted.stage.fit(trials)
        return fitted

    def _train(self, examples: Examples, validation: Examples | None) -> tuple[Fitted, int]:
        self.run.say(f"building features from {counted(len(examples), 'document')}")
        with self.run.seeded(2):
            course = self.model_type.prepare(self.taxonomy, self.config, examples, self.run.device)
        stage = LastStage(self.taxonomy, examples.labels.getnnz(0), len(examples), course.model.floor)
        validate = None
        if validation is not None:
            watched = validation.subset(np.arange(min(len(validation), _WATCHED)))
            cases = pose("tag", self.taxonomy, watched.labels, watched.limits, ())
            validate = partial(_tagging_f1, course.model, stage.context, watched, cases)
        history = Training(course, validate, self.run, self.checkpoint).finish()
        return Fitted(course.model, stage, history, np.unique(fingerprints(examples.texts))), course.cut

    def _trials(self, fitted: Fitted, unseen: Examples) -> list[Trial]:
        taxonomy, labels, limits, numbers = self.taxonomy, unseen.labels, unseen.limits, np.arange(len(unseen))
        tasks = [
            "tag",
            "half",
            *(f"refine{level}" for level in range(2, min(taxonomy.depth, _DEEPEST_TUNED_LEVEL) + 1)),
        ]
        posed = [pose(task, taxonomy, labels, limits, numbers.tolist()) for task in tasks]
        # Under `half` a known label never lacks its children. In a catalogue of broad labels it does.
        broad = down_to(taxonomy, labels, 1 + numbers // 8 % np.clip(taxonomy.depth - 1, 1, 3))
        share = 8 if len(posed[1].rows) > len(unseen) / 8 else 1
        posed.append(cases_from(taxonomy, labels, limits, broad, 1, numbers % share == 0))
        return [_trial(fitted.model, fitted.stage.context, unseen, cases) for cases in posed if len(cases.rows)]


def _split(examples: Examples, held: np.ndarray) -> tuple[Examples, Examples]:
    return examples.subset(np.flatnonzero(~held)), examples.subset(np.flatnonzero(held))


def _trial(model: Model, context: Context, examples: Examples, cases: Cases) -> Trial:
    return Trial.judge(cases, weigh(model, [examples.texts[row] for row in cases.rows], cases.query), context)


def _tagging_f1(model: Model, context: Context, examples: Examples, cases: Cases) -> float:
    if not len(cases.rows):
        return 0.0
    trial = _trial(model, context, examples, cases)
    return best_f1(trial.evidence.features[trial.counted, 0], trial.right[trial.counted], cases.truth.nnz)
