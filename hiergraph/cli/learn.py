"""`hiergraph learn`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hiergraph.cli.options import Device, Model, ReadOptions, reads_files
from hiergraph.errors import InputError, counted, warn


@reads_files
def learn(
    files: ReadOptions,
    model: Model,
    corpus: Annotated[Path, Argument(metavar="CORPUS", help="Documents with their labels, or with rejected ones.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write the model to; it may be MODEL.")],
    device: Device = "auto",
) -> None:
    """Add documents and corrections to a model, without its training files."""
    from hiergraph import storage
    from hiergraph.inference.predictor import stale_calibration
    from hiergraph.io.files import resolved

    if resolved(model) in resolved(out).parents:
        raise InputError(f"{out}: this lies inside the model {model}")
    storage.check_target(out)
    documents = files.open(model, corpus, None, "train", None)
    from hiergraph import Tagger
    from hiergraph.corpus.reading import collect

    with storage.learning_lock(out):
        version = storage.version(out)
        tagger = Tagger.load(model, device=device).set_params(verbose=True)
        lesson = collect(tagger.taxonomy, documents(tagger.taxonomy))
        if not (
            count := sum(bool(own or refused) for own, refused in zip(lesson.labels, lesson.rejected, strict=True))
        ):
            raise InputError(f"{corpus}: no document has a label or a rejected one; --label-column names their column")
        tagger.partial_fit(lesson)
        if storage.version(out) != version:
            raise InputError(f"{out}: another program has saved a model here meanwhile, so nothing was written")
        tagger.save(out)
    print(f"learned {counted(count, 'document')}, and saved the model in {out}", file=sys.stderr)
    if learned := tagger.predictor_.training.learned:
        warn(stale_calibration(learned))
