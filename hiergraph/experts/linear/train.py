"""Training the linear expert."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from hiergraph.experts.config import HybridConfig
from hiergraph.experts.expert import Lesson, SharedParts, TrainingData
from hiergraph.experts.inverted_index import WEIGHT_UNIT
from hiergraph.experts.linear.model import LinearExpert
from hiergraph.experts.linear.problem import LinearProblem
from hiergraph.text.names import all_spellings

# The length of the weights that a label starts with, from the words of its name.
_NAME_WEIGHT = 0.5
# A few documents move a weight little, so `learn` keeps weights down to this share of the usual least.
_LEARNED_PRUNE = 0.3


def fit(data: TrainingData) -> LinearExpert:
    """Solve every node's SVM."""
    config, tree, names, examples = data.shared.config, data.shared.tree, name_weights(data.shared), data.examples
    names.resize(tree.root, names.shape[1])
    mentions = data.features.mentions.to_matrix(2 * len(tree))
    documents = (data.features.terms, mentions, data.truth, examples.limits)
    return LinearProblem(*documents, tree, names, least_weight(config), examples.rejected > examples.labels).solve(
        config.cost
    )


def learn(expert: LinearExpert, lesson: Lesson) -> LinearExpert:
    """Solve the SVMs that the documents bear on again, from their present weights."""
    problem, mentions = lesson_problem(expert, lesson), lesson.features.mentions.to_matrix(2 * len(lesson.shared.tree))
    mentions.resize(*problem.mentions.shape)
    return replace(problem, mentions=mentions).learn(lesson.shared.config.cost)


def lesson_problem(expert: LinearExpert, lesson: Lesson) -> LinearProblem:
    """The problem of moving an expert's weights, over the lesson's terms."""
    offsets, old_terms, weights = expert.weights
    terms = sp.vstack([lesson.features.terms, lesson.replayed_terms], "csr")
    start = sp.csr_matrix(
        (weights * np.float32(WEIGHT_UNIT), lesson.term_ids[old_terms], offsets), (len(offsets) - 1, terms.shape[1])
    )
    return LinearProblem.of_lesson(
        lesson, terms, start, expert.gains, _LEARNED_PRUNE * least_weight(lesson.shared.config)
    )


def least_weight(config: HybridConfig) -> float:
    """The smallest weight that is kept. Subwords repeat what words say, so with them more can go at no loss."""
    return config.prune * (1.6 if config.subwords else 1)


def name_weights(shared: SharedParts, columns: np.ndarray | None = None) -> sp.csr_matrix:
    """The weights that each label, or each of some, starts from: the terms of its preferred names."""
    labels = shared.taxonomy if columns is None else (shared.taxonomy[shared.taxonomy.ids[each]] for each in columns)
    preferred = ([name for name, is_preferred in all_spellings(label).items() if is_preferred] for label in labels)
    terms = shared.featurizer.transform_corpus([" ; ".join(names) for names in preferred]).terms
    return terms * np.float32(_NAME_WEIGHT * shared.config.names)
