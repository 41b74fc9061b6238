"""The flag `--overwrite`, and saving a model as a command's `--out`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from hiergraph.errors import InputError

if TYPE_CHECKING:
    from hiergraph.inference.predictor import Predictor
    from hiergraph.io.outputs import Output

Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace --out even if it has been changed, or this command did not write it.")
]


def model_output(out: Path, command: str, source: Path | str | None) -> Output:
    """A folder that can take a model, for a command that starts from this model, file or dataset."""
    from hiergraph.io.files import resolved
    from hiergraph.io.outputs import Output, Writer
    from hiergraph.storage.folder import MANIFEST, check_target

    check_target(out)
    name = resolved(source) if isinstance(source, Path) else source or ""
    return Output(out, Writer(command, str(name)), MANIFEST)


def is_in_place(model: Path, out: Path) -> bool:
    """Whether a command was asked to change the model that it reads."""
    return model.exists() and out.exists() and model.samefile(out)


@contextmanager
def changing_model(model: Path, out: Path, command: str, overwrite: bool) -> Iterator[Callable[[Predictor], None]]:
    """Give `learn` or `update` its turn, and refuse a folder that it may not replace. Yields what saves there."""
    from hiergraph import storage
    from hiergraph.io.files import resolved

    if resolved(model) in resolved(out).parents:
        raise InputError(f"{out}: this lies inside the model {model}")
    with storage.learning_lock(out):
        output = model_output(out, command, model)
        if not is_in_place(model, out):
            if not overwrite:
                output.check_replaceable()
            yield partial(replace_model, output=output, afresh=overwrite)
            return
        # `train` learns the lessons again, so the model stays its own. Any other writer would drop them.
        if (former := output.former_writer()) and former.command == "train":
            output.writer = former
        yield partial(save_model, output=output)


def save_model(predictor: Predictor, output: Output) -> None:
    """Save a model. If its folder has been changed meanwhile, it goes beside that, and an `InputError` says where."""
    from hiergraph import storage

    moved = output.move_aside() if output.has_changed() else None
    storage.save(predictor, output.path)
    output.note_written()
    if moved:
        raise moved


def replace_model(predictor: Predictor, output: Output, afresh: bool) -> None:
    """Save a model over an unrelated one, and erase the lessons which that has learned. `afresh` erases all others."""
    from hiergraph import storage

    save_model(predictor, output)
    storage.PrivateStore(output.path).erase_other_lessons(predictor.private.log, also_unlearned=afresh)
