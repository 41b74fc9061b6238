from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV

from hiergraph import Corpus, InputError, Tagger
from hiergraph.errors import InputWarning
from hiergraph.inference.arguments import as_labelled
from hiergraph.models import HectorConfig, HvhmcConfig
from tests.toy import QUICK, TAXONOMY, toy_corpus

TEST = toy_corpus(30, seed=2)
JAZZ = "x0arts x1arts x0music x1music x2music x0jazz x1jazz x2jazz"


def test_grid_search_finds_the_setting_that_can_learn():
    corpus, tagger = toy_corpus(120), Tagger(TAXONOMY, config=QUICK["hybrid"] | {"epochs": 1, "preset": "fast"})
    search = GridSearchCV(tagger, {"config__max_words": [1, 1000]}, cv=2, error_score="raise")
    search.fit(corpus.texts, corpus.labels, validation=toy_corpus(40, seed=1))
    assert search.best_params_ == {"config__max_words": 1000}
    assert search.predict([JAZZ]) == [["arts", "music", "jazz"]]
    assert "max_words" not in tagger.config


def test_a_clone_has_the_settings_but_not_the_training(trained):
    copy = clone(trained("hybrid"))
    assert copy.get_params() == trained("hybrid").get_params()
    with pytest.raises(NotFittedError):
        copy.predict(["text"])


def test_a_config_may_be_a_dataclass():
    params = Tagger(TAXONOMY, model="hvhmc", config=HvhmcConfig(variant="pur", dim=8)).get_params()
    assert (params["config__dim"], params["config__vertical"]) == (8, False)


def test_a_named_setting_wins_over_a_preset_even_at_its_default():
    def batch_size(config):
        return clone(Tagger(TAXONOMY, model="hector", config=config)).get_params()["config__batch_size"]

    assert batch_size(HectorConfig(preset="paper", batch_size=128)) == 128
    assert batch_size(HectorConfig(preset="paper")) == batch_size(replace(HectorConfig(), preset="paper")) == 64


def test_a_loaded_model_takes_another_variant_and_keeps_its_own_settings(trained, tmp_path):
    trained("hvhmc").save(tmp_path)
    tagger, keys = clone(Tagger.load(tmp_path)), [f"config__{key}" for key in ("horizontal", "vertical", "dim")]
    assert [tagger.set_params(config__variant="pur").get_params()[key] for key in keys] == ["off", False, 32]
    assert [tagger.set_params(config__variant="full").get_params()[key] for key in keys] == ["soft", True, 32]


@pytest.mark.parametrize("spelling", [True, 1, "1", "True", "yes", "on"])
def test_every_spelling_of_true_brings_the_settings_of_fine_tuning(spelling):
    params = Tagger(TAXONOMY, config={"encoder": "any", "finetune": spelling}).get_params()
    assert (params["config__batch_size"], params["config__epochs"]) == (32, 4)


def test_the_largest_counts_train():
    huge = dict.fromkeys(("max_tokens", "max_words", "batch_tokens", "batch_size", "bigrams", "embedded_words"), 10**15)
    assert Tagger(TAXONOMY, config=QUICK["hybrid"] | huge).fit(toy_corpus(200), validation=TEST).score(TEST) > 0.9


def test_a_corpus_brings_its_labels_and_rejections_to_suggest_and_complete(trained):
    tagger, corpus = (
        trained("hybrid"),
        Corpus(TAXONOMY, texts=[JAZZ] * 2, labels=[["music"], []], rejected=[[], ["jazz"]]),
    )
    assert (
        tagger.complete(corpus)
        == [answer["labels"] for answer in tagger.suggest(corpus)]
        == [["jazz"], ["arts", "music"]]
    )
    assert tagger.complete(corpus, [["arts"], ["arts"]]) == [["music", "jazz"], ["music"]]
    assert tagger.predict(corpus) == [["arts", "music", "jazz"], ["arts", "music"]]


def test_the_short_forms_agree_with_suggest(trained):
    tagger = trained("hybrid")
    answers, scores = tagger.suggest(TEST.texts), tagger.predict_proba(TEST.texts)
    assert tagger.predict(TEST.texts) == [answer["labels"] for answer in answers]
    assert list(tagger.classes_) == list(TAXONOMY.ids)
    for row, answer in enumerate(answers):
        assert answer["scores"] == {id: scores[row, TAXONOMY.column(id)] for id in answer["scores"]}
        assert list(answer["scores"].values()) == sorted(answer["scores"].values(), reverse=True)


def test_top_k_and_specific(trained):
    (few,), (many,) = (trained("hybrid").suggest([JAZZ], top_k=k, specific=True) for k in (0, 12))
    assert few["labels"] == many["labels"] == list(few["scores"]) == ["jazz"]
    assert len(many["scores"]) == 12
    assert many["scores"]["jazz"] == few["scores"]["jazz"]


def test_known_labels_are_closed_and_refining_keeps_to_them(trained):
    tagger, both = trained("hybrid"), [f"{JAZZ} x0sport x1sport x2sport x0tennis x1tennis x2tennis"]
    assert tagger.complete(both, [["music"]]) == [["sport", "tennis", "jazz"]]
    assert tagger.complete(both, [["music"]], from_level=2) == [["jazz"]]
    with pytest.warns(InputWarning, match="1 document with no known label"):
        assert tagger.complete(both, [[]], from_level=2) == [[]]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"texts": "one text"}, "single string"),
        ({"texts": ["a", None]}, "row 1: expected a text"),
        ({"texts": ["a" * (10 * 2**20 + 1)]}, "limit is 10 MB"),
        ({"texts": ["a", "b"], "known": [[], ["jaz"]]}, "row 1: unknown label 'jaz' .did you mean 'jazz'"),
        ({"texts": ["a"], "known": "jazz"}, "expected a list of label ids"),
        ({"texts": ["a"], "known": [[], []]}, "2 rows for 1 text"),
        ({"texts": ["a"], "known": [["jazz"]], "rejected": [["arts"]]}, "'arts' is rejected"),
        ({"texts": ["a"], "known": [["arts"]], "from_level": 4}, "levels 1 to 3"),
        ({"texts": ["a"], "top_k": -1}, "top_k"),
    ],
)
def test_a_bad_call_names_its_fault(trained, arguments, cause):
    with pytest.raises(InputError, match=cause):
        trained("hybrid").suggest(**arguments)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"model": "hektor"}, "did you mean 'hector'"),
        ({"config": {"epoch": 3}}, "unknown setting 'epoch' .did you mean 'epochs'"),
        ({"config": {"epochs": 0}}, "epochs=0"),
        ({"config": {"dropout": "much"}}, "dropout='much'"),
        ({"device": "abacus"}, "unknown device"),
        ({"device": "cuda:99"}, "not available"),
        ({"config": {"max_tokens": 2**63 - 1}}, "max_tokens=9223372036854775807: input should be less"),
        ({"config": {"experts": "linear,nural"}}, "unknown expert 'nural' .did you mean 'neural'"),
        ({"seed": -1}, "seed"),
    ],
)
def test_a_bad_argument_is_refused_by_fit(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Tagger(TAXONOMY, **arguments).fit(TEST)


def test_twenty_documents_give_a_usable_model_and_unlabelled_ones_are_counted():
    corpus, state = toy_corpus(20), (torch.get_rng_state(), np.random.get_state()[1].copy())
    with pytest.warns(InputWarning, match="skipped 2 training documents with no label"):
        tagger = Tagger(TAXONOMY).fit([*corpus.texts, "a", "b"], [*corpus.labels, [], []])
    assert tagger.score(TEST) > 0.8
    assert tagger.predictor_.counts.documents == 20
    assert torch.equal(torch.get_rng_state(), state[0])
    assert np.array_equal(np.random.get_state()[1], state[1])


LINEAR = {"experts": "linear"}


@pytest.mark.parametrize("form", ["dense", "sparse", "lists", "frame"])
def test_an_indicator_matrix_goes_in_and_comes_out(form):
    corpus = toy_corpus(60)
    truth = TAXONOMY.encode(corpus.labels).astype(int)
    frame = pd.DataFrame(truth.toarray(), columns=TAXONOMY.ids)
    y = {"dense": truth.toarray(), "sparse": truth, "lists": truth.toarray().tolist(), "frame": frame.iloc[:, ::-1]}[
        form
    ]
    tagger = Tagger(TAXONOMY, config=LINEAR).fit(X=corpus.texts, y=y, validation=toy_corpus(30, seed=1))
    assert get_scorer("f1_micro")(tagger, corpus.texts, truth) == pytest.approx(tagger.score(corpus), abs=1e-6)
    assert tagger.score(corpus) > 0.9
    with pytest.raises(InputError, match="3 columns for 13 labels"):
        tagger.fit(corpus.texts, truth[:, :3])


def test_labels_in_the_containers_that_people_have():
    texts, expected = (
        pd.Series(["a", "b", "c"], [7, 8, 9]),
        TAXONOMY.encode([["jazz"], ["sport"], []]).toarray().tolist(),
    )
    padded = [["jazz", ""], ["sport", None], [np.nan, pd.NA]]
    for labels in (
        padded,
        np.array(padded, object),
        pd.DataFrame(padded),
        pd.Series(["jazz", "sport", None]),
        ["jazz", ["sport"], ""],
    ):
        assert as_labelled(TAXONOMY, texts.to_frame(), labels).matrices.closed.toarray().tolist() == expected
    corpus = Corpus(TAXONOMY, np.arange(3), texts, pd.Series([["jazz"], [], ["arts"]], [7, 8, 9]))
    assert corpus.subset(texts != "b").labels == corpus.subset([True, False, True]).labels == [["jazz"], ["arts"]]
