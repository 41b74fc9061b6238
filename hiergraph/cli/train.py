"""`hiergraph train`."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hiergraph.cli.options import DatasetName, Device, ReadOptions, reads_files
from hiergraph.errors import InputError

if TYPE_CHECKING:
    from hiergraph.taxonomy import Taxonomy


@reads_files
def train(
    files: ReadOptions,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write the model to.")],
    corpus: Annotated[Path | None, Argument(metavar="TRAIN", help="The labelled documents.")] = None,
    taxonomy: Annotated[Path | None, Option(metavar="FILE", help="Needed unless the labels are paths.")] = None,
    val: Annotated[Path | None, Option(metavar="FILE", help="Validation documents; else some are held out.")] = None,
    unlabelled: Annotated[Path | None, Option(metavar="FILE", help="Further texts, whose labels are not read.")] = None,
    dataset: DatasetName = None,
    model: Annotated[str, Option(metavar="NAME", help="hybrid, hvhmc or hector.")] = "hybrid",
    encoder: Annotated[str | None, Option(metavar="NAME", help="A pretrained encoder, or its folder.")] = None,
    epochs: Annotated[int | None, Option(metavar="N", help="The most passes over the documents.")] = None,
    seed: Annotated[int, Option(metavar="N", help="Fixes the result.")] = 0,
    device: Device = "auto",
    settings: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting of the model.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with a training that was stopped.")] = False,
) -> None:
    """Train a model on labelled documents, or from a taxonomy alone."""
    if (corpus and dataset) or not (corpus or dataset or taxonomy):
        raise InputError("name either a file or a --dataset, or a --taxonomy alone")
    if dataset and (taxonomy or val):
        raise InputError("a --dataset brings its own taxonomy and validation documents")
    from hiergraph import storage
    from hiergraph.corpus import Corpus
    from hiergraph.corpus.reading import read_corpora
    from hiergraph.io.files import resolved
    from hiergraph.models.registry import resolve_config

    config = _parse(settings or [])
    config |= {key: value for key, value in (("encoder", encoder), ("epochs", epochs)) if value is not None}
    resolve_config(model, config)
    storage.check_target(out)
    if dataset:
        from hiergraph import datasets

        data = datasets.load(dataset)
        corpora = [data.train, data.validation]
    else:
        labels = _read_taxonomy(taxonomy, files.language) if taxonomy else None
        sources = [each for each in (corpus, val) if each]
        corpora = read_corpora(sources, labels, files.columns(None), files.skip_unknown, True)
        corpora = [Corpus(labels), *corpora] if labels and not corpus else corpora
    texts = None
    if unlabelled:
        texts = read_corpora([unlabelled], corpora[0].taxonomy, files.columns(None), False, False)[0].texts
    # Only now, so that a mistake in a file is reported without the wait for torch.
    from hiergraph import Tagger
    from hiergraph.nn import processes
    from hiergraph.training.checkpoint import discard

    tagger = Tagger(
        corpora[0].taxonomy,
        model=model,
        config=config,
        text_column=files.text_column,
        device=device,
        seed=seed,
        verbose=True,
    )
    checkpoint = Path(f"{resolved(out)}.checkpoint")
    with processes.joined():
        if processes.count() > 1 and "-" in map(str, (corpus, val, taxonomy, unlabelled)):
            raise InputError("several processes cannot share standard input; name a file")
        try:
            validation = corpora[1] if val or dataset else None
            tagger.fit(corpora[0], validation=validation, checkpoint=checkpoint, resume=resume, unlabelled=texts)
        except KeyboardInterrupt:
            print("stopped; the same command with --resume goes on", file=sys.stderr)
            raise
        if processes.rank() == 0:
            tagger.save(out)
            discard(checkpoint)
            print(f"saved the model in {out}", file=sys.stderr)


def _read_taxonomy(path: Path, language: str | None) -> "Taxonomy":
    """Read a taxonomy beside documents, which the flags for reading belong to."""
    from hiergraph import Taxonomy

    try:
        return Taxonomy.read(path, language=language)
    except InputError as error:
        if not re.search("--(encoding|hierarchy|[a-z]+-column)", str(error)):
            raise
        advice = "give that flag to `hiergraph taxonomy FILE --out labels.csv`, and train with labels.csv"
        raise InputError(f"{error}\n{advice}") from None


def _parse(settings: list[str]) -> dict[str, object]:
    parsed: dict[str, object] = {}
    for setting in settings:
        key, sign, value = setting.partition("=")
        if not sign:
            raise InputError(f"--set {setting}: expected KEY=VALUE")
        parsed[key.strip().lower().replace("-", "_")] = value.strip()
    return parsed
