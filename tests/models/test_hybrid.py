from dataclasses import replace

import numpy as np
import pytest

from hiergraph import Tagger, Taxonomy, review
from hiergraph.experts.expert import Expert, LabelScores
from hiergraph.experts.label_tree import MOST_CHILDREN
from hiergraph.experts.registry import EXPERTS, ExpertPaths
from hiergraph.inference.batches import find_candidates
from hiergraph.models.hybrid.model import Hybrid
from hiergraph.scoring.query import Query
from hiergraph.taxonomy import Label
from tests.toy import QUICK, TAXONOMY, assert_consistent, toy_corpus

CROWDED = Taxonomy([Label("a"), Label("b"), *(Label(f"c{n}", parents=("a", "b")[: 1 + (n < 9)]) for n in range(200))])


@pytest.fixture(scope="module")
def crowded():
    tagger = Tagger(CROWDED, config=QUICK["hybrid"], device="cpu")
    return tagger.fit(toy_corpus(900, 0, CROWDED), validation=toy_corpus(100, 1, CROWDED))


def dense_walk(model, texts, query):
    """Every label's blended, linear and neural log-probability, by dense products and plain recursion."""
    features, tree = model.shared.featurizer.transform(texts), model.shared.tree
    linear, dense = model.experts["linear"], model.experts["neural"].propose(features, query)
    mentions = features.mentions.to_matrix(2 * len(tree)).toarray()[:, :-2]
    own, below = mentions[:, ::2], mentions[:, 1::2]
    margins = (features.terms @ linear.weights.to_matrix(features.terms.shape[1]).T).toarray() / 1024
    sparse = 3.5 * (margins + linear.gains[:, 0] + linear.gains[:, 1] * own + linear.gains[:, 2] * below)
    neural = dense.texts @ dense.nodes.T + dense.biases
    neural = np.where(own > 0, neural.clip(min=-5), neural)
    steps = -np.logaddexp(0, -np.stack([(sparse + neural) / 2, sparse, neural], 2))
    known = tree.nodes_of(query.known).toarray()

    def path(row, node):
        if node == tree.root or known[row, node]:
            return np.zeros(3)
        if tree.levels[node] < query.from_level or (node < tree.num_labels and query.rejected[row, node]):
            return np.full(3, -np.inf)
        above = np.array([path(row, parent) for parent in tree.parents[node].indices])
        return np.minimum(above.max(0) + steps[row, node], above.min(0))

    paths = np.array([[path(row, label) for label in range(tree.num_labels)] for row in range(len(texts))])
    paths[query.known.toarray()] = -np.inf
    return paths


@pytest.mark.parametrize("from_level", [1, 2])
@pytest.mark.parametrize("kind", ["dag", "crowded"])
def test_the_walk_equals_a_dense_computation(trained, crowded, kind, from_level):
    model = (crowded if kind == "crowded" else trained("hybrid")).predictor_.scorer
    model = Hybrid(model.shared, {name: model.experts[name] for name in ("linear", "neural")})
    taxonomy, corpus = model.taxonomy, toy_corpus(12, 2, model.taxonomy)
    texts = [f"{text[:40]} jazz c7" for text in corpus.texts]
    query = Query.given(taxonomy.encode([each[: row % 2] for row, each in enumerate(corpus.labels)]), from_level)
    rejected = taxonomy.encode([[taxonomy.ids[row]] for row in range(12)], close=False) > query.known
    query = replace(query, rejected=rejected, required=taxonomy.encode(corpus.labels[::-1]), top_k=4)
    found, paths = find_candidates(model, texts, query), dense_walk(model, texts, query)
    for row, blended in enumerate(paths[:, :, 0]):
        best = np.argsort(-blended, kind="stable")[: max(4, (blended >= np.log(model.floor)).sum())]
        expected = {column for column in (*best, *query.required[row].indices) if blended[column] > -np.inf}
        assert found.columns[found.rows == row].tolist() == sorted(expected)
    logits = found.features[:, [found.names.index(name) for name in ("logit", "linear.path", "neural.path")]]
    np.testing.assert_allclose(-np.logaddexp(0, -logits), paths[found.rows, found.columns].clip(min=-24), atol=0.01)


class LastWord(Expert):
    """Proposes the label that a text's last word spells backwards, which no other expert can read."""

    feature_names = ("found",)

    def __init__(self, data):
        self.taxonomy = getattr(data, "shared", data).taxonomy

    @classmethod
    def from_arrays(cls, shared, arrays, device):
        return cls(shared)

    def to_arrays(self):
        return {}

    def propose(self, features, query):
        columns = np.array(
            [self.taxonomy.column(text.split()[-1].strip("0123456789")[::-1]) for text in features.texts]
        )
        return LabelScores(
            np.arange(len(columns) + 1), columns, np.full((len(columns), 1), 9, np.float32), columns >= 0
        )


def test_a_new_expert_is_one_line_and_its_labels_join_from_outside_the_walk(monkeypatch, tmp_path):
    monkeypatch.setitem(EXPERTS, "last", ExpertPaths(f"{__name__}:LastWord", f"{__name__}:LastWord"))
    corpus = toy_corpus(900)
    labels = [each[:1] for each in corpus.labels]
    texts = [f"the same {each[0][::-1]}{number}" for number, each in enumerate(labels)]
    config = {"experts": "linear,last"}
    Tagger(TAXONOMY, config=config).fit(texts[:300], labels[:300], (texts[300:], labels[300:])).save(tmp_path)
    tagger, query = Tagger.load(tmp_path), replace(Query.given(TAXONOMY.encode([[]])), top_k=0, experts=("last",))
    found = find_candidates(tagger.predictor_.scorer, ["the same desunu"], query)
    unused = found.columns == TAXONOMY.column("unused")
    assert found.logits[unused] < -4
    assert found.eligible[unused]
    assert found.features[:, found.names.index("last.found")].tolist() == (9 * unused).tolist()
    assert (
        tagger.predict_proba(["the same zzaj", "the same sinnet"]).toarray()[:, TAXONOMY.column("jazz")] > 0.3
    ).tolist() == [True, False]
    assert "jazz" not in tagger.suggest(["the same zzaj"], rejected=[["music"]], top_k=99)[0]["scores"]


@pytest.mark.parametrize("experts", ["linear", "neural", "neighbors", "flat"])
def test_each_expert_learns_alone(experts, tmp_path):
    tagger = Tagger(TAXONOMY, config=QUICK["hybrid"] | {"experts": experts})
    tagger.fit(toy_corpus(400), validation=toy_corpus(150, seed=1)).save(tmp_path)
    assert Tagger.load(tmp_path).score(toy_corpus(80, seed=2), assigned=experts == "flat") > 0.85


def test_a_crowd_of_children_is_clustered_out_of_sight(crowded):
    tree, test = crowded.predictor_.scorer.shared.tree, toy_corpus(60, 2, CROWDED)
    assert tree.root > len(CROWDED)
    assert np.diff(tree.children.indptr).max() <= MOST_CHILDREN
    assert min(review.evaluate(crowded, test, task=task)["micro_f1"] for task in ("tag", "half", "refine2")) > 0.8
    for answer in crowded.suggest(test.texts):
        assert_consistent(CROWDED, answer)


def test_an_expert_that_gains_nothing_does_not_run(monkeypatch, usual_ranker):
    coded = Taxonomy(replace(label, name=f"Q{number:04}") for number, label in enumerate(TAXONOMY))
    tagger = Tagger(coded, config=QUICK["hybrid"]).fit(toy_corpus(300), validation=toy_corpus(300, seed=1))
    monkeypatch.setattr("hiergraph.experts.names.model.NamesExpert.propose", None)  # these texts name no label
    assert min(tagger.score(toy_corpus(40, seed=2), assigned=assigned) for assigned in (False, True)) > 0.8


@pytest.mark.parametrize("names", [True, False])
def test_where_texts_name_their_labels_one_without_examples_is_found(names):
    words = [f"{first}{second}" for first in "bcdfgh" for second in ("ax", "ex", "ix", "ox", "ux")]
    taxonomy = Taxonomy(Label(str(number), word) for number, word in enumerate(words))
    texts, labels = (
        [f"on {word} part{part}" for part in range(4) for word in words[1:]],
        [[word] for word in words[1:]] * 4,
    )
    (answer,) = Tagger(taxonomy, config={"names": names, "dim": 16}).fit(texts, labels).suggest([f"on {words[0]}"])
    assert (next(iter(answer["scores"])) == "0") == names


@pytest.mark.parametrize(
    "settings", [{"graph": True}, {"preset": "fast"}, {"names": False, "bigrams": 0, "embedded_words": 70}], ids=str
)
def test_its_settings_learn(settings):
    tagger = Tagger(TAXONOMY, config=QUICK["hybrid"] | settings).fit(toy_corpus(300), validation=toy_corpus(80, seed=1))
    assert tagger.score(toy_corpus(80, seed=2)) > 0.9
