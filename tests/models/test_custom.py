"""Users' own models: subclasses of `Model`, and scikit-learn estimators."""

import pickle

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from hiergraph import InputError, Model, Tagger, Taxonomy, register_model, review
from hiergraph.taxonomy import Label
from tests.toy import TAXONOMY, assert_consistent, json_rows, toy_corpus

TRAIN, VALIDATION, TEST = toy_corpus(300), toy_corpus(150, seed=1), toy_corpus(60, seed=2)
JAZZ = "x0arts x1arts x0music x1music x2music x0jazz x1jazz x2jazz"


@register_model("word-votes")
class WordVotes(Model):
    """A label's probability is its share of the documents of the text's most telling word."""

    def __init__(self, taxonomy, power=1):
        super().__init__(taxonomy)
        self.power = power

    def fit(self, texts, labels):
        counter = CountVectorizer(binary=True).fit(texts)
        counts, self.words = counter.transform(texts), counter.get_feature_names_out().tolist()
        self.shares = (counts.T @ labels).toarray() / (counts.sum(0).A.T + 1)

    def predict_proba(self, texts):
        counts = CountVectorizer(binary=True, vocabulary=self.words).transform(texts).toarray()
        return (counts[:, :, None] * self.shares).max(1) ** self.power

    def get_state(self):
        return {"words": self.words, "shares": self.shares}

    def set_state(self, state):
        self.words, self.shares = state["words"], state["shares"]


def pipeline(classifier):
    return make_pipeline(TfidfVectorizer(), classifier)


OWN = {
    "subclass": WordVotes,
    "one-vs-rest": pipeline(OneVsRestClassifier(LogisticRegression(C=10))),
    "multi-output": pipeline(MultiOutputClassifier(LogisticRegression(C=10))),
    "forest": pipeline(RandomForestClassifier(20)),
    "margins": pipeline(OneVsRestClassifier(LinearSVC())),
}


@pytest.mark.parametrize("kind", OWN)
def test_it_tags_completes_and_is_reviewed_with_no_code_of_its_own(kind, tmp_path):
    tagger = Tagger(TAXONOMY, model=OWN[kind]).fit(TRAIN, validation=VALIDATION)
    for task in ("tag", "half", "refine2"):
        figures = review.evaluate(tagger, TEST, task=task)
        assert figures["micro_f1"] > 0.85
        assert figures["calibration_error"] < 0.06
    for answer, known in zip(tagger.suggest(TEST), TEST.labels, strict=True):
        assert_consistent(TAXONOMY, answer, known)
    assert tagger.complete([JAZZ], [["music"]]) == [["jazz"]]
    assert tagger.suggest([JAZZ], rejected=[["music"]])[0]["labels"] == ["arts"]
    assert pickle.loads(pickle.dumps(tagger)).suggest([JAZZ]) == tagger.fit(TRAIN, validation=VALIDATION).suggest(
        [JAZZ]
    )
    review.report(tagger, TEST, tmp_path / "report.html")
    assert f"{tagger.score(TEST):.3f}" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("kind", ["subclass", "one-vs-rest"])
def test_an_audit_trains_more_of_it(kind):
    corpus = toy_corpus(150)
    corpus.texts[0], corpus.labels[0] = JAZZ, ["rowing"]
    findings = review.audit(Tagger(TAXONOMY, model=OWN[kind]).fit(corpus), corpus, folds=2)
    assert next((each["id"], each["label"]) for each in findings if each["kind"] == "doubtful") == ("1", "rowing")


def test_a_registered_subclass_saves_loads_and_is_updated(cli, toy_folder, tmp_path):
    tagger = Tagger(TAXONOMY, model="word-votes", config={"power": 2}).fit(TRAIN, validation=VALIDATION)
    tagger.save(tmp_path / "model")
    loaded = Tagger.load(tmp_path / "model")
    assert (loaded.model, loaded.config, loaded.suggest(TEST.texts)) == (
        "word-votes",
        {"power": 2},
        tagger.suggest(TEST.texts),
    )
    review.update(loaded, Taxonomy([*TAXONOMY, Label("opera", "Comic opera", ("music",))]))[0].save(tmp_path / "model")
    assert Tagger.load(tmp_path / "model").predict([f"{JAZZ} comic opera"]) == [["arts", "music", "jazz", "opera"]]
    assert len(json_rows(cli("predict", tmp_path / "model", toy_folder / "test.jsonl").out)) == 80


def test_a_name_is_found_through_an_entry_point_and_never_through_the_models_files(tmp_path, monkeypatch):
    Tagger(TAXONOMY, model=WordVotes).fit(TRAIN, validation=VALIDATION).save(tmp_path / "model")
    monkeypatch.setattr("hiergraph.scoring.model._REGISTERED", {})
    with pytest.raises(InputError, match="this model is a 'word-votes'; import the code that registers"):
        Tagger.load(tmp_path / "model")
    (package := tmp_path / "votes-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: votes\nVersion: 1\n")
    (package / "entry_points.txt").write_text(f"[hiergraph.models]\nword-votes = {__name__}:WordVotes\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert Tagger.load(tmp_path / "model").predict([JAZZ]) == [["arts", "music", "jazz"]]


class Unregistered(WordVotes):
    pass


@register_model("holds-an-object")
class HoldsAnObject(WordVotes):
    def get_state(self):
        return {"counter": CountVectorizer()}


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (OWN["one-vs-rest"], "scikit-learn estimator: that needs pickle"),
        (Unregistered, "Unregistered without pickle: give it a name with register_model"),
        (HoldsAnObject, "its state 'counter' is a CountVectorizer"),
    ],
)
def test_what_needs_pickle_is_refused_with_the_reason(model, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        Tagger(TAXONOMY, model=model).fit(TEST, validation=VALIDATION).save(tmp_path / "model")
    assert not (tmp_path / "model").exists()


def answering(scores):
    return type("Fixed", (WordVotes,), {"predict_proba": lambda self, texts: np.tile(scores, (len(texts), 1))})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"model": pipeline(LogisticRegression())}, "several labels a text"),
        ({"model": TfidfVectorizer()}, "an estimator with fit and predict_proba"),
        ({"model": OWN["forest"], "config": {"dim": 3}}, "takes no config"),
        ({"model": WordVotes(TAXONOMY)}, "pass the class WordVotes"),
        ({"model": WordVotes, "config": {"powr": 2}}, "unexpected keyword argument 'powr'"),
        ({"model": Model}, "lacks fit and predict_proba"),
        ({"model": answering([0.5] * 3)}, r"gave the shape \(150, 3\)"),
        ({"model": answering([np.nan] * 13)}, "no probabilities"),
        ({"model": answering([-2] * 13)}, "no probabilities"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Tagger(TAXONOMY, **arguments).fit(TEST, validation=VALIDATION)


def test_a_grid_search_reaches_the_estimators_parameters_and_leaves_it_unfitted():
    search = GridSearchCV(
        Tagger(TAXONOMY, model=OWN["margins"]), {"model__tfidfvectorizer__max_features": [2, 99]}, cv=2
    )
    search.fit(TRAIN.texts, TRAIN.labels, validation=TEST)
    assert list(search.best_params_.values()) == [99]
    assert not hasattr(OWN["margins"][0], "vocabulary_")


def test_one_varying_label_and_incomplete_documents():
    taxonomy = Taxonomy([Label("all"), Label("some", parents=("all",))])
    tagger = Tagger(taxonomy, model=OWN["one-vs-rest"])
    tagger.fit(
        [f"{word} {n}" for n in range(9) for word in ("red", "blue")],
        [["all"], ["some"]] * 9,
        complete_to_level=[1] + [None] * 17,
    )
    assert tagger.predict(["red", "blue"]) == [["all"], ["all", "some"]]
