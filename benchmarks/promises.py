"""Whether promises hold in plain use: on catalogues that lack few labels, on foreign records, and after changes."""

import argparse
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from corpora import Data, read
from measure import print_table

from hiergraph import Corpus, InputError, Tagger, Taxonomy, metrics, review
from hiergraph.corpus.container import label_lists
from hiergraph.scoring.cases import most_specific, pose
from hiergraph.scoring.query import COMPLETE
from hiergraph.scoring.reading import Reading

Rows = Iterator[dict[str, Any]]
SHARES = (0, 0.02, 0.1, 0.5, 1)
# Classes of the Basisklassifikation, by how their ids start: mathematics, physics and computing; the humanities.
SCIENCES = ("31", "33", "54")
HUMANITIES = ("0", "1", "2")


def trained(data: Data, folder: Path) -> Tagger:
    if args.models:
        return Tagger.load(args.models / f"{folder.name}-hybrid")
    return Tagger(data.taxonomy).fit(data.train, validation=data.validation)


def chosen_matrix(taxonomy: Taxonomy, answers: list[Any]) -> sp.csr_matrix:
    return taxonomy.encode([answer["labels"] for answer in answers], close=False)


def precision_cell(chosen: sp.csr_matrix, truth: sp.csr_matrix) -> str:
    return f"{chosen.multiply(truth).nnz / chosen.nnz:.2f} of {chosen.nnz:,}" if chosen.nnz else "none"


def found_with_hindsight(taxonomy: Taxonomy, answers: list[Any], truth: sp.csr_matrix, precision: float) -> int:
    """The most right labels that any one threshold on the scores gives at a precision."""
    right = label_lists(truth, taxonomy)
    pairs = [(-score, id in right[row]) for row, each in enumerate(answers) for id, score in each["scores"].items()]
    found = np.cumsum([is_right for _, is_right in sorted(pairs, key=lambda pair: pair[0])])
    return int(found[found >= precision * np.arange(1, len(found) + 1)].max(initial=0))


def completion(data: Data, folder: Path) -> Rows:
    """Take one label from a share of the test records that have several, and complete all of them."""
    tagger = trained(data, folder)
    taxonomy = data.taxonomy
    labels = data.test.matrices
    for reading in Reading:
        whole = label_lists(reading.truth(labels.assigned, most_specific(taxonomy, labels.closed)), taxonomy)
        for share in SHARES:
            random = np.random.default_rng(args.seed)
            known = [
                random.permutation(own)[1:].tolist() if len(own) > 1 and random.random() < share else own
                for own in whole
            ]
            truth = reading.truth(labels.assigned, labels.closed) > taxonomy.encode(
                known, close=not reading.is_assigned
            )
            plain = tagger.suggest(data.test.texts, known, assigned=reading.is_assigned)
            row = {
                "reading": reading.value,
                "lack a label": f"{share:.0%}",
                "changed by default": f"{np.mean([bool(each['labels']) for each in plain]):.1%}",
            }
            for asked in (0.7, 0.9):
                answers = tagger.suggest(data.test.texts, known, min_precision=asked, assigned=reading.is_assigned)
                chosen = chosen_matrix(taxonomy, answers)
                best = found_with_hindsight(taxonomy, plain, truth, asked)
                row[f"asked for {asked}"] = precision_cell(chosen, truth)
                row[f"of hindsight's at {asked}"] = f"{chosen.multiply(truth).nnz / best:.0%}" if best else ""
            yield row


def half(data: Data, folder: Path) -> Rows:
    """Complete half-labelled records as one file, and each as if it were alone."""
    tagger = trained(data, folder)
    cases = pose(COMPLETE, data.test)
    alone = tagger.predictor_.predict(cases.texts, cases.query).chosen_matrix()
    yield {
        "micro-F1 as a file": review.evaluate(tagger, data.test, task="half")["micro_f1"],
        "each alone": metrics.f1_scores(cases.truth, alone)["micro_f1"],
    }


def scope(data: Data, folder: Path) -> Rows:
    """Train on 3,000 records of the sciences, and count the texts that are out of scope under a promise."""

    def faculty(corpus: Corpus, starts: tuple[str, ...]) -> Corpus:
        return corpus.subset([all(id.startswith(starts) for id in labels) for labels in corpus.labels])

    sciences = faculty(data.train, SCIENCES)
    train = sciences.subset(np.random.default_rng(args.seed).permutation(len(sciences))[:3000])
    texts = {"sciences": faculty(data.test, SCIENCES).texts, "humanities": faculty(data.test, HUMANITIES).texts}
    texts |= {f"`{other.name}`": read(other).test.texts[:1000] for other in args.foreign}
    for preset in ("accurate", "fast"):
        tagger = Tagger(data.taxonomy, config={"preset": preset}).fit(
            train, validation=faculty(data.validation, SCIENCES)
        )
        caught = {
            name: ["reason" in each for each in tagger.suggest(own, min_precision=0.9)] for name, own in texts.items()
        }
        yield {"preset": preset, **{name: f"{np.mean(each):.0%}" for name, each in caught.items()}}


def delivered(tagger: Tagger, test: Corpus, assigned: bool, labels: np.ndarray | slice = slice(None)) -> str:
    """The precision of some labels or all, where 0.9 is asked for."""
    try:
        answers = tagger.suggest(test.texts, min_precision=0.9, assigned=assigned)
    except InputError:
        return "refused"
    truth = tagger.taxonomy.encode(test.labels, close=not assigned)
    return precision_cell(chosen_matrix(tagger.taxonomy, answers)[:, labels], truth[:, labels])


def lesson(data: Data, folder: Path) -> Rows:
    """Train without the records of one label of the second level, and learn 300 of them afterwards."""
    taxonomy = data.taxonomy
    support = data.train.matrices.closed.getnnz(0) * (taxonomy.levels == 2)
    topic = int(np.abs(support - len(data.train) / 12).argmin())

    def has_topic(corpus: Corpus) -> np.ndarray:
        return corpus.matrices.closed[:, topic].toarray().ravel()

    before = Tagger(taxonomy).fit(data.train.subset(~has_topic(data.train)))
    taught = data.train.subset(np.flatnonzero(has_topic(data.train))[:300])
    on_topic = data.test.subset(has_topic(data.test))
    for name, model in (("with its store", before), ("without", without_store(before))):
        after = copy(model).partial_fit(taught)
        for reading in Reading:
            yield {
                "model": name,
                "reading": reading.value,
                "all records": delivered(after, data.test, reading.is_assigned),
                "the topic's records": delivered(after, on_topic, reading.is_assigned),
                "its label": delivered(after, data.test, reading.is_assigned, np.array([topic])),
            }


def edition(data: Data, folder: Path) -> Rows:
    """Train without the deepest level, add it by `update`, and then learn 1,000 records that use it."""
    taxonomy = data.taxonomy
    depth = min(taxonomy.depth, 3) - 1
    former = Taxonomy(label for label in taxonomy if taxonomy.level(label.id) <= depth)
    closed = former.encode([[id for id in taxonomy.close(own) if id in former] for own in data.train.labels])
    old = replace(data.train, taxonomy=former, labels=label_lists(most_specific(former, closed), former))
    updated = review.update(Tagger(former).fit(old.subset(range(1000, len(old)))), taxonomy)[0]
    taught = copy(updated).partial_fit(data.train.subset(range(1000)))
    for name, model in (("updated", updated), ("and taught", taught)):
        yield {"model": name, **{each.value: delivered(model, data.test, each.is_assigned) for each in Reading}}


def without_store(tagger: Tagger) -> Tagger:
    alone = copy(tagger)
    alone.predictor_ = replace(tagger.predictor_, private=type(tagger.predictor_.private)())
    return alone


JOBS = {job.__name__: job for job in (completion, half, scope, lesson, edition)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("job", choices=JOBS)
parser.add_argument("corpora", nargs="+", type=Path)
parser.add_argument("--foreign", nargs="+", type=Path, default=[], help="other corpora, for `scope`")
parser.add_argument("--models", type=Path, help="the folder that compare.py --keep wrote")
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()
print_table({"corpus": f"`{each.name}`", **row} for each in args.corpora for row in JOBS[args.job](read(each), each))
