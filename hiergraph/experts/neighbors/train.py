"""The neighbors expert has no weights. It is derived from the model's table of records."""

from hiergraph.experts.expert import Lesson, TrainingData
from hiergraph.experts.neighbors.model import NeighborsExpert


def fit(data: TrainingData) -> NeighborsExpert:
    """An expert that is yet to be given its records."""
    return NeighborsExpert(data.shared)


def learn(expert: NeighborsExpert, lesson: Lesson) -> NeighborsExpert:
    """An expert that knows the lesson's words, and is yet to be given its records."""
    return NeighborsExpert(lesson.shared)
