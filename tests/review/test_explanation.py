import json
import math

import pytest

from hiergraph import Tagger, review
from tests.toy import QUICK, TAXONOMY, toy_corpus

TEXT = "noise1 x0arts noise2 X0music noise3 x1music x0jazz, noise4 x1jazz"


@pytest.mark.parametrize("model", list(QUICK))
def test_removing_the_named_words_lowers_the_score_more_than_removing_others(trained, model):
    tagger, falls = trained(model), []
    for text in toy_corpus(8, seed=3).texts:
        explained = review.explain(tagger, text, words=3)[-1]
        others = [word for word in dict.fromkeys(text.split()) if word not in explained["words"]][:3]
        texts = [" ".join(word for word in text.split() if word not in gone) for gone in (explained["words"], others)]
        named, other = (answer["scores"][explained["label"]] for answer in tagger.suggest(texts, top_k=99))
        falls.append(other - named)
    assert min(falls) > 0
    assert sum(falls) / len(falls) > 0.1


def test_the_steps_of_a_path_multiply_to_the_score(trained):
    explanations, (answer,) = review.explain(trained("hybrid"), TEXT), trained("hybrid").suggest([TEXT])
    assert (
        [each["label"] for each in explanations]
        == answer["labels"]
        == [step["label"] for step in explanations[-1]["path"]]
    )
    assert math.prod(step["step"] for step in explanations[-1]["path"]) == pytest.approx(answer["scores"]["jazz"])
    falls = explanations[-1]["words"]
    noise = max(falls.get(f"noise{number}", 0) for number in range(1, 5))
    assert min(falls["x0arts"], falls["x0music"], falls["x1music"]) > noise
    # Either word for jazz can stand in for the other, so leaving out only one of them may cost nothing.
    assert max(falls.get("x0jazz", 0), falls.get("x1jazz", 0)) > noise


def test_the_known_label_that_speaks_for_another_comes_first():
    labels = [
        ["jazz", "tennis"],
        ["optics", "rowing"],
        ["jazz", "tennis", "painting"],
        ["optics", "rowing", "painting"],
    ] * 60
    texts = [f"word{number % 7}" for number in range(len(labels))]
    tagger = Tagger(TAXONOMY, config={"dim": 32}).fit(texts, labels, (texts[:80], labels[:80]))
    explained = {each["label"]: each for each in review.explain(tagger, "word1", ["jazz", "painting"])}
    assert next(iter(explained["tennis"]["known"])) == "jazz"


def test_the_command(cli, model_folder):
    assert "path: Arts (known) > Music (known) > Jazz " in cli("explain", model_folder, TEXT, "--known", "music").out
    assert json.loads(cli("explain", model_folder, TEXT, "--json").out)[0]["label"] == "arts"
    assert cli("explain", model_folder, "").status == 0
