"""How well `audit`, `--min-precision` and `update` do their jobs."""

import argparse
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from corpora import Data, read
from measure import median_seconds, print_table

from hiergraph import Corpus, InputError, Tagger, Taxonomy, metrics, review


def audit(data: Data, tagger: Tagger) -> dict[str, Any]:
    """Swap one label for a random one in 5% of the training documents."""
    corpus, swaps = replace(data.train, labels=[list(each) for each in data.train.labels]), set()
    for row in random.permutation(len(corpus))[: len(corpus) // 20]:
        own, wrong = data.taxonomy.close(corpus.labels[row]), str(random.choice(data.taxonomy.ids))
        while wrong in own:
            wrong = str(random.choice(data.taxonomy.ids))
        corpus.labels[row][random.integers(len(corpus.labels[row]))] = wrong
        swaps.add((corpus.ids[row], wrong))
    return found_swaps(tagger, corpus, swaps)


def near_misses(data: Data, tagger: Tagger) -> dict[str, Any]:
    """Swap one label for a sibling in 5% of the training documents. `audit` is not trained on such errors."""
    taxonomy = data.taxonomy
    corpus = replace(data.train, labels=[list(each) for each in data.train.labels])
    swaps: set[tuple[Any, str]] = set()
    for row in random.permutation(len(corpus)):
        place = random.integers(len(corpus.labels[row]))
        parents = set(taxonomy[corpus.labels[row][place]].parents)
        own = taxonomy.close(corpus.labels[row])
        if siblings := [label.id for label in taxonomy if parents & set(label.parents) and label.id not in own]:
            corpus.labels[row][place] = str(random.choice(siblings))
            swaps.add((corpus.ids[row], corpus.labels[row][place]))
        if len(swaps) == len(corpus) // 20:
            break
    return found_swaps(tagger, corpus, swaps)


def found_swaps(tagger: Tagger, corpus: Corpus, swaps: set[tuple[Any, str]]) -> dict[str, Any]:
    """How many of the wrong labels, each with its document's id, `audit` puts first."""
    doubtful = [(each["id"], each["label"]) for each in review.audit(tagger, corpus) if each["kind"] == "doubtful"]
    found = len(swaps.intersection(doubtful[: len(swaps)]))
    return {"swaps": len(swaps), "doubtful rows": len(doubtful), "swaps among as many first rows": found / len(swaps)}


def precision(data: Data, tagger: Tagger) -> dict[str, Any]:
    """Ask for a precision of 0.9 closed, and of 0.7 as assigned."""
    cells: dict[str, Any] = {}
    for reading, assigned, asked in (("closed", False, 0.9), ("assigned", True, 0.7)):
        figures: list[Any] = ["refused", "", ""]
        with suppress(InputError):
            answers = tagger.suggest(data.test.texts, min_precision=asked, assigned=assigned)
            chosen = data.taxonomy.encode([answer["labels"] for answer in answers], close=False)
            found = metrics.f1_scores(data.taxonomy.encode(data.test.labels, close=not assigned), chosen)
            promised = review.precision_promise(tagger, asked, assigned=assigned).recall
            figures = [found["micro_precision"], found["micro_recall"], promised]
        cells |= dict(zip((f"{reading} {each}" for each in ("precision", "recall", "promised")), figures, strict=True))
    return cells


def update(data: Data, whole: Tagger) -> dict[str, Any]:
    """Hide a tenth of the leaves in training, where their documents stop at the parent, and add them afterwards."""
    taxonomy = data.taxonomy
    leaves = np.flatnonzero((taxonomy.children.getnnz(1) == 0) & (taxonomy.levels > 1))
    hidden = {taxonomy.ids[column] for column in random.choice(leaves, len(leaves) // 10, replace=False)}
    smaller, others = (
        Taxonomy(label for label in taxonomy if label.id not in hidden),
        [id not in hidden for id in taxonomy.ids],
    )

    def without(corpus: Corpus) -> Corpus:
        return replace(
            corpus, labels=[[id for id in taxonomy.close(each) if id not in hidden] for each in corpus.labels]
        )

    def f1_of_others(tagger: Tagger) -> float:
        truth, chosen = taxonomy.encode(data.test.labels), taxonomy.encode(tagger.predict(data.test))
        return metrics.f1_scores(truth[:, others], chosen[:, others])["micro_f1"]

    before = Tagger(smaller).fit(without(data.train), validation=without(data.validation))
    after, firsts = review.update(before, taxonomy)[0], []
    for labels, answer in zip(data.test.labels, after.suggest(data.test.texts, top_k=len(taxonomy)), strict=True):
        for id in hidden.intersection(labels):
            family = [label.id for label in taxonomy if label.parents == taxonomy[id].parents]
            firsts.append((max(family, key=answer["scores"].__getitem__) == id, 1 / len(family)))
    texts = data.test.texts * 10
    seconds = median_seconds({"before": lambda: before.predict(texts), "after": lambda: after.predict(texts)})
    first, chance = np.mean(firsts, 0).tolist()
    others_f1 = dict(
        zip(
            ("others before", "others after", "others, none hidden"),
            map(f1_of_others, (before, after, whole)),
            strict=True,
        )
    )
    return {
        "hidden": len(hidden),
        "cases": len(firsts),
        "first among siblings": first,
        "by chance": chance,
        **others_f1,
        "time to tag, over before": seconds["after"] / seconds["before"],
    }


def row(folder: Path) -> dict[str, Any]:
    data = read(folder, args.language)
    if args.models:
        tagger = Tagger.load(args.models / f"{folder.name}-hybrid")
    else:
        tagger = Tagger(data.taxonomy).fit(data.train, validation=data.validation)
    return {"corpus": f"`{folder.name}`", **JOBS[args.job](data, tagger)}


JOBS = {job.__name__: job for job in (audit, near_misses, precision, update)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("job", choices=JOBS)
parser.add_argument("corpora", nargs="+", type=Path)
parser.add_argument("--models", type=Path, help="the folder that compare.py --keep wrote")
parser.add_argument("--language", default="en", help="of the names in vocabulary.ttl.gz")
args = parser.parse_args()
random = np.random.default_rng(0)
print_table(map(row, args.corpora))
