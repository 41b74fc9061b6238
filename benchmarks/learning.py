"""From no labelled document to many: the learning curves, `learn` in steps and as a correction, and `review.pick`."""

import argparse
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from corpora import TOP_K, Data, read, score_assigned
from measure import print_table, timed
from peer_runs import interpreter, peer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from hiergraph import Corpus, Tagger, review

Rows = Iterator[dict[str, Any]]


def draw(data: Data, seed: int, size: int | None) -> Corpus:
    return data.train.subset(np.random.default_rng(seed).permutation(len(data.train))[:size])


def trained(data: Data, train: Corpus, unlabelled: list[str]) -> Tagger:
    return Tagger(data.taxonomy, config={"encoder": args.encoder}).fit(train, unlabelled=unlabelled)


def figures(data: Data, tagger: Tagger) -> np.ndarray:
    """nDCG@5 as assigned, and closed micro-F1."""
    rankings = [answer["scores"] for answer in tagger.suggest(data.test.texts, top_k=TOP_K, assigned=True)]
    return np.array([score_assigned(data, rankings)["ndcg@5"], tagger.score(data.test)])


def svm_f1(data: Data, train: Corpus) -> float:
    """The closed micro-F1 of a linear SVM whose cost and threshold are tuned on the validation split."""
    tfidf, labels = TfidfVectorizer(sublinear_tf=True), data.taxonomy.encode(train.labels).toarray()
    features, tried, seen = tfidf.fit_transform(train.texts), [], np.flatnonzero(labels.any(0))
    splits = [(tfidf.transform(each.texts), data.taxonomy.encode(each.labels)) for each in (data.validation, data.test)]
    for cost in (0.3, 1, 3, 10):
        weights, biases = np.zeros((features.shape[1], len(seen)), np.float32), np.full(len(seen), 2.0)
        for at in np.flatnonzero(~labels.all(0)[seen]):
            svm = LinearSVC(C=cost).fit(features, labels[:, seen[at]])
            weights[:, at], biases[at] = svm.coef_[0], svm.intercept_[0]
        margins = [(each @ weights + biases, truth[:, seen].toarray(), truth.nnz) for each, truth in splits]
        for cut in np.linspace(-1, 0.2, 13):
            tried.append(
                [2 * (truth & (each > cut)).sum() / ((each > cut).sum() + all) for each, truth, all in margins]
            )
    return max(tried)[1]


def annif_ndcg(data: Data, train: Corpus) -> float:
    """The nDCG@5 of Annif's best back end. MLLM refuses documents in which no name matches, and Omikuji runs first."""
    found = []
    with suppress(SystemExit):
        for _, each in peer(replace(data, train=train), "annif", interpreter("annif"), args.language, assigned=True):
            found.append(each["assigned"]["ndcg@5"])
    return max(found)


def curve(data: Data) -> Rows:
    """Train on draws of each size, with further training texts as the unlabelled ones."""
    unlabelled = draw(data, 0, args.unlabelled).texts
    for size in args.sizes:
        draws = [draw(data, seed, size) for seed in range(args.draws if size else 1)]
        runs = [timed(lambda train=train: trained(data, train, unlabelled)) for train in draws]
        ndcg, f1 = np.mean([figures(data, tagger) for tagger, _ in runs], 0).tolist()
        peers = (("Annif nDCG@5", annif_ndcg), ("SVM micro-F1", svm_f1)) if args.peers else ()
        theirs = {name: float(np.mean([run(data, each) for each in draws])) if size else "" for name, run in peers}
        yield {"documents": size, "nDCG@5": ndcg, "micro-F1": f1, **theirs, "s": f"{runs[-1][1]:.0f}"}


def steps(data: Data) -> Rows:
    """Train on half of the documents and learn the rest in ten steps, beside one training on all."""
    order, tagger = draw(data, 0, None), Tagger(data.taxonomy)
    whole, seconds = timed(lambda: Tagger(data.taxonomy).fit(order))
    found = {"whole": figures(data, whole), "half": figures(data, tagger.fit(order.subset(range(len(order) // 2))))}
    for rows in np.array_split(np.arange(len(order) // 2, len(order)), 10):
        tagger.partial_fit(order.subset(rows))
    found["half and ten steps"] = figures(data, tagger)
    learning = timed(lambda: whole.partial_fit(data.validation.subset(range(100))))[1]
    yield {**cells_of(found), "training, s": f"{seconds:.0f}", "learning 100 more, s": f"{learning:.1f}"}


def mend(data: Data) -> Rows:
    """Train with other records' labels on 400, then learn their own under their ids, with a word of each text gone."""
    for seed in range(args.draws):
        rows, donors = np.random.default_rng(seed).permutation(len(data.train))[:800].reshape(2, -1)
        labels = list(data.train.labels)
        for row, donor in zip(rows, donors, strict=True):
            labels[row] = data.train.labels[donor]
        lesson = data.train.subset(rows)
        lesson.texts = [" ".join(text.split()[:-1]) + " (revised)" for text in lesson.texts]
        clean = Tagger(data.taxonomy, seed=seed).fit(data.train)
        tagger = Tagger(data.taxonomy, seed=seed).fit(replace(data.train, labels=labels))
        found = {"clean": figures(data, clean), "wrong": figures(data, tagger)}
        _, seconds = timed(partial(tagger.partial_fit, lesson))
        found["mended"] = figures(data, tagger)
        yield {"seed": seed, **cells_of(found), "learning, s": f"{seconds:.0f}"}


def one_more(data: Data) -> Rows:
    """Train on one document less than each size, and learn one more."""
    for size in args.sizes:
        found: dict[str, list[np.ndarray]] = {"before": [], "after": []}
        for seed in range(args.draws):
            train = draw(data, seed, size)
            tagger = Tagger(data.taxonomy).fit(train.subset(range(size - 1)))
            found["before"].append(figures(data, tagger))
            _, seconds = timed(partial(tagger.partial_fit, train.subset([size - 1])))
            found["after"].append(figures(data, tagger))
        means = {name: np.mean(each, 0) for name, each in found.items()}
        yield {"documents": size, **cells_of(means), "learning, s": f"{seconds:.0f}"}


def cells_of(found: dict[str, np.ndarray]) -> dict[str, str]:
    return {name: " / ".join(f"{value:.3f}" for value in each) for name, each in found.items()}


def pick(data: Data) -> Rows:
    """Label 200 documents of a pool: those that a model with no examples picks, or random ones."""
    pool = draw(data, 0, args.unlabelled)
    picked = review.pick(trained(data, pool.subset([]), pool.texts), pool.texts, 200)
    drawn = [np.random.default_rng(seed).permutation(len(pool))[:200] for seed in range(args.draws)]
    ours, *others = (figures(data, trained(data, pool.subset(rows), pool.texts))[0] for rows in (picked, *drawn))
    yield {"picked": float(ours), "random": float(np.mean(others))}


def plot(rows: list[dict[str, Any]], path: Path) -> None:
    import matplotlib.pyplot as plt

    corpora = list(dict.fromkeys(row["corpus"] for row in rows))
    figure, axes = plt.subplots(2, len(corpora), figsize=(2.4 * len(corpora), 4.6), sharex=True, squeeze=False)
    panels = (("nDCG@5", "Annif nDCG@5", "nDCG@5 as assigned"), ("micro-F1", "SVM micro-F1", "closed micro-F1"))
    for line, (ours, theirs, title) in zip(axes, panels, strict=True):
        for axis, corpus in zip(line, corpora, strict=True):
            own = [row for row in rows if row["corpus"] == corpus]
            for name, key in (("hiergraph", ours), (theirs.split()[0], theirs)):
                values = [float(row.get(key) or "nan") for row in own]
                axis.plot([str(row["documents"]) for row in own], values, marker="o", label=name)
            axis.set(ylim=(0, 1), title=corpus.strip("`") if ours == "nDCG@5" else "")
        line[0].set_ylabel(title)
        line[-1].legend(loc="upper left", frameon=False)
    figure.supxlabel("labelled documents", fontsize="medium")
    figure.tight_layout()
    figure.savefig(path, dpi=90)


def all_rows() -> Rows:
    for folder in args.corpora:
        data = read(folder, args.language)
        kept = range(len(data.test))[: args.test_documents]
        data = replace(data, test=data.test.subset(kept), unseen=data.unseen[: len(kept)])
        for row in JOBS[args.job](data):
            printed.append({"corpus": f"`{folder.name}`", **row})
            yield printed[-1]


JOBS = {job.__name__: job for job in (curve, steps, mend, one_more, pick)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("job", choices=JOBS)
parser.add_argument("corpora", nargs="+", type=Path)
parser.add_argument("--sizes", nargs="+", type=int, default=[0, 20, 50, 200, 1000])
parser.add_argument("--draws", type=int, default=3)
parser.add_argument("--unlabelled", type=int, default=5000, help="the number of training texts given without labels")
parser.add_argument("--test-documents", type=int, help="measure on the first so many only")
parser.add_argument("--peers", action="store_true", help="run Annif and an SVM beside the curve")
parser.add_argument("--encoder")
parser.add_argument("--plot", type=Path, help="draw the curves into this file")
parser.add_argument("--language", default="en", help="of the texts, and of the names in vocabulary.ttl.gz")

if __name__ == "__main__":
    args, printed = parser.parse_args(), list[dict[str, Any]]()
    print_table(all_rows())
    if args.plot:
        plot(printed, args.plot)
