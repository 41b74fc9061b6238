import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch.testing import assert_close

from hiergraph import InputError, Tagger
from hiergraph.batching import budget_slices
from hiergraph.training.optimizer import RowAdagrad
from hiergraph.training.splits import folds, hold_out
from tests.toy import QUICK, TAXONOMY, toy_corpus


def test_holding_out_never_takes_a_labels_only_example():
    labels = sp.csr_matrix(np.eye(200, 151, dtype=bool) | (np.arange(151) == 150))
    held = hold_out(labels, np.random.default_rng(0))
    assert held.sum() == 20
    assert not held[:150].any()


def test_copies_of_a_text_share_a_fold():
    marks = np.array(folds([f"text {number % 10}" for number in range(20)], 4, np.random.default_rng(0)))
    assert (marks.sum(0) == 1).all()
    assert (marks[:, :10] == marks[:, 10:]).all()


def test_batches_keep_to_the_budget_and_a_giant_runs_alone():
    assert budget_slices([1, 1, 1, 1, 50, 6, 4, 1], 10, 3) == [
        slice(*ends) for ends in [(0, 3), (3, 4), (4, 5), (5, 7), (7, 8)]
    ]


def test_row_adagrad_by_hand():
    table = torch.nn.Embedding.from_pretrained(torch.zeros(2, 2), freeze=False, sparse=True)
    optimizer = RowAdagrad([table.weight], lr=0.5)
    for _ in range(2):
        (table(torch.tensor([1])) @ torch.tensor([1.0, 7])).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    assert_close(table.weight.data, torch.tensor([[0, 0], [1, 7]]) * -0.5 * (25**-0.5 + 50**-0.5))


def test_training_stops_early_and_keeps_the_best_epoch(monkeypatch):
    figures, weights = iter([0.2, 0.6, 0.5, 0.4, 0.9]), []

    def scripted(model, *_):
        weights.append(model.words.clone())
        return next(figures)

    monkeypatch.setattr("hiergraph.training.fit._tagging_f1", scripted)
    tagger = Tagger(TAXONOMY, config=QUICK["hybrid"] | {"patience": 2, "schedule": "constant"})
    assert len(tagger.fit(toy_corpus(60), validation=toy_corpus(20)).history_) == 4
    assert [torch.equal(each, tagger._trained().model.words) for each in weights] == [False, True, False, False]


def test_divergence_gets_advice():
    with pytest.raises(InputError, match="lower the setting learning_rate"):
        Tagger(TAXONOMY, config={"learning_rate": 1e30}).fit(toy_corpus(200), validation=toy_corpus(20))
