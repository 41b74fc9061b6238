"""Copies of a text never stand on both sides of a split, and so never flatter a figure."""

from dataclasses import replace

import numpy as np
import pytest

from hiergraph import Corpus, InputError, Tagger, Taxonomy, review
from hiergraph.errors import InputWarning
from hiergraph.inference.arguments import as_labelled
from hiergraph.taxonomy import Label
from hiergraph.text.fingerprints import fingerprints
from hiergraph.training.splits import distinct_rows, hold_out
from tests.toy import QUICK, TAXONOMY, toy_corpus


def noise(count, seed):
    """Texts that say nothing of their labels, so that only learning by heart could be precise."""
    random, corpus = np.random.default_rng(seed), toy_corpus(count, seed)
    return replace(
        corpus, texts=[" ".join(f"w{number}" for number in random.integers(3000, size=12)) for _ in corpus.texts]
    )


def twice(corpus):
    return Corpus(
        TAXONOMY, texts=corpus.texts + [f" {text.upper()}" for text in corpus.texts], labels=corpus.labels * 2
    )


def test_copies_are_held_out_together_and_then_count_once():
    examples = as_labelled(TAXONOMY, twice(noise(100, 0)))
    held = hold_out(examples.matrices.closed, fingerprints(examples.texts), 10, np.random.default_rng(0))
    assert (held.sum(), held[:100].tolist()) == (20, held[100:].tolist())
    assert distinct_rows(examples).tolist() == list(range(100))


@pytest.mark.parametrize("count", [200, 1400], ids=["cross-fitted", "also held out"])
def test_a_corpus_of_copies_promises_no_precision_that_it_cannot_keep(count):
    tagger = Tagger(TAXONOMY, config=QUICK["hybrid"]).fit(twice(noise(count, 0)))
    with pytest.raises(InputError, match="cannot be met"):
        review.precision_promise(tagger, 0.9)


def test_validation_and_test_texts_that_are_training_texts_are_counted():
    train, fresh = noise(200, 0), noise(100, 1)
    with pytest.warns(InputWarning, match="left out 200 validation texts that also stood among the training texts"):
        tagger = Tagger(TAXONOMY, config=QUICK["hybrid"]).fit(
            train, None, (train.texts + fresh.texts, train.labels + fresh.labels)
        )
    with pytest.raises(InputError, match="cannot be met"):
        review.precision_promise(tagger, 0.9)
    with pytest.warns(InputWarning, match="left out 5 test documents that the model has learned"):
        figures = review.evaluate(tagger, Corpus.concatenate([train.subset(range(5)), fresh]))
    assert figures == review.evaluate(tagger, fresh) | {"learned": 5}


@pytest.mark.parametrize("assigned", [False, True])
@pytest.mark.parametrize("model", list(QUICK))
def test_labels_with_one_text_each_tag_those_texts(model, assigned):
    texts, labels = ["rye loaf", "leek broth", "sailing regatta", "violin sonata"], [["a"], ["b"], ["c"], ["d"]]
    tagger = Tagger(Taxonomy(Label(id) for id in "abcd"), model=model).fit(texts, labels)
    assert tagger.predict(texts, assigned=assigned) == labels
