"""Models with no labelled document, and with a few."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

from hiergraph import Corpus, InputError, Tagger, Taxonomy, review
from hiergraph.errors import InputWarning
from hiergraph.experts.zero_shot.model import softmax_of_best
from hiergraph.taxonomy import Label
from tests.toy import TAXONOMY, assert_consistent, json_rows, toy_corpus, write_rows, write_taxonomy

pytestmark = pytest.mark.filterwarnings("ignore:the model has met no labelled document")
FOOD = Taxonomy(
    [
        Label("food", "Food"),
        Label("bread", "Bread", ("food",), ("sourdough",)),
        Label("soup", "Soup", ("food",), description="Broth that is simmered with leeks."),
        Label("cheese", "Cheese", ("food",)),
        Label("sport", "Sport"),
        *(Label(id, id.title(), ("sport",)) for id in ("tennis", "rowing", "archery")),
    ]
)


def best(tagger, text, **options):
    return next(iter(tagger.suggest([text], assigned=True, **options)[0]["scores"]))


RENAMED = Taxonomy(replace(label, name=label.id[::-1]) for label in TAXONOMY)


def named_texts():
    """Each label's own words stand beside its name in half of them."""
    corpus = toy_corpus(600)
    names = (" ".join(RENAMED[id].name for id in labels) for labels in corpus.labels)
    return [f"{text} {own * (row % 2)}" for row, (text, own) in enumerate(zip(corpus.texts, names, strict=True))]


@pytest.fixture(scope="module")
def bare():
    with pytest.warns(InputWarning, match="not calibrated"):
        return Tagger(FOOD).fit()


def test_a_taxonomy_alone_tags_by_names_aliases_and_descriptions(bare, tmp_path):
    texts = ["How to bake breads", "A starter for sourdough", "Simmered leeks make a broth", "", "nothing of note"]
    assert bare.predict(texts[:2], assigned=True) == [["bread"], ["bread"]]
    assert best(bare, texts[2]) == "soup"
    assert bare.predict([texts[0], *texts[3:]]) == [["food", "bread"], [], []]
    bare.save(tmp_path)
    assert Tagger.load(tmp_path).suggest(texts) == bare.suggest(texts)


def test_it_completes_refines_and_explains(bare):
    text = "Cheese after tennis"
    assert bare.complete([text], [["cheese"]]) == [["sport", "tennis"]]
    assert bare.complete([text], [["food"]], from_level=2) == [["cheese"]]
    assert best(bare, text, rejected=[["tennis"]]) == best(bare, text, known=[["tennis"]]) == "cheese"
    assert_consistent(FOOD, bare.suggest([text], [["food"]], top_k=99)[0], ["food"])
    (why,) = review.explain(bare, "A starter for sourdough", assigned=True)
    assert (next(iter(why["words"])), why["names"]) == ("sourdough", ["sourdough"])


def test_it_says_that_it_is_not_calibrated_and_promises_no_precision(bare):
    with pytest.warns(InputWarning, match="not calibrated"):
        bare.predict(["bread"])
    with pytest.raises(InputError, match="no precision can be promised"):
        bare.suggest(["bread"], min_precision=0.5)


def test_unlabelled_texts_teach_related_words():
    test, alone = toy_corpus(100, 2, RENAMED), Tagger(RENAMED).fit()
    related = Tagger(RENAMED).fit(unlabelled=named_texts())
    before, after = (review.evaluate(each, test, assigned=True)["ndcg@5"] for each in (alone, related))
    assert after > max(before + 0.1, 0.8)


def test_a_label_without_examples_stays_reachable_beside_one_with_many():
    texts = [f"a crusty loaf number {number}" for number in range(30)] + [f"racket serve {n}" for n in range(30)]
    tagger = Tagger(FOOD, config={"dim": 16}).fit(texts, [["bread"]] * 30 + [["tennis"]] * 30)
    loaf, bow = (each["scores"] for each in tagger.suggest(["a crusty loaf", "archery"], top_k=99, assigned=True))
    assert (next(iter(loaf)), loaf["archery"] < 0.02, bow["archery"] > 0.1) == ("bread", True, True)


@pytest.mark.parametrize(
    ("options", "cause"), [({"model": "hvhmc"}, "only the model hybrid"), ({"config": {"names": False}}, "names")]
)
def test_what_cannot_do_without_examples_says_so(options, cause):
    with pytest.raises(InputError, match=cause):
        Tagger(FOOD, **options).fit()


def test_texts_that_all_lack_labels_are_not_taken_for_unlabelled_ones():
    with pytest.raises(InputError, match="texts without labels go under --unlabelled"):
        Tagger(FOOD).fit(Corpus(FOOD, texts=["bread"]))


def test_the_softmax_takes_the_best_logits_and_the_rest():
    shares = softmax_of_best(np.log([[1.0, 4, 2], [3, 1, 0.5]]), 2, rest=np.log(4))
    np.testing.assert_allclose(shares.toarray(), [[0, 0.4, 0.2], [3 / 8, 1 / 8, 0]])
    assert (sp.issparse(shares), shares.indices.tolist()) == (True, [1, 2, 0, 1])


def test_the_command_trains_from_a_taxonomy_and_a_folder(cli, tmp_path):
    (texts := tmp_path / "texts" / "drafts").mkdir(parents=True)
    (texts / "a.txt").write_text("Free jazz")
    files = ("--taxonomy", write_taxonomy(tmp_path / "t.tsv"), "--unlabelled", texts.parent, "--out", tmp_path / "m")
    assert "not calibrated" in cli("train", *files).err
    new = write_rows(tmp_path / "new.jsonl", [{"text": "Rowing on the river"}])
    result = cli("predict", tmp_path / "m", new, "--assigned")
    assert (json_rows(result.out)[0]["labels"], result.err.count("not calibrated")) == (["rowing"], 1)
    assert cli("predict", tmp_path / "m", new, "--min-precision", 0.5).status == 2
    assert "name either" in cli("train", "--out", tmp_path / "other").err


def test_pick_takes_one_of_each_topic_first_and_copies_last(bare):
    topics = [[f"{word}{each} {word}{each + 1} {word}" for each in range(9)] for word in ("ash", "elm", "oak", "yew")]
    texts = [text for topic in topics for text in topic]
    order = review.pick(bare, [*texts, texts[0].upper()])
    assert (sorted(order), order[-1]) == (list(range(37)), 36)
    assert {row // 9 for row in order[:4]} == {0, 1, 2, 3}
    assert (review.pick(bare, texts, 3), review.pick(bare, []), review.pick(bare, [""])) == (order[:3], [], [0])


def test_with_many_examples_pick_takes_what_the_model_is_unsure_of(trained):
    clear, seen = toy_corpus(40, seed=3).texts, toy_corpus(400).texts[0]
    vague = [f"noise{number} x0arts x0sport x0science" for number in range(3)]
    order = review.pick(trained("hybrid"), [seen, *clear, *vague])
    assert (order[0] > 40, order[-1]) == (True, 0)
