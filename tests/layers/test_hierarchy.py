import torch

from hiergraph.layers.hierarchy import Hierarchy

# 0 and 1 are at the top, 2 is under both, and 3 is under 2.
DAG = Hierarchy(torch.tensor([[2, 0, 1], [3, 2, 2]]), torch.tensor([1, 1, 2, 3]))


def passed(method, scores, **options):
    return method(torch.tensor(scores).float().unsqueeze(1), **options).flatten().tolist()


def test_every_pass_by_hand():
    assert passed(DAG.lowest_parent, [-1, -4, -2, -7]) == [0, 0, -4, -2]
    assert passed(DAG.cap, [-1, -4, -2, -3]) == [-1, -4, -4, -4]
    assert passed(DAG.lift, [-1, -4, -5, -3]) == [-1, -3, -3, -3]
    assert passed(DAG.walk, [-1, -4, -2, -1]) == [-1, -4, -6, -7]


def test_a_walk_from_the_best_parent_stays_under_the_worst():
    assert passed(DAG.walk, [-1, -4, -2, -1], from_best=True) == [-1, -4, -4, -5]
    assert passed(DAG.walk, [-1, -4, -5, -1], from_best=True) == [-1, -4, -6, -7]
