import numpy as np
import pytest

from hiergraph import Tagger
from hiergraph.text.sampling import sample_rows
from tests.toy import TAXONOMY

TEXTS = [f"text {number}" for number in range(60)]


def sample(texts, most):
    return {texts[row] for row in sample_rows(texts, most)}


def test_few_texts_are_all_kept_once_and_in_their_order():
    assert sample_rows(["b", "a", "b", "c"], 3).tolist() == [0, 1, 3]
    assert sample_rows([], 3).tolist() == []


def test_the_sample_does_not_depend_on_the_order():
    assert sample(TEXTS, 20) == sample(TEXTS[::-1], 20)


def test_one_more_text_replaces_at_most_one():
    for count in range(1, len(TEXTS)):
        before, after = sample(TEXTS[:count], 20), sample(TEXTS[: count + 1], 20)
        assert len(after) == min(count + 1, 20)
        assert after - before <= {TEXTS[count]}


@pytest.mark.filterwarnings("ignore:the model has met no labelled document")
@pytest.mark.parametrize(("given", "used"), [(4999, 4999), (5000, 5000), (5001, 5000)])
def test_training_uses_every_unlabelled_text_up_to_the_limit(given, used):
    tagger = Tagger(TAXONOMY).fit(unlabelled=[f"text {number}" for number in range(given)])
    model = tagger.predictor_.scorer
    zero_shot = model.experts["zero_shot"].scorer.terms

    def texts_counted(reader):
        """No text has the word "jazz", so its idf is `log(1 + texts) + 1`."""
        return round(float(np.expm1(reader.tfidf.idf[reader.vocabulary.words.index("jazz")] - 1)))

    assert texts_counted(zero_shot) == used
    assert texts_counted(model) == used + 1  # an empty text stands in for the labelled ones
