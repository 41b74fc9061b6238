"""A trained model with its last stage."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from hiergraph.batching import CHARACTERS_AT_ONCE, DOCUMENTS_AT_ONCE, budget_slices
from hiergraph.decision.stage import LastStage
from hiergraph.decision.verdict import Verdict
from hiergraph.errors import warn_count
from hiergraph.models.protocol import Evidence, Model, Query


@dataclass
class Fitted:
    model: Model
    stage: LastStage
    history: list[dict[str, float]]

    @property
    def support(self) -> np.ndarray:
        """The number of training documents with each label."""
        return self.stage.support

    def decide(self, texts: Sequence[str], query: Query) -> Verdict:
        if not len(texts):
            return Verdict(
                self.stage.taxonomy, np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0), np.zeros(0, bool)
            )
        evidence = weigh(self.model, texts, query)
        report_cut(evidence.cut, self.model)
        return self.stage.choose(self.stage.score(evidence, query), query.tasks)


@torch.no_grad()
def weigh(model: Model, texts: Sequence[str], query: Query) -> Evidence:
    batches = budget_slices(map(len, texts), CHARACTERS_AT_ONCE, DOCUMENTS_AT_ONCE)
    if len(batches) == 1:
        return model.weigh(texts, query)
    parts = [model.weigh(texts[rows], query.subset(rows)) for rows in batches]
    return Evidence.join(parts, sum(part.cut for part in parts))


def report_cut(count: int, model: Model) -> None:
    warn_count(count, "text", f"{{}} cut after {model.config.max_tokens:,} tokens (the setting max_tokens)")
