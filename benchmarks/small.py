"""The default model beside a linear SVM on a few documents, averaged over several draws.

The SVM's C and threshold are tuned on the whole validation split. hiergraph sees only the draw.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from measure import print_table, timed
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from hiergraph import Corpus, Tagger, datasets, metrics


def svm_f1(data: datasets.Dataset, train: Corpus) -> float:
    tfidf, labels = TfidfVectorizer(sublinear_tf=True), data.taxonomy.encode(train.labels).toarray()
    features, tried = tfidf.fit_transform(train.texts), []
    splits = [(tfidf.transform(each.texts), data.taxonomy.encode(each.labels)) for each in (data.validation, data.test)]
    for cost in (0.3, 1, 3, 10):
        weights, biases = np.zeros((features.shape[1], labels.shape[1]), np.float32), 4.0 * labels.all(0) - 2
        for column in np.flatnonzero(labels.any(0) & ~labels.all(0)):
            svm = LinearSVC(C=cost).fit(features, labels[:, column])
            weights[:, column], biases[column] = svm.coef_[0], svm.intercept_[0]
        margins = [(each @ weights + biases, truth) for each, truth in splits]
        for threshold in np.linspace(-1, 0.2, 13):
            tried.append([metrics.f1_scores(truth, each > threshold)["micro_f1"] for each, truth in margins])
    return max(tried)[1]


def row(folder: Path, data: datasets.Dataset, size: int) -> dict[str, Any]:
    figures = []
    for seed in range(args.draws):
        train = data.train.subset(np.random.default_rng(seed).permutation(len(data.train))[:size])
        tagger, seconds = timed(lambda train=train: Tagger(data.taxonomy).fit(train))
        figures.append((tagger.score(data.test), svm_f1(data, train), seconds))
    ours, theirs, _ = np.mean(figures, 0).tolist()
    seconds = f"{np.median(figures, 0)[2]:.1f}"
    return {"corpus": f"`{folder.name}`", "documents": size, "hybrid": ours, "SVM": theirs, "training, s": seconds}


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpora", nargs="+", type=Path)
parser.add_argument("--sizes", nargs="+", type=int, default=[20, 200])
parser.add_argument("--draws", type=int, default=3)
args = parser.parse_args()
print_table(
    row(each, data, size) for each in args.corpora for data in [datasets.read_folder(each)] for size in args.sizes
)
