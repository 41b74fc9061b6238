from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch.testing import assert_close

from hiergraph import InputError, Tagger, datasets, review
from hiergraph.batching import budget_slices
from hiergraph.training.optimizer import RowAdagrad
from hiergraph.training.splits import folds, hold_out, validation_sizes
from hiergraph.training.trainer import Trainer
from tests.toy import QUICK, TAXONOMY, toy_corpus


def test_holding_out_never_takes_a_labels_only_example():
    labels = sp.csr_matrix(np.eye(200, 151, dtype=bool) | (np.arange(151) == 150))
    held = hold_out(labels, np.arange(200), 20, np.random.default_rng(0))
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

    def scripted(model, cases):
        weights.append(model.to_arrays()["neural.words"].copy())
        return next(figures)

    monkeypatch.setattr("hiergraph.training.trainer.validation_f1", scripted)
    tagger = Tagger(TAXONOMY, config=QUICK["hybrid"] | {"patience": 2, "schedule": "constant"})
    assert len(tagger.fit(toy_corpus(60), validation=toy_corpus(20, seed=1)).history_) == 4
    assert [np.array_equal(each, tagger.predictor_.scorer.to_arrays()["neural.words"]) for each in weights] == [
        False,
        True,
        False,
        False,
    ]


def test_divergence_gets_advice():
    with pytest.raises(InputError, match="lower the setting learning_rate"):
        Tagger(TAXONOMY, config={"learning_rate": 1e30}).fit(toy_corpus(200), validation=toy_corpus(20, seed=1))


def test_one_more_record_never_changes_the_validation_by_more_than_one():
    sizes = np.array([validation_sizes(count) for count in range(40_000)])
    assert np.abs(np.diff(sizes, axis=0)).max() == 1
    assert sizes[[999, 1000, 2000, 3000, 39_999]].tolist() == [[0, 999], [0, 1000], [150, 500], [300, 0], [3000, 0]]


@pytest.mark.parametrize(("count", "learned", "trainings"), [(1000, 1000, 5), (2000, 1850, 3), (3000, 2700, 1)])
def test_held_out_records_are_not_trained_on_but_vote_and_count(monkeypatch, count, learned, trainings):
    corpus, train, sizes = toy_corpus(count), Trainer._train, []
    monkeypatch.setattr(Trainer, "_train", lambda *given: sizes.append(len(given[1].corpus)) or train(*given))
    tagger = Tagger(TAXONOMY, config={"dim": 8, "epochs": 1}).fit(corpus)
    assert (sizes[-1], len(sizes)) == (learned, trainings)
    assert len(tagger.predictor_.scorer.neighbors.records.rows) == count
    assert tagger.predictor_.counts.closed.tolist() == corpus.matrices.closed.getnnz(0).tolist()
    assert ("validation_f1" in tagger.history_[0]) == (learned < count)
    assert review.precision_promise(tagger, 0.9).recall > 0.8


def test_two_threads_give_the_serial_result():
    def answers(model):
        tagger = Tagger(TAXONOMY, model=model, config=QUICK[model] | {"epochs": 2}, device="cpu")
        return tagger.fit(toy_corpus(150), validation=toy_corpus(30, seed=1)).suggest(toy_corpus(9, seed=2).texts)

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(answers, QUICK)) == list(map(answers, QUICK))


def test_the_default_model_keeps_its_accuracy_on_the_built_in_corpus(usual_ranker):
    data = datasets.load("docstrings")
    assert Tagger(data.taxonomy).fit(data.train, validation=data.validation).score(data.test) > 0.85
