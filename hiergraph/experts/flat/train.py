"""Training the flat expert."""

import numpy as np
import scipy.sparse as sp
import torch

from hiergraph.experts.expert import TrainingData
from hiergraph.experts.flat.model import FlatExpert, flat_taxonomy
from hiergraph.experts.label_tree import LabelTree
from hiergraph.experts.linear.train import LinearProblem, least_weight, name_weights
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
    start, no_mentions = name_weights(shared)[columns], sp.csr_matrix((len(examples), 2 * len(tree)), dtype=np.float32)
    start.resize(tree.root, start.shape[1])
    terms, truth = data.features.terms, tree.nodes_of(labels)
    problem = LinearProblem(terms, no_mentions, truth, examples.limits, tree, start, least_weight(shared.config))
    return FlatExpert(columns, tree, problem.solve(shared.config.cost))
