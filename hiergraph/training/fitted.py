"""A trained model with its last stage."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from hiergraph.batching import CHARACTERS_AT_ONCE, DOCUMENTS_AT_ONCE, budget_slices
from hiergraph.decision.revision import Revision
from hiergraph.decision.stage import LastStage
from hiergraph.decision.thresholds import rarity
from hiergraph.decision.verdict import Verdict
from hiergraph.errors import tallied, warn_count
from hiergraph.models.protocol import Evidence, Model, Query
from hiergraph.taxonomy import Taxonomy
from hiergraph.training.run import memory_advice


@dataclass
class Fitted:
    """`seen` has the `fingerprints` of the training texts. A `revision` moves the answers to a newer taxonomy."""

    model: Model
    stage: LastStage
    history: list[dict[str, float]]
    seen: np.ndarray
    revision: Revision | None = None

    @property
    def taxonomy(self) -> Taxonomy:
        return (self.revision or self.stage).taxonomy

    @property
    def support(self) -> np.ndarray:
        """The number of training documents with each label."""
        return self.revision.support(self.stage.support) if self.revision else self.stage.support

    def decide(
        self, texts: Sequence[str], query: Query, min_precision: float | None = None, specific: bool = False
    ) -> Verdict:
        """Works a batch at a time, so that only the verdicts add up."""
        batches, parts = budget_slices(map(len, texts), CHARACTERS_AT_ONCE, DOCUMENTS_AT_ONCE), []
        with tallied(), memory_advice("tag on the CPU, or on a card with more free memory"):
            for rows in batches:
                asked = query.subset(rows) if batches[1:] else query
                scored = self._score(texts[rows], asked)
                parts.append(self.stage.choose(scored, asked.tasks, self._rarity, min_precision, specific))
        return Verdict.join(self.taxonomy, parts)

    def _score(self, texts: Sequence[str], query: Query) -> Verdict:
        asked = self.revision.ask(query) if self.revision else query
        evidence = weigh(self.model, texts, asked)
        report_cut(evidence.cut, self.model)
        verdict = self.stage.score(evidence, asked)
        return self.revision.answer(verdict, texts, query) if self.revision else verdict

    @cached_property
    def _rarity(self) -> np.ndarray:
        # The low threshold of rare labels was tuned on calibrated scores, which a new label does not have.
        return rarity(self.support) * ~self.revision.is_new if self.revision else self.stage.rarity


@torch.no_grad()
def weigh(model: Model, texts: Sequence[str], query: Query) -> Evidence:
    batches = budget_slices(map(len, texts), CHARACTERS_AT_ONCE, DOCUMENTS_AT_ONCE)
    if len(batches) == 1:
        return model.weigh(texts, query)
    parts = [model.weigh(texts[rows], query.subset(rows)) for rows in batches]
    return Evidence.join(parts, sum(part.cut for part in parts))


def fingerprints(texts: Sequence[str]) -> np.ndarray:
    """A number for each text, whatever its case and spacing."""
    plain = (" ".join(text[:100_000].lower().split()).encode(errors="replace") for text in texts)
    return np.frombuffer(b"".join(hashlib.sha256(text).digest()[:8] for text in plain), "<i8")


def report_cut(count: int, model: Model) -> None:
    warn_count(count, "text", f"{{}} cut after {model.config.max_tokens:,} tokens (the setting max_tokens)")
