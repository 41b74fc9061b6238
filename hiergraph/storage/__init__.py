"""Saving and loading a model, as a folder of JSON and safetensors."""

from pathlib import Path

from hiergraph.devices import check_device
from hiergraph.errors import InputError
from hiergraph.inference.predictor import Predictor
from hiergraph.io.files import Source
from hiergraph.storage import format1, format2
from hiergraph.storage.folder import MANIFEST, check_target, learning_lock, locked, read_manifest, version, write_folder

__all__ = ["FORMAT_VERSION", "check_target", "learning_lock", "load", "save", "version"]

FORMAT_VERSION = 2


def save(predictor: Predictor, folder: Source) -> None:
    """Write a model in the newest format. At every moment the folder holds the old model or the new one."""
    check_target(folder)
    write_folder(Path(folder), *format2.to_files(format2.encode(predictor)))


def load(folder: Source, device: str) -> Predictor:
    """Read a model of any format."""
    path, device = Path(folder), check_device(device)
    try:
        with locked(path, exclusive=False):
            if not (path / MANIFEST).is_file():
                raise InputError(f"not a model: it has no {MANIFEST}" if path.exists() else "no such model folder")
            manifest = read_manifest(path)
            if manifest["format_version"] > FORMAT_VERSION:
                raise InputError(f"its format {manifest['format_version']} needs a newer hiergraph")
            contents = (format1 if manifest["format_version"] == 1 else format2).read(path, manifest)
        return format2.decode(contents, device)
    except InputError as error:
        raise InputError(f"{folder}: {error}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError, ArithmeticError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise InputError(f"{folder}: the model is damaged: {cause}") from None
