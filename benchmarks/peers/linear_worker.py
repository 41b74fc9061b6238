"""Train and run a linear peer on sublinear TF-IDF, with two threads. All times start from raw text."""

import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
import scipy.sparse as sp
from exchange import Job, peak_mb, write_result
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

THREADS, MAX_FEATURES, TOP_K, ROUNDS = 2, 300_000, 200, 5
WORD = re.compile(r"\w{2,}")
Scorer = Callable[[sp.csr_matrix], sp.csr_matrix]


def tfidf(bigrams: bool) -> TfidfVectorizer:
    ngrams, min_df = ((1, 2), 3) if bigrams else ((1, 1), 2)
    return TfidfVectorizer(
        ngram_range=ngrams, min_df=min_df, max_features=MAX_FEATURES, sublinear_tf=True, dtype=np.float32
    )


class PecosTfidf:
    """PECOS's C++ vectorizer on words and bigrams. It has no tokenizer, so it gets words between spaces."""

    def fit_transform(self, texts: list[str]) -> sp.csr_matrix:
        from pecos.utils.featurization.text.vectorizers import Tfidf

        terms = {"ngram_range": (1, 2), "min_df_cnt": 3, "max_feature": MAX_FEATURES}
        words = self._words(texts)
        self.model = Tfidf.train(words, terms | {"sublinear_tf": True, "add_one_idf": True, "threads": THREADS})
        return self.model.predict(words, threads=THREADS)

    def transform(self, texts: list[str]) -> sp.csr_matrix:
        return self.model.predict(self._words(texts), threads=THREADS)

    @staticmethod
    def _words(texts: list[str]) -> list[str]:
        return [" ".join(WORD.findall(text.lower())) for text in texts]


def fit_pecos(features: sp.csr_matrix, targets: sp.csr_matrix, folder: Path, top_k: int = TOP_K) -> Scorer:
    """XR-Linear over a tree of PIFA label embeddings. It is saved and loaded, which gives its fast predictor."""
    from pecos.xmc import Indexer, LabelEmbeddingFactory
    from pecos.xmc.xlinear.model import XLinearModel

    embeddings, saved = LabelEmbeddingFactory.create(targets, features, method="pifa"), str(folder / "xr-linear")
    XLinearModel.train(features, targets, C=Indexer.gen(embeddings), threads=THREADS).save(saved)
    return partial(
        XLinearModel.load(saved, is_predict_only=True).predict, beam_size=10, only_topk=top_k, threads=THREADS
    )


def fit_svm(features: sp.csr_matrix, targets: sp.csr_matrix, folder: Path) -> Scorer:
    """An SVM for each label, whose margins a sigmoid turns into scores. One product applies them all."""
    machines = OneVsRestClassifier(LinearSVC(C=0.5), n_jobs=THREADS).fit(features, targets).estimators_
    weights = np.zeros((features.shape[1], len(machines)), np.float32)
    offsets = np.full(len(machines), 3, np.float32)  # stays for a label that all documents have, which gets no SVM
    for column, machine in enumerate(machines):
        if isinstance(machine, LinearSVC):
            weights[:, column], offsets[column] = machine.coef_[0], machine.intercept_[0]
    return lambda queries: sp.csr_matrix(expit(3 * (queries @ weights + offsets)))


def fit_omikuji(features: sp.csr_matrix, targets: sp.csr_matrix, folder: Path) -> Scorer:
    """Omikuji with its default settings. It learns from a file in the Extreme Classification Repository's format."""
    import omikuji

    def pairs(row: sp.csr_matrix) -> list[tuple[int, float]]:
        return list(zip(row.indices.tolist(), row.data.tolist(), strict=True))

    path = folder / "omikuji.txt"
    with path.open("w") as file:
        file.write(f"{features.shape[0]} {features.shape[1]} {targets.shape[1]}\n")
        for row, labels in zip(features, targets.tolil().rows, strict=True):
            cells = [",".join(map(str, labels)), *(f"{term}:{weight:.5f}" for term, weight in pairs(row))]
            file.write(" ".join(cells) + "\n")
    model = omikuji.Model.train_on_data(str(path), n_threads=THREADS)

    def score(queries: sp.csr_matrix) -> sp.csr_matrix:
        answers = [model.predict(pairs(row), top_k=TOP_K) for row in queries]
        found, starts = np.concatenate(answers), np.cumsum([0, *map(len, answers)])
        return sp.csr_matrix((found[:, 1], found[:, 0].astype(int), starts), (len(answers), targets.shape[1]))

    return score


SYSTEMS = {
    "pecos": (tfidf(bigrams=True), fit_pecos),
    "pecos-words": (tfidf(bigrams=False), fit_pecos),
    "pecos-native": (PecosTfidf(), partial(fit_pecos, top_k=20)),
    "svm": (tfidf(bigrams=False), fit_svm),
    "omikuji": (tfidf(bigrams=False), fit_omikuji),
}


def main(folder: Path, system: str) -> None:
    job, (vectorizer, fit) = Job.read(folder), SYSTEMS[system]
    # Only labels that occur get a column. They go by id, since PECOS's seeded clustering depends on their order.
    trained = np.array(sorted({label for labels in job.labels for label in labels}, key=job.ids.__getitem__))
    start = perf_counter()
    targets = MultiLabelBinarizer(classes=trained, sparse_output=True).fit_transform(job.labels)
    targets = targets.astype(np.float32).sorted_indices()
    score = fit(vectorizer.fit_transform(job.texts).sorted_indices(), targets, folder)
    costs, scores = {"fit_s": perf_counter() - start}, {}
    for split, texts in job.queries.items():
        seconds = []
        for _ in range(ROUNDS if split == "test" else 1):
            start = perf_counter()
            found = score(vectorizer.transform(texts).sorted_indices())
            seconds.append(perf_counter() - start)
        if split == "test":
            costs["docs_per_s"] = len(texts) / float(np.median(seconds))
        scores[split] = sp.csr_matrix((found.data, trained[found.indices], found.indptr), (len(texts), len(job.ids)))
    write_result(folder, system, scores, costs | {"peak_mb": peak_mb()})


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
