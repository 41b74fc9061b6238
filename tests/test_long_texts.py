"""A text is read whole, and where in a long one its subject stands makes little difference."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hiergraph import Tagger, Taxonomy, review
from hiergraph.errors import InputWarning
from hiergraph.experts.names.places import NameMatches, without_order
from hiergraph.models import HectorConfig
from hiergraph.models.hector.model import encoder_tokens
from hiergraph.review.explanation import words_behind
from hiergraph.taxonomy import Label
from hiergraph.text import Tfidf, Tokens
from tests.test_stored_models import WordShares
from tests.toy import QUICK, TAXONOMY, toy_corpus

MATTER = [f"noise{number}" for number in np.random.default_rng(0).integers(3, size=6000)]
TOPICS = ("tennis", "rowing", "painting", "jazz", "optics")


def report(passage, position=6000):
    """A passage that stands after so many tokens of other matter. The rest of that follows it."""
    return " ".join([*MATTER[:position], passage, *MATTER[position:]])


def about(topic):
    """A passage with the name of a label, and all the words of it and of its ancestors."""
    return " ".join([topic, *(f"x{number}{id}" for id in TAXONOMY.close([topic]) for number in range(5))] * 20)


@pytest.fixture(scope="module", params=["hybrid", "hvhmc", "hector", "fast", "no labels"])
def tagger(request, trained):
    if request.param == "fast":
        config = QUICK["hybrid"] | {"preset": "fast"}
        return Tagger(TAXONOMY, config=config).fit(toy_corpus(200), validation=toy_corpus(80, seed=1))
    return Tagger(TAXONOMY).fit() if request.param == "no labels" else trained(request.param)


@pytest.mark.filterwarnings("ignore:the model has met no labelled document")
@settings(max_examples=8)
@given(topic=st.sampled_from(TOPICS), position=st.integers(1, len(MATTER)))
def test_a_subject_is_found_wherever_it_stands(tagger, topic, position):
    texts = [report(about(topic), each) for each in (0, position, len(MATTER))]
    first, *later = (answer["scores"] for answer in tagger.suggest(texts, assigned=True))
    assert max(TOPICS, key=lambda id: first.get(id, 0)) == topic
    assert [scores[topic] for scores in later] == pytest.approx([first[topic]] * 2, abs=0.02)


@pytest.mark.parametrize("model", ["hybrid", "custom"])
def test_an_added_label_is_found_at_the_end(trained, model, tmp_path):
    old = (
        Tagger(TAXONOMY, model=WordShares).fit(toy_corpus(100), validation=toy_corpus(60, 1))
        if model == "custom"
        else trained(model)
    )
    review.update(old, Taxonomy([*TAXONOMY, Label("opera", "Opera", ("music",))]))[0].save(tmp_path / "model")
    texts = [report("opera " * 20, 0), report("opera " * 20), report("")]
    first, last, without = (
        each["scores"].get("opera", 0) for each in Tagger.load(tmp_path / "model").suggest(texts, [["music"]] * 3)
    )
    assert last == pytest.approx(first, abs=0.02)
    assert last > without + 0.1


def test_the_words_behind_a_label_are_found_at_the_end(trained):
    tagger, text = trained("hybrid"), report("x0sport x1sport x0tennis x1tennis " * 3)
    explained = {each["label"]: each["words"] for each in review.explain(tagger, text)}
    for words in (explained["tennis"], *words_behind(tagger.predictor_, text, ["tennis"])):
        assert next(iter(words)).endswith("tennis")


def test_the_setting_max_tokens_cuts_and_says_so():
    tagger = Tagger(TAXONOMY, model="hvhmc", config={"dim": 8, "epochs": 1, "max_tokens": 100})
    tagger.fit(toy_corpus(60), validation=toy_corpus(30, seed=1))
    with pytest.warns(InputWarning, match="2 texts cut after 100 tokens"):
        jazz, tennis = tagger.suggest([report(about("jazz")), report(about("tennis"))])
    assert jazz["scores"] == pytest.approx(tennis["scores"])


def test_a_long_texts_first_place_is_where_chance_would_put_it():
    ones = np.ones(3, np.float32)
    counts, first, last = np.array([1, 1, 3], np.float32), np.array([7, 7, 1900]), np.array([7, 7, 1950])
    matches = NameMatches(np.array([0, 1, 3]), np.arange(3), ones, ones, counts, first, last)
    moved = without_order(matches, lengths=np.array([1000, 2000]))
    assert (moved.first.tolist(), moved.last.tolist()) == ([7, 1000, 500], [7, 1000, 550])


def test_hectors_encoder_gets_a_long_texts_heaviest_words():
    tokens = Tokens(np.array([2, 0, 1, *[0] * 1000, -1, 1, 2], np.int32), np.array([0, 3, 1006]))
    tfidf = Tfidf(np.array([1, 2, 9], np.float32))  # the long text's weights are 1 + log(1000) = 7.9, 2 and 9
    read = encoder_tokens(tokens, tfidf, HectorConfig())
    assert (read.ids.tolist(), read.offsets.tolist()) == ([2, 0, 1, 2, 0, 1], [0, 3, 6])
    assert encoder_tokens(tokens, tfidf, HectorConfig(max_tokens=5000)) is tokens
