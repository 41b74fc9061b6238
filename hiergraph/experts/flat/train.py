"""Training the flat expert."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
import torch

from hiergraph.arrays import Rows
from hiergraph.experts.expert import Lesson, TrainingData
from hiergraph.experts.flat.model import FlatExpert, flat_taxonomy
from hiergraph.experts.label_tree import LabelTree
from hiergraph.experts.linear.problem import LinearProblem
from hiergraph.experts.linear.train import least_weight, lesson_problem, name_weights
from hiergraph.experts.neural.model import embedded_words
from hiergraph.nn import processes
from hiergraph.nn.graph_embedding import label_centroids


def fit(data: TrainingData) -> FlatExpert:
    """Cluster the assigned labels, and solve an SVM for each node."""
    shared, examples = data.shared, data.examples
    columns = np.flatnonzero(examples.assigned.getnnz(0)).astype(np.int32)
    labels = examples.assigned[:, columns]
    centroids = label_centroids(torch.from_numpy(data.word_vectors), embedded_words(shared, data.features), labels)
    tree = LabelTree.cluster(flat_taxonomy(len(columns)), processes.from_first(centroids.numpy()))
    tree.levels[: len(columns)] = shared.taxonomy.levels[columns]  # so that incomplete documents count as they should
    start, no_mentions = name_weights(shared, columns), sp.csr_matrix((len(examples), 2 * len(tree)), dtype=np.float32)
    start.resize(tree.root, start.shape[1])
    terms, truth = data.features.terms, tree.nodes_of(labels)
    rest = (least_weight(shared.config), examples.rejected[:, columns])
    problem = LinearProblem(terms, no_mentions, truth, examples.limits, tree, start, *rest)
    return FlatExpert(columns, tree, problem.solve(shared.config.cost))


def learn(expert: FlatExpert, lesson: Lesson) -> FlatExpert:
    """Give each label that is assigned for the first time a place in the tree, and move the weights."""
    examples, old = lesson.examples, len(expert.columns)
    added = np.setdiff1d(examples.assigned.indices, expert.columns).astype(np.int32)
    columns, problem = np.append(expert.columns, added), lesson_problem(expert.linear, lesson)
    tree, start, gains = _grown_tree(expert, lesson, added), problem.start, expert.linear.gains
    tree.levels[: len(columns)] = lesson.shared.taxonomy.levels[columns]
    if len(added):
        start = sp.vstack([start[:old], name_weights(lesson.shared, added), start[old:]], "csr")
        gains = np.vstack([gains[:old], np.tile(np.median(gains[:old], 0), (len(added), 1)), gains[old:]])
    problem = replace(
        problem,
        mentions=sp.csr_matrix((len(problem.limits), 2 * len(tree)), dtype=np.float32),
        truth=tree.nodes_of(sp.vstack([examples.assigned, lesson.replayed_labels], "csr")[:, columns]),
        tree=tree,
        start=start,
        rejected=examples.rejected[:, columns],
        gains=gains,
    )
    return FlatExpert(columns, tree, problem.learn(lesson.shared.config.cost))


def _grown_tree(expert: FlatExpert, lesson: Lesson, added: np.ndarray) -> LabelTree:
    """A new label joins the cluster of the label that its documents score highest."""
    old, tree = len(expert.columns), expert.tree
    offsets, terms, weights = expert.linear.weights
    shape = (tree.root, lesson.features.terms.shape[1])
    of_labels = sp.csr_matrix((weights.astype(np.float32), lesson.term_ids[terms], offsets), shape)[:old]
    products = lesson.examples.assigned[:, added].T.astype(np.float32) @ lesson.features.terms @ of_labels.T
    nearest = np.asarray(products.argmax(1)).ravel() if len(added) else added
    parents = tree.primary_parent[:-1] + len(added)  # every parent is a hidden node or the root, and those move back
    parents = np.concatenate([parents[:old], parents[nearest], parents[old:]]).astype(np.int32)
    return LabelTree(
        flat_taxonomy(old + len(added)), Rows(np.append(np.arange(len(parents) + 1), len(parents)), parents)
    )
