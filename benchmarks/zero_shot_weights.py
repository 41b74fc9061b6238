"""Fit the zero-shot expert's weights by one softmax regression over the validation splits of some corpora.

The centroids of the latent space come from scores under the shipped weights, so their row is a factor for the shipped
weight. The weights of an encoder's vectors are not fitted.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from corpora import Data, read
from measure import print_table
from scipy.optimize import minimize
from scipy.special import log_softmax

from hiergraph.experts.names.model import NamesExpert
from hiergraph.experts.zero_shot.build import from_texts
from hiergraph.experts.zero_shot.scorer import Similarity, ZeroShotScorer
from hiergraph.models import HybridConfig
from hiergraph.taxonomy import Taxonomy

# A slight L2 penalty, which keeps a weight at 0 where no corpus has its feature.
PENALTY = 1e-4


class Split(NamedTuple):
    """A corpus's validation documents. Every array is `[documents, labels]`."""

    features: dict[str, np.ndarray]
    shipped_logits: np.ndarray
    targets: np.ndarray  # each row shares 1 among the labels that were written


def text_features(scorer: ZeroShotScorer, texts: list[str]) -> dict[str, np.ndarray]:
    """The features that depend on a text. Each is the scorer's logit with its weight at 1 and all others at 0."""
    weights = ("similarity_weights", "match_weights", "biases", "centroids")
    silent = scorer.changed({name: np.zeros_like(scorer.arrays[name]) for name in weights})
    alone = {"latent centroid (factor)": {"centroids": scorer.centroids}}
    for kind, unit in zip(Similarity, np.eye(len(Similarity), dtype=np.float32), strict=True):
        alone[f"similarity: {kind.name.lower()}"] = {"similarity_weights": unit}
    for column in np.flatnonzero(scorer.match_weights):
        unit = np.eye(len(scorer.match_weights), dtype=np.float32)[column]
        alone[f"match: {NamesExpert.feature_names[column]}"] = {"match_weights": unit}
    return {name: silent.changed(arrays).logits(texts) for name, arrays in alone.items()}


def label_features(taxonomy: Taxonomy, name_similarities: sp.csr_matrix) -> dict[str, np.ndarray]:
    """The features behind a label's bias. `name_similarities` is `[unlabelled texts, labels]`."""
    children = taxonomy.children.getnnz(1)
    is_bare = np.array([not each.related and all(name.kind == "preferred" for name in each.names) for each in taxonomy])
    return {
        "bias: leaf": children == 0,
        "bias: log of children": np.log1p(children),
        "bias: bare heading": is_bare * (is_bare.mean() < 0.5),
        "bias: mean similarity to texts": np.asarray(name_similarities.mean(0)).ravel(),
    }


def describe(data: Data, documents: int, unlabelled: int) -> Split:
    """Build a scorer from training texts without their labels, and take its features on validation documents."""
    random = np.random.default_rng(0)
    texts = [data.train.texts[row] for row in random.permutation(len(data.train))[:unlabelled]]
    scorer = from_texts(data.taxonomy, texts, HybridConfig().max_tokens, None)
    labelled = [row for row, labels in enumerate(data.validation.labels) if labels]
    validation = data.validation.subset(random.permutation(labelled)[:documents])
    truth = data.taxonomy.encode(validation.labels, close=False).toarray()
    features = text_features(scorer, validation.texts)
    name_similarities = (scorer.terms.matrix(texts) @ scorer.name_terms).sqrt()
    for name, values in label_features(data.taxonomy, name_similarities).items():
        features[name] = np.broadcast_to(values.astype(np.float32), truth.shape)
    return Split(features, scorer.logits(validation.texts), truth / truth.sum(1, keepdims=True))


def logits(split: Split, weights: np.ndarray) -> np.ndarray:
    return sum(weight * values for weight, values in zip(weights, split.features.values(), strict=True))


def cross_entropy(split: Split, logits: np.ndarray) -> float:
    return float(-(split.targets * log_softmax(logits, axis=1)).sum(1).mean())


def fit(splits: list[Split]) -> np.ndarray:
    """The weights with the least cross entropy, where each corpus counts the same."""

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss = PENALTY * weights @ weights
        gradient = 2 * PENALTY * weights
        for split in splits:
            scores = logits(split, weights)
            errors = (np.exp(log_softmax(scores, axis=1)) - split.targets) / len(scores)
            loss += cross_entropy(split, scores) / len(splits)
            gradient += np.array([(errors * values).sum() for values in split.features.values()]) / len(splits)
        return loss, gradient

    return minimize(loss_and_gradient, np.zeros(len(splits[0].features)), jac=True, method="L-BFGS-B").x


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--leave-out", metavar="NAME", help="a corpus folder's name: it is measured, but not fitted on")
    parser.add_argument("--documents", type=int, default=500, help="the most validation documents of a corpus")
    parser.add_argument("--unlabelled", type=int, default=5000, help="the most training texts, without their labels")
    parser.add_argument("--language", default="en", help="of the names in vocabulary.ttl.gz")
    args = parser.parse_args()
    names = {folder.name for folder in args.corpora}
    if args.leave_out and (args.leave_out not in names or len(names) < 2):
        parser.error("--leave-out must name one of at least two corpora")
    splits = {}
    for folder in args.corpora:
        data = read(folder, args.language)
        if data.validation is None:
            parser.error(f"{folder} has no validation split")
        splits[folder.name] = describe(data, args.documents, args.unlabelled)
    fitted_on = [split for name, split in splits.items() if name != args.leave_out]
    weights = fit(fitted_on)
    print_table({"feature": name, "weight": each} for name, each in zip(fitted_on[0].features, weights, strict=True))
    print()
    print_table(
        {
            "corpus": f"`{name}`, left out" if name == args.leave_out else f"`{name}`",
            "cross entropy, shipped": cross_entropy(split, split.shipped_logits),
            "fitted": cross_entropy(split, logits(split, weights)),
        }
        for name, split in splits.items()
    )


if __name__ == "__main__":
    main()
