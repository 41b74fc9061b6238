import numpy as np
import pytest

from hiergraph import Tagger, Taxonomy
from hiergraph.taxonomy import Label
from hiergraph.text import Vocabulary
from hiergraph.text.similar_words import SimilarWords
from hiergraph.text.subwords import Subwords
from hiergraph.text.tokens import Spans
from hiergraph.text.vocabulary import read_words


def test_a_common_word_gives_its_start_and_other_words_all_their_five_grams():
    vocabulary = Vocabulary(["kalastus", "kalastaja", "on"])
    subwords = Subwords.fit(vocabulary, np.array([900, 3, 3]), 1000, 99)
    found = subwords.encode(*read_words(vocabulary, ["kalastus", "kalastaja", "on", "merikalastajat"], 9))
    common, rare, short, unknown = (set(each) - {-1} for each in np.split(found.ids, found.offsets[1:-1]))
    # _kala | _kala kalas alast lasta astaj staja taja_ | _on_ | and of the last word, kalas to staja
    assert [len(each) for each in (common, rare, short, unknown)] == [1, 7, 1, 5]
    assert common < rare
    assert unknown < rare


def test_similar_words_by_hand():
    similar = SimilarWords.fit(Spans.of(["markt", "art"]))
    found = similar.find(Spans.of(["markt", "marktes", "arbeitsmarkt", "arts", "article", "x"])).to_matrix(2).toarray()
    # _mar mark arkt rkt_: "markte" shares three of its five, and the compound three of its eleven.
    assert found[:, 0] == pytest.approx([1, 3 / 4**0.75 / 5**0.25, 3 / 4**0.75 / 11**0.25, 0, 0, 0])
    assert found[:, 1] == pytest.approx([0, 0, 0, 1, 0, 0])


@pytest.mark.parametrize("subwords", [0, 1000])
def test_subwords_tag_forms_that_no_training_text_has(subwords):
    stems, taxonomy = {"1": "kalastus", "2": "puutarha"}, Taxonomy([Label("1"), Label("2")])
    texts = [
        f"{stem}{ending} sivu" for stem in stems.values() for ending in ("", "ta", "seura", "lehti", "opas", "kirja")
    ]
    tagger = Tagger(taxonomy, config={"experts": "linear", "subwords": subwords}).fit(texts, [["1"]] * 6 + [["2"]] * 6)
    assert (tagger.predict(["merikalastusväline", "kotipuutarhassa"]) == [["1"], ["2"]]) == bool(subwords)
