"""A model as a folder of JSON and safetensors."""

import json
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch

from hiergraph.decision.calibration import Calibrator
from hiergraph.decision.revision import Revision
from hiergraph.decision.stage import LastStage
from hiergraph.decision.thresholds import Rule
from hiergraph.errors import InputError
from hiergraph.io.files import Source, check_writable, replacing
from hiergraph.models import model_type
from hiergraph.taxonomy import Label, Taxonomy
from hiergraph.text import Vocabulary
from hiergraph.training.fitted import Fitted

FORMAT_VERSION = 1
_MANIFEST = "model.json"
_PARTS = ("taxonomy.json", "vocabulary.json", "weights.safetensors")


def check_target(folder: Source) -> None:
    """A model may take the place of nothing, an empty folder or another model."""
    path = Path(folder)
    if path.exists():
        if not path.is_dir():
            raise InputError(f"{folder}: this is a file, and a model is a folder")
        names = {each.name for each in path.iterdir()}
        if names and not _is_model(path):
            raise InputError(f"{folder}: this folder is no model, so it will not be replaced")
        if strangers := names - {_MANIFEST, *_PARTS, ".DS_Store", "Thumbs.db"}:
            raise InputError(f"{folder}: replacing this model would delete {min(strangers)}; move that out first")
        if path.resolve() == Path.cwd():
            raise InputError(f"{folder}: a model cannot replace the working directory")
    check_writable(folder)


def save(fitted: Fitted, name: str, seed: int, folder: Source) -> None:
    check_target(folder)
    model, stage = fitted.model, fitted.stage
    groups = {
        "weights": {key: weight.cpu().numpy() for key, weight in model.state_dict().items()},
        "arrays": model.arrays,
        "calibrator": vars(stage.calibrator) if stage.calibrator else {},
        "stage": {"support": stage.support, "seen": fitted.seen},
    }
    tensors = {
        f"{group}.{key}": np.asarray(array, order="C")
        for group, arrays in groups.items()
        for key, array in arrays.items()
    }
    taxonomy: dict[str, Any] = {"labels": _rows(model.taxonomy)}
    if fitted.revision:
        taxonomy["revision"] = {"labels": _rows(fitted.taxonomy), "targets": fitted.revision.targets.tolist()}
    contents = (_json(taxonomy), _json(model.vocabulary.words), safetensors.numpy.save(tensors))
    manifest = {
        "format": "hiergraph",
        "format_version": FORMAT_VERSION,
        "model": name,
        "seed": seed,
        "config": asdict(model.config),
        "documents": stage.documents,
        # Without the times, equal trainings give equal files.
        "history": [{key: each for key, each in epoch.items() if key != "seconds"} for epoch in fitted.history],
        "rules": {task: asdict(rule) for task, rule in stage.rules.items()},
        "crc32": {part: zlib.crc32(content) for part, content in zip(_PARTS, contents, strict=True)},
    }
    with replacing(folder) as fresh:
        fresh.mkdir()
        for part, content in zip((*_PARTS, _MANIFEST), (*contents, _json(manifest)), strict=True):
            (fresh / part).write_bytes(content)


def load(folder: Source, device: torch.device) -> tuple[Fitted, str, int]:
    """The model, its name and its seed."""
    path = Path(folder)
    if not (path / _MANIFEST).is_file():
        raise InputError(
            f"{folder}: " + (f"not a model: it has no {_MANIFEST}" if path.exists() else "no such model folder")
        )
    part = _MANIFEST
    try:
        manifest = json.loads((path / part).read_bytes())
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(f"its format {manifest['format_version']} needs a newer hiergraph")
        contents = []
        for part in _PARTS:
            contents.append((path / part).read_bytes())
            if zlib.crc32(contents[-1]) != manifest["crc32"][part]:
                raise ValueError("its checksum does not match")
        part = _MANIFEST
        fitted = _restore(
            manifest, json.loads(contents[0]), json.loads(contents[1]), safetensors.numpy.load(contents.pop())
        )
        name, seed = manifest["model"], manifest["seed"]
    except InputError as error:
        raise InputError(f"{folder}: {error}") from None
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"{folder}: the model is damaged: {part}: {cause}") from None
    fitted.model.to(device).eval()
    return fitted, name, seed


def _restore(
    manifest: dict[str, Any], labels: dict[str, Any], words: list[str], tensors: dict[str, np.ndarray]
) -> Fitted:
    def group(name: str) -> dict[str, np.ndarray]:
        return {key.partition(".")[2]: array for key, array in tensors.items() if key.startswith(f"{name}.")}

    kind, taxonomy = model_type(manifest["model"]), _taxonomy(labels["labels"])
    config = kind.config_type.resolve(manifest["config"])
    with torch.random.fork_rng([]):
        model = kind(taxonomy, config, Vocabulary(words, config.max_tokens), group("arrays"))
    model.load_state_dict({key: torch.from_numpy(array) for key, array in group("weights").items()})
    calibrator = Calibrator(**group("calibrator")) if group("calibrator") else None
    rules = {int(task): Rule(**rule) for task, rule in manifest["rules"].items()}
    stage = LastStage(taxonomy, tensors["stage.support"], manifest["documents"], model.floor, calibrator, rules)
    newer = labels.get("revision")
    revision = newer and Revision(model, _taxonomy(newer["labels"]), np.array(newer["targets"]))
    return Fitted(model, stage, manifest["history"], tensors["stage.seen"], revision)


def _is_model(path: Path) -> bool:
    # Other tools write a model.json too.
    return (path / _MANIFEST).is_file() and (path / _MANIFEST).read_bytes().startswith(b'{"format": "hiergraph"')


def _rows(taxonomy: Taxonomy) -> list[list[Any]]:
    return [[label.id, label.name, label.parents, label.aliases] for label in taxonomy]


def _taxonomy(rows: list[list[Any]]) -> Taxonomy:
    return Taxonomy(Label(id, name, tuple(parents), tuple(aliases)) for id, name, parents, aliases in rows)


def _json(value: Any) -> bytes:
    return json.dumps(value, default=str).encode()
