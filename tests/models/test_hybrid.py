from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from sklearn.svm import LinearSVC

from hiergraph import Corpus, InputError, Tagger, Taxonomy, review
from hiergraph.models.hybrid.drills import draw_drill
from hiergraph.models.hybrid.lexical import LexicalProblem
from hiergraph.models.hybrid.reader import Reading
from hiergraph.models.hybrid.routes import MOST_CHILDREN, Routes
from hiergraph.models.hybrid.svm import WEIGHT_UNIT
from hiergraph.models.mentions import Mentions, name_tokens
from hiergraph.models.protocol import Query
from hiergraph.taxonomy import Label
from hiergraph.text import Vocabulary
from hiergraph.training.fitted import weigh
from tests.toy import QUICK, TAXONOMY, assert_consistent, toy_corpus

ROUTES = Routes.plan(TAXONOMY, np.zeros((len(TAXONOMY), 2)))
CROWDED = Taxonomy([Label("a"), Label("b"), *(Label(f"c{n}", parents=("a", "b")[: 1 + (n < 9)]) for n in range(200))])


@pytest.fixture(scope="module")
def crowded():
    tagger = Tagger(CROWDED, config=QUICK["hybrid"], device="cpu")
    return tagger.fit(toy_corpus(900, 0, CROWDED), validation=toy_corpus(100, 1, CROWDED))


def test_a_lexical_model_equals_liblinear_on_the_documents_of_any_parent():
    corpus, random = toy_corpus(300), np.random.default_rng(0)
    labels, terms = TAXONOMY.encode(corpus.labels), sp.random(300, 20, 0.3, "csr", np.float32, random)
    nothing = [sp.csr_matrix(shape, dtype=np.float32) for shape in ((300, 2 * len(ROUTES)), (len(TAXONOMY), 20))]
    solved = LexicalProblem(Reading(terms, terms, nothing[0]), labels, np.full(300, 3), ROUTES, nothing[1], 1e-4).solve(
        0.5
    )
    weights = sp.csr_matrix((solved["weights"] * WEIGHT_UNIT, solved["terms"], solved["offsets"])).toarray()
    acoustics, physics, music = map(TAXONOMY.column, ("acoustics", "physics", "music"))
    rows = labels[:, [physics, music]].getnnz(1) > 0
    svm = LinearSVC(C=0.5).fit(terms[rows], labels[rows][:, acoustics].toarray().ravel())
    np.testing.assert_allclose(weights[acoustics], svm.coef_[0], atol=0.04)
    assert solved["gains"][acoustics, 0] == pytest.approx(svm.intercept_[0], abs=0.05)


@pytest.mark.parametrize(("noisy", "cost"), [(False, 2.0), (True, 0.5)])
def test_formulaic_texts_get_a_high_cost_and_noisy_labels_a_low_one(noisy, cost):
    taxonomy, random = Taxonomy(Label(f"{number:02}") for number in range(40)), np.random.default_rng(0)
    formulas = random.integers(300, size=3000)
    terms = sp.csr_matrix((np.ones(3000, np.float32), formulas, np.arange(3001)))
    labels = sp.csr_matrix(random.random((3000, 40)) < 0.3 if noisy else (random.random((300, 40)) < 0.3)[formulas])
    routes = Routes.plan(taxonomy, np.zeros((40, 2)))
    mentions, names = (sp.csr_matrix(shape, dtype=np.float32) for shape in ((3000, 2 * len(routes)), (40, 300)))
    assert (
        LexicalProblem(Reading(terms, terms, mentions), labels, np.ones(3000, int), routes, names, 0.01).best_cost()
        == cost
    )


@pytest.mark.parametrize("from_level", [1, 2])
@pytest.mark.parametrize("kind", ["dag", "crowded"])
def test_the_native_walk_equals_the_dense_one(trained, crowded, monkeypatch, kind, from_level):
    model = (crowded if kind == "crowded" else trained("hybrid"))._trained().model
    taxonomy, corpus = model.taxonomy, toy_corpus(30, 2, model.taxonomy)
    texts = [f"{text[:40]} jazz c7" for text in corpus.texts]
    query = Query.given(
        taxonomy.encode([labels[:1] * (row % 2) for row, labels in enumerate(corpus.labels)]), from_level
    )
    rejected = taxonomy.encode([[taxonomy.ids[row % 13]] for row in range(30)], close=False) > query.known
    query = replace(query, rejected=rejected, probed=taxonomy.encode(corpus.labels[::-1]), width=4)
    native = weigh(model, texts, query)
    monkeypatch.setattr(model, "_walk_natively", model._walk_densely)
    dense = weigh(model, texts, query)
    assert (native.offsets.tolist(), native.columns.tolist()) == (dense.offsets.tolist(), dense.columns.tolist())
    np.testing.assert_allclose(native.features, dense.features, atol=0.02)


def test_a_crowd_of_children_is_clustered_out_of_sight(crowded):
    routes, test = crowded._trained().model.routes, toy_corpus(60, 2, CROWDED)
    assert routes.root > len(CROWDED)
    assert np.diff(routes.children.indptr).max() <= MOST_CHILDREN
    assert min(review.evaluate(crowded, test, task=task)["micro_f1"] for task in ("tag", "half", "refine2")) > 0.8
    for answer in crowded.suggest(test):
        assert_consistent(CROWDED, answer)


def test_like_labels_share_a_cluster():
    flat = Taxonomy(Label(f"{number:03}") for number in range(256))
    routes = Routes.plan(flat, np.eye(2)[np.arange(256) % 2])
    assert not set(routes.homes[:256:2]) & set(routes.homes[1:256:2])


def test_a_drill_judges_the_unknown_children_of_true_labels():
    truth, seen = TAXONOMY.encode([["jazz", "tennis"]]), set()
    for _ in range(100):
        drill = draw_drill(truth, np.array([3]), ROUTES, torch.device("cpu"))
        known, judged = ({TAXONOMY.ids[node] for node in nodes} for nodes in (drill.known_nodes, drill.nodes))
        children = {"science", "arts", "sport", "music", "painting", "tennis", "rowing", "jazz", "acoustics"}
        assert judged == {id for id in children - known if TAXONOMY.level(id) >= drill.tasks}
        true = {TAXONOMY.ids[node] for node in drill.nodes[drill.places][drill.truth > 0]}
        assert true == set(TAXONOMY.close(["jazz", "tennis"])) - known
        assert known == set(TAXONOMY.close(known))
        seen.add(int(drill.tasks))
    assert seen == {0, 1, 2, 3}


def test_mentions_by_hand():
    taxonomy = Taxonomy([Label("a", "Arts"), Label("b", "Studies of Music (old)", ("a",), ("Song", "780"))])
    vocabulary = Vocabulary(["arts", "studies", "study", "of", "music", "song", "780"])
    mentions = Mentions.fit(*name_tokens(taxonomy), vocabulary, np.array([2, 4, 3, 1.1, 5, 21, 9]))
    found = mentions.find(vocabulary.encode(["music study", "music 780", "arts song"]), taxonomy.parents)
    np.testing.assert_allclose(found.toarray(), [[0, 0.6, 0.6, 0.6], [0, 0, 0, 0], [0.1, 1, 1, 1]], atol=1e-6)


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


@pytest.mark.parametrize("settings", [{"graph": True}, {"names": False, "bigrams": 0, "embedded_words": 70}], ids=str)
def test_its_settings_learn(settings):
    tagger = Tagger(TAXONOMY, config=QUICK["hybrid"] | settings).fit(toy_corpus(300), validation=toy_corpus(80, seed=1))
    assert tagger.score(toy_corpus(80, seed=2)) > 0.9


@pytest.fixture(scope="module")
def minilm():
    transformers = pytest.importorskip("transformers", reason="the extra `encoders` is not installed")
    try:
        transformers.AutoConfig.from_pretrained(name := "sentence-transformers/all-MiniLM-L6-v2")
    except OSError:
        pytest.skip("the model hub cannot be reached")
    return name


def pets_and_food(*texts):
    taxonomy = Taxonomy([Label("1", "Animals"), Label("2", "Cooking")])
    return Corpus(taxonomy, texts=list(texts), labels=[[taxonomy.ids[row % 2]] for row in range(len(texts))])


def test_an_encoder_knows_unseen_words_is_cached_and_travels_with_the_model(minilm, tmp_path, monkeypatch):
    train = pets_and_food("dog", "soup", "cat", "bread", "horse", "pasta", "wolf", "cake", "mouse", "salad")
    validation, unseen = pets_and_food("tiger", "pizza", "fox", "stew"), ["giraffe", "lasagna"]
    tagger = Tagger(train.taxonomy, config={"encoder": minilm}).fit(train, validation=validation)
    assert tagger.predict(unseen) == [["1"], ["2"]]
    tagger.save(tmp_path / "model")
    monkeypatch.setattr("transformers.AutoModel.from_pretrained", None)
    loaded = Tagger.load(tmp_path / "model")
    assert loaded.predict(["zebra", "", "\ud800"])[0] == ["1"]
    monkeypatch.setattr("hiergraph.text.encoders.Encoder._encode", None)
    assert loaded.suggest(unseen) == tagger.suggest(unseen)


def test_fine_tuning_moves_an_encoder_from_a_folder(minilm, tmp_path):
    from transformers import AutoModel, AutoTokenizer

    start, corpus = AutoModel.from_pretrained(minilm, num_hidden_layers=1), pets_and_food("dog", "soup")
    for part in (start, AutoTokenizer.from_pretrained(minilm)):
        part.save_pretrained(tmp_path)
    for finetune in (False, True):
        config = {"encoder": tmp_path, "finetune": finetune, "epochs": 1}
        network = Tagger(corpus.taxonomy, config=config).fit(corpus, validation=corpus)._trained().model.encoder.network
        assert torch.equal(*(each.embeddings.LayerNorm.bias.cpu() for each in (start, network))) != finetune
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="cannot load the encoder"):
        Tagger(corpus.taxonomy, config={"encoder": tmp_path / "empty"}).fit(corpus)
