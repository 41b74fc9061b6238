"""Model format 1, which is read by migrating it to format 2."""

from pathlib import Path
from typing import Any

import numpy as np

from hiergraph.arrays import ArrayDict
from hiergraph.storage.contents import Contents, Json
from hiergraph.storage.folder import read_file

# Format 1 knew the ranker's features only by their order.
_MODEL_FEATURES = {
    "hybrid": [
        *("logit", "linear.path", "neural.path", "linear.step", "neural.step"),
        *("mention.own", "mention.below", "log_parents"),
    ],
    "hvhmc": ["logit", "unmasked_logit", "step_logit"],
    "hector": ["logit", "path_logit", "step_logit"],
}
_CONTEXT_FEATURES = [
    *("label.log_support", "label.prior", "label.log_level", "label.is_leaf"),
    *("parent.height", "parent.is_known", "child.height", "sibling.height", "sibling.log_mass"),
    *("document.log_mass", "document.height", "sibling.is_known"),
    *("task.completes", "task.refines", "known.log_count", "known.has_leaf", "task.starts_here"),
]
# The new start of an array's name, by its old start. The first that fits counts.
_RENAMED = {
    "stage.support": "training.support",
    "stage.seen": "training.fingerprints",
    "calibrator.": "closed.ranker.",
    "weights.": "model.weights.",
    "arrays.": "model.",
}
_RENAMED_IN_HYBRID = {
    "arrays.bigrams": "model.bigrams.keys",
    "arrays.bigram_idf": "model.bigrams.idf",
    "arrays.routes.offsets": "model.tree.parents.offsets",
    "arrays.routes.parents": "model.tree.parents.indices",
    "arrays.mentions.stem_of": "model.mentions.word_stems",
    "arrays.mentions.offsets": "model.mentions.names.offsets",
    "arrays.mentions.stems": "model.mentions.names.indices",
    "arrays.lexical.offsets": "model.linear.weights.offsets",
    "arrays.lexical.terms": "model.linear.weights.indices",
    "arrays.lexical.weights": "model.linear.weights.values",
    "arrays.lexical.gains": "model.linear.gains",
    "arrays.encoder": "model.encoder.description",
    "weights.encoder.centre": "model.neural.centre",
    "weights.encoder.": "model.encoder.weights.",
    "weights.outputs": "model.neural.nodes",
    "weights.tasks.weight": "model.neural.tasks",
    "weights.project.weight": "model.neural.project",
    "weights.mlp.0.": "model.neural.hidden.",
    "weights.mlp.3.": "model.neural.output.",
    "weights.": "model.neural.",
}


def read(path: Path, manifest: Json) -> Contents:
    """The contents of a folder of format 1, as format 2 has them."""

    def read_part(name: str) -> Any:
        return read_file(path, name, manifest["crc32"][name])

    old_taxonomy = read_part("taxonomy.json")
    words = read_part("vocabulary.json")
    arrays = _arrays(read_part("weights.safetensors"), manifest["model"])
    taxonomy = {"labels": _labels(old_taxonomy["labels"])}
    if revision := old_taxonomy.get("revision"):
        taxonomy["updated_labels"] = _labels(revision["labels"])
        arrays["mapping.targets"] = np.array(revision["targets"])
    features = _MODEL_FEATURES[manifest["model"]] + _CONTEXT_FEATURES if manifest["rules"] else []
    thresholds = {
        {"0": "tag", "1": "half"}.get(task, f"refine{task}"): _thresholds(rule)
        for task, rule in manifest["rules"].items()
    }
    migrated = {
        "model": manifest["model"],
        # Format 1 had no lessons, and so no setting about their texts.
        "config": manifest["config"] | ({"keep_texts": True} if manifest["model"] == "hybrid" else {}),
        "training": {key: manifest[key] for key in ("seed", "documents", "history")},
        "closed": {"features": features, "thresholds": thresholds},
    }
    return Contents(migrated, taxonomy, words, arrays)


def _arrays(old: ArrayDict, model: str) -> ArrayDict:
    starts = [*(_RENAMED_IN_HYBRID.items() if model == "hybrid" else ()), *_RENAMED.items()]

    def renamed(name: str) -> str:
        return next((new + name.removeprefix(start) for start, new in starts if name.startswith(start)), name)

    return {renamed(name): array for name, array in old.items()}


def _labels(rows: list[list]) -> list[Json]:
    return [dict(zip(("id", "name", "parents", "aliases"), row, strict=True)) for row in rows]


def _thresholds(rule: Json) -> Json:
    curves = zip(("all_labels", "specific_labels"), rule["hits"], rule["given"], strict=True)
    return {
        **{key: rule[key] for key in ("common", "rare", "slope", "shift")},
        "support": rule["wanted"],
        **{key: {"true_positives": right, "predicted": predicted} for key, right, predicted in curves},
    }
