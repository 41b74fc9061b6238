import numpy as np
import pytest

from hiergraph import Tagger, Taxonomy, review
from hiergraph.errors import InputWarning
from hiergraph.experts.expert import CommonInputs
from hiergraph.experts.names.train import fit
from hiergraph.inference.arguments import as_labelled, as_query
from hiergraph.models import HybridConfig
from hiergraph.models.hybrid.train import training_data
from hiergraph.taxonomy import Label, Name

THESAURUS = Taxonomy(
    [
        Label("work", "Labour market", names=(Name("Arbeitsmarkt", "de"), Name("Jobb", "sv", "hidden"))),
        Label("pay", "Wage", ("work",), related=("tax",)),
        Label("tax", "Income tax", names=(Name("Kalastus (67.62)", "fi", "alternative"),)),
        Label("river", "Bank (river)"),
        Label("money", "Bank (finance)"),
    ]
)


@pytest.fixture(scope="module")
def describe():
    texts, labels = ["wage", "wage", "wage", "other words"], [["pay"], ["pay"], ["tax"], ["river"]]
    data = training_data(
        THESAURUS, HybridConfig(dim=4, max_tokens=20), as_labelled(THESAURUS, texts, labels), "cpu", CommonInputs()
    )
    expert = fit(data)

    def describe(text):
        found = expert.propose(
            data.shared.featurizer.transform([text]), as_query(THESAURUS, 1, None, None, None, 0, True)
        )
        assert found.proposed.all()
        rows = zip(found.columns, found.features.tolist(), strict=True)
        return {THESAURUS.ids[column]: dict(zip(expert.feature_names, row, strict=True)) for column, row in rows}

    return describe


@pytest.mark.parametrize(
    ("text", "label", "is_preferred"),
    [
        ("Labour markets", "work", True),
        ("Arbeitsmarktpolitik", "work", True),
        ("jobb", "work", False),
        ("merikalastusta", "tax", False),
        ("the tax on income", "tax", True),
        ("filler " * 9000 + "wages", "pay", True),
    ],
    ids=lambda each: str(each)[:20],
)
def test_any_name_in_any_language_matches_in_any_form_anywhere(describe, text, label, is_preferred):
    assert {id: each["is_preferred"] for id, each in describe(text).items()} == {label: is_preferred}


def test_the_features_by_hand(describe):
    found = describe("a wage b wage c d e f wage bank income g h i j k l m n tax")
    pay, tax = found["pay"], found["tax"]
    assert (pay["log_count"], pay["earliness"], pay["spread"]) == pytest.approx((np.log(1 + 3), 1 - 1 / 20, 7 / 20))
    assert (tax["share"], tax["closeness"], pay["closeness"]) == pytest.approx((1, 0.5, 1))
    # Two of the three training texts with the name had the label, and the mean of all names is (2 + 1) / (3 + 10).
    assert pay["assigned_precision"] == pytest.approx(np.log1p(1000 * (2 + 2 * 3 / 13) / (3 + 2)))
    assert (found["river"]["log_ambiguity"], pay["log_ambiguity"]) == pytest.approx((np.log(2), 0))
    assert (tax["related"] ** 2, pay["related"] ** 2, pay["broader"]) == pytest.approx(
        (pay["relative_score"], tax["relative_score"], 0)
    )
    both = describe("wage on the labour market")
    assert (both["pay"]["broader"] ** 2, both["work"]["narrower"] ** 2) == pytest.approx(
        (both["work"]["relative_score"], both["pay"]["relative_score"])
    )


def test_from_fifty_documents_the_ranker_finds_labels_that_none_of_them_has():
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abcdefghijklmnopqr"), 9)) for _ in range(500)]
    taxonomy = Taxonomy(Label(f"id{number}", word) for number, word in enumerate(words))

    def paper(topic):
        """Past the part that other experts read, it names its topic often and three other labels once."""
        return "filler " * 30 + " ".join(
            random.permutation([f"{words[topic]}issa"] * 6 + list(random.choice(words, 3)))
        )

    with pytest.warns(InputWarning, match="cut after 30 tokens"):
        tagger = Tagger(taxonomy, config={"dim": 8, "max_tokens": 30}).fit(
            [paper(n % 40) for n in range(50)], [[f"id{n % 40}"] for n in range(50)]
        )
    texts = list(map(paper, range(100, 120)))
    with pytest.warns(InputWarning, match="cut after 30 tokens"):
        assert tagger.predict(texts, assigned=True) == [[f"id{n}"] for n in range(100, 120)]
    with pytest.warns(InputWarning, match="cut after 30 tokens"):
        assert review.explain(tagger, texts[0], assigned=True)[0]["names"] == [words[100]]
