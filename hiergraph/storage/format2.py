"""Model format 2. Every key is spelled out here, so that renaming an attribute changes no stored model."""

import json
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import safetensors.numpy

from hiergraph.arrays import ArrayDict, CheckedArrays, Rows, json_array, prefixed, row_arrays
from hiergraph.corpus import Corpus
from hiergraph.corpus.container import LabelMatrices
from hiergraph.errors import InputError
from hiergraph.experts.zero_shot.scorer import ZeroShotScorer, added_taxonomy
from hiergraph.inference.assigned import ASSIGNED_FEATURES, AssignedFeatures
from hiergraph.inference.context import CONTEXT_FEATURES, ContextFeatures
from hiergraph.inference.mapping import TaxonomyMapping
from hiergraph.inference.postprocessor import MIXED_FEATURE, Postprocessor
from hiergraph.inference.predictor import Predictor, TrainingSummary
from hiergraph.inference.ranker import Ranker
from hiergraph.inference.rejections import Rejections
from hiergraph.inference.thresholds import CUTS, PrecisionCurve, Thresholds
from hiergraph.models.custom.model import MAX_TOKENS, CustomConfig, CustomScorer
from hiergraph.models.registry import MODELS, model_name
from hiergraph.scoring.model import registered_class
from hiergraph.scoring.query import Task
from hiergraph.scoring.scorer import Scorer
from hiergraph.storage.folder import MANIFEST, read_file
from hiergraph.storage.settings import FROZEN_DEFAULTS
from hiergraph.taxonomy import Label, Name, Taxonomy, reach
from hiergraph.text import Vocabulary

Json = dict[str, Any]


@dataclass
class Contents:
    """A model as plain data: its manifest, and the contents of its three other files."""

    manifest: Json
    taxonomy: Json
    words: list[str | int]
    arrays: ArrayDict


def read(path: Path, manifest: Json) -> Contents:
    """The contents of a folder, checked against every checksum."""
    if manifest.pop("checksum", None) != _checksum(manifest):
        raise ValueError(f"{MANIFEST}: its checksum does not match")
    files = (manifest["files"][part] for part in ("taxonomy", "vocabulary", "weights"))
    return Contents(manifest, *(read_file(path, file["name"], file["crc32"]) for file in files))


def to_files(contents: Contents) -> tuple[bytes, dict[str, bytes]]:
    """The bytes of the manifest, and those of the other files under names that hold their checksums."""
    parts = {
        ("taxonomy", "json"): json.dumps(contents.taxonomy).encode(),
        ("vocabulary", "json"): json.dumps(contents.words).encode(),
        ("weights", "safetensors"): safetensors.numpy.save(
            {name: np.asarray(array, order="C") for name, array in contents.arrays.items()}
        ),
    }
    entries, files = {}, {}
    for (part, ending), content in parts.items():
        name = f"{part}-{(crc32 := zlib.crc32(content)):08x}.{ending}"
        entries[part], files[name] = {"name": name, "crc32": crc32}, content
    manifest = contents.manifest | {"files": entries}
    return json.dumps(manifest | {"checksum": _checksum(manifest)}).encode(), files


def encode(predictor: Predictor) -> Contents:
    """A predictor as plain data."""
    scorer, training, name = predictor.scorer, predictor.training, model_name(predictor.scorer.config)
    arrays = prefixed("model", scorer.to_arrays())
    arrays |= {"training.support": training.support, "training.fingerprints": training.fingerprints}
    arrays |= prefixed(
        "kept", {} if training.kept is None else _encode_examples(training.kept, training.kept_unlabelled)
    )
    arrays |= prefixed("rejections", predictor.rejections.to_arrays() if predictor.rejections else {})
    if isinstance(scorer.config, CustomConfig):
        settings = scorer.config.arguments
    else:
        settings = {key: getattr(scorer.config, key) for key in FROZEN_DEFAULTS[name]}
    # Without the times, equal trainings give equal files.
    history = [{key: each for key, each in epoch.items() if key != "seconds"} for epoch in training.history]
    manifest = {
        "format": "hiergraph",
        "format_version": 2,
        "model": name,
        "config": json.loads(json.dumps(settings, default=str)),
        "training": {
            "seed": training.seed,
            "documents": training.documents,
            "history": history,
            "text_columns": list(training.text_columns),
            "learned": training.learned,
        },
        "closed": _encode_postprocessor(predictor.closed, "closed", arrays),
    }
    if predictor.assigned and (written := predictor.assigned.assigned):
        manifest["assigned"] = _encode_postprocessor(predictor.assigned, "assigned", arrays)
        arrays |= {"assigned.support": written.support, "assigned.shares": written.shares}
    taxonomy = {"labels": _encode_labels(scorer.taxonomy)}
    if predictor.mapping:
        taxonomy["updated_labels"], arrays["mapping.targets"] = (
            _encode_labels(predictor.taxonomy),
            predictor.mapping.targets,
        )
        added = predictor.mapping.zero_shot
        arrays |= prefixed("mapping.zero_shot", added.arrays if added else {})
    return Contents(manifest, taxonomy, scorer.vocabulary.to_json(), arrays)


def decode(contents: Contents, device: str) -> Predictor:
    """The predictor of some plain data, all of which is checked."""
    manifest, arrays = contents.manifest, CheckedArrays(contents.arrays)
    taxonomy = _decode_labels(contents.taxonomy["labels"])
    scorer = _decode_scorer(contents, taxonomy, device)
    documents = int(_number(manifest["training"]["documents"], 0, math.inf))
    training = TrainingSummary(
        int(manifest["training"]["seed"]),
        documents,
        arrays.within("training.support", np.int64, 0, documents, len(taxonomy)),
        arrays.take("training.fingerprints", np.int64, None),
        list(manifest["training"]["history"]),
        tuple(map(str, manifest["training"].get("text_columns", ()))),
        int(_number(manifest["training"].get("learned", 0), 0, math.inf)),
        _decode_examples(arrays.group("kept"), taxonomy) if "kept.texts" in arrays else None,
        arrays.json("kept.unlabelled") if "kept.texts" in arrays else (),
    )
    context = ContextFeatures(taxonomy, training.support, documents, scorer.floor)
    closed = _decode_postprocessor(manifest["closed"], arrays.group("closed"), scorer, context, None)
    assigned = mapping = None
    if "assigned" in manifest:
        support = arrays.within("assigned.support", np.int64, 0, documents, len(taxonomy))
        written = AssignedFeatures(
            taxonomy, support, arrays.within("assigned.shares", np.float32, 1e-9, 1, len(taxonomy))
        )
        assigned = _decode_postprocessor(manifest["assigned"], arrays.group("assigned"), scorer, context, written)
    if "updated_labels" in contents.taxonomy:
        newer = _decode_labels(contents.taxonomy["updated_labels"])
        targets = arrays.within("mapping.targets", np.int64, -1, len(newer) - 1, len(taxonomy))
        mapping = TaxonomyMapping(scorer, newer, targets)
        if "mapping.zero_shot.words" in arrays:
            added, own = added_taxonomy(mapping.added_labels), arrays.group("mapping.zero_shot")
            mapping.zero_shot = ZeroShotScorer(added, scorer.vocabulary.max_tokens, own)
    predictor = Predictor(scorer, closed, assigned, training, mapping)
    if "rejections.fingerprints" in arrays:
        predictor.rejections = Rejections.from_arrays(arrays.group("rejections"), len(predictor.taxonomy))
    return predictor


def _decode_scorer(contents: Contents, taxonomy: Taxonomy, device: str) -> Scorer:
    name, settings, arrays = contents.manifest["model"], contents.manifest["config"], CheckedArrays(contents.arrays)
    if name not in MODELS:
        if (model_class := registered_class(name)) is None:
            raise InputError(f"this model is a {name!r}; import the code that registers that name before loading it")
        custom, vocabulary = CustomConfig(model_class, settings), Vocabulary.from_json(contents.words, MAX_TOKENS)
        return CustomScorer.from_arrays(taxonomy, custom, vocabulary, arrays.group("model"), device)
    if unknown := settings.keys() - FROZEN_DEFAULTS[name].keys():
        raise InputError(f"its setting {min(unknown)} needs a newer hiergraph")
    try:
        config = MODELS[name].config_type.resolve(FROZEN_DEFAULTS[name] | settings)
    except InputError as error:
        raise ValueError(error) from None
    vocabulary = Vocabulary.from_json(contents.words, config.max_tokens)
    return resolve_name(MODELS[name].scorer).from_arrays(taxonomy, config, vocabulary, arrays.group("model"), device)


def _encode_postprocessor(postprocessor: Postprocessor, group: str, arrays: ArrayDict) -> Json:
    """Its entry in the manifest. The ranker's weights are added to `arrays`."""
    ranker = postprocessor.ranker
    arrays |= prefixed(f"{group}.ranker", ranker.to_arrays() if ranker else {})
    thresholds = {str(task): _encode_thresholds(each) for task, each in postprocessor.thresholds.items()}
    return {
        "features": list(ranker.features) if ranker else [],
        "thresholds": thresholds,
        "mixture": postprocessor.mixture,
    }


def _decode_postprocessor(
    entry: Json, arrays: CheckedArrays, scorer: Scorer, context: ContextFeatures, written: AssignedFeatures | None
) -> Postprocessor:
    mixture = None
    if entry.get("mixture") and "zero_shot.probability" in scorer.feature_names:
        mixture = (_number(entry["mixture"][0], 0, 1), _number(entry["mixture"][1], 0, 1))
    if unknown := set(entry["features"]) - {
        *((MIXED_FEATURE,) if mixture else ()),
        *scorer.feature_names,
        *CONTEXT_FEATURES,
        *(ASSIGNED_FEATURES if written else ()),
    }:
        raise ValueError(f"its ranker reads {min(unknown)}, which the model does not give")
    ranker = Ranker.from_arrays(entry["features"], arrays.group("ranker")) if entry["features"] else None
    thresholds = {
        Task.parse(task, scorer.taxonomy): _decode_thresholds(each) for task, each in entry["thresholds"].items()
    }
    return Postprocessor(scorer.taxonomy, context, ranker, thresholds, written, mixture)


def _encode_thresholds(thresholds: Thresholds) -> Json:
    curves = {"all_labels": thresholds.all_labels, "specific_labels": thresholds.specific_labels}
    return {
        "common": thresholds.common,
        "rare": thresholds.rare,
        "slope": thresholds.slope,
        "shift": thresholds.shift,
        "support": thresholds.support,
        **{
            key: {"true_positives": each.true_positives, "predicted": each.predicted}
            for key, each in curves.items()
            if each
        },
    }


def _decode_thresholds(entry: Json) -> Thresholds:
    def curve(key: str) -> PrecisionCurve:
        true_positives, predicted = np.array([entry[key]["true_positives"], entry[key]["predicted"]], np.int64)
        if predicted.shape != CUTS.shape or not ((true_positives >= 0) & (true_positives <= predicted)).all():
            raise ValueError(f"the counts of {key} are wrong")
        return PrecisionCurve(true_positives.tolist(), predicted.tolist())

    return Thresholds(
        common=_number(entry["common"], 0, 1),
        rare=_number(entry["rare"], 0, 1),
        slope=_number(entry["slope"], 0.1, 10),
        shift=_number(entry["shift"], -10, 10),
        support=int(_number(entry["support"], 1, math.inf)),
        all_labels=curve("all_labels"),
        specific_labels=curve("specific_labels"),
    )


def _encode_examples(examples: Corpus, unlabelled: Sequence[str]) -> ArrayDict:
    arrays = {name: json_array(list(getattr(examples, name))) for name in ("texts", "ids")} | {
        "unlabelled": json_array(list(unlabelled))
    }
    arrays |= row_arrays("assigned", Rows.of(examples.matrices.assigned)) | row_arrays(
        "rejected", Rows.of(examples.matrices.rejected)
    )
    return arrays | {"limits": examples.matrices.limits}


def _decode_examples(arrays: CheckedArrays, taxonomy: Taxonomy) -> Corpus:
    texts, ids, unlabelled = map(arrays.json, ("texts", "ids", "unlabelled"))
    arrays.require(
        len(ids) == len(texts) and all(type(each) is str for each in texts + unlabelled), "texts", "is wrong"
    )
    assigned, rejected = (
        arrays.rows(name, len(texts), len(taxonomy)).to_matrix(len(taxonomy)) for name in ("assigned", "rejected")
    )
    limits = arrays.within("limits", np.int32, 0, taxonomy.depth, len(texts))
    return Corpus(taxonomy, ids, texts).with_matrices(
        taxonomy, LabelMatrices(assigned, reach(assigned, taxonomy.parents), rejected, limits)
    )


def _encode_labels(taxonomy: Taxonomy) -> list[Json]:
    def encode_label(label: Label) -> Json:
        names = [[name.text, name.language, name.kind] for name in label.names]
        row: Json = {"id": label.id, "name": label.name, "parents": label.parents, "aliases": label.aliases}
        row |= {"notation": label.notation, "names": names, "related": label.related, "description": label.description}
        return {key: value for key, value in row.items() if value}

    return list(map(encode_label, taxonomy))


def _decode_labels(rows: list[Json]) -> Taxonomy:
    def decode_label(row: Json) -> Label:
        parents, aliases, related = (tuple(row.get(key, ())) for key in ("parents", "aliases", "related"))
        names = tuple(Name(text, language, kind) for text, language, kind in row.get("names", ()))
        return Label(
            row["id"],
            row["name"],
            parents,
            aliases,
            notation=row.get("notation", ""),
            names=names,
            related=related,
            description=row.get("description", ""),
        )

    try:
        taxonomy = Taxonomy(map(decode_label, rows))
    except InputError as error:
        raise ValueError(f"its taxonomy: {error}") from None
    if list(taxonomy.ids) != [row["id"] for row in rows]:
        raise ValueError("its labels are not in the order of their columns")
    return taxonomy


def _number(value: float, low: float, high: float) -> float:
    if not low <= value <= high:
        raise ValueError(f"{MANIFEST}: {value} is out of range")
    return value


def _checksum(manifest: Json) -> int:
    return zlib.crc32(json.dumps(manifest, sort_keys=True).encode())
