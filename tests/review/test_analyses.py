import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity

from hiergraph import InputError, review
from tests.toy import TAXONOMY, toy_corpus


def test_the_correlations_are_a_softmax_of_cosines(trained, tmp_path):
    ids, matrix = review.label_correlations(trained("hvhmc"))
    model = trained("hvhmc").predictor_.scorer
    weights = np.exp(0.5 * model.horizontal[0].log_gain.exp().item() * cosine_similarity(model.labels[:3]))
    assert ids == ["arts", "science", "sport"]
    np.testing.assert_allclose(matrix, weights / weights.sum(1, keepdims=True), atol=1e-6)
    review.plot_correlations(trained("hvhmc"), tmp_path / "heatmap.svg")
    assert "Science" in (tmp_path / "heatmap.svg").read_text()
    with pytest.raises(InputError, match="hvhmc"):
        review.label_correlations(trained("hybrid"))


def test_recall_on_the_nearest_documents_equals_a_plain_count(trained):
    tagger, corpus = trained("hvhmc"), toy_corpus(60, seed=2)
    corpus.texts = [" ".join(text.split()[:5]) for text in corpus.texts]
    model, chosen, found = tagger.predictor_.scorer, tagger.predict(corpus), []
    documents = model.embed(model.vocabulary.encode(corpus.texts)).numpy()
    for id, cosines in zip(TAXONOMY.ids, cosine_similarity(model.labels, documents - documents.mean(0)), strict=True):
        found += [id in chosen[row] for row in np.argsort(-cosines)[:20] if id in TAXONOMY.close(corpus.labels[row])]
    recalls, overall = review.nearest_recall(tagger, corpus, [20, 99]), review.evaluate(tagger, corpus)["micro_recall"]
    assert recalls == pytest.approx({20: np.mean(found), 99: overall, "all": overall})
    assert recalls[20] > overall
