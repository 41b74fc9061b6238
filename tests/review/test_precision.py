import numpy as np
import pytest
from scipy.stats import binomtest

from hiergraph import InputError, Tagger, metrics, review
from hiergraph.inference.precision import wilson_lower_bound
from tests.toy import QUICK, TAXONOMY, json_rows, toy_corpus


def hard(count, seed):
    corpus = toy_corpus(count, seed)
    corpus.texts = [" ".join(text.split()[:3]) for text in corpus.texts]
    return corpus


@pytest.fixture(scope="module")
def tagger():
    return Tagger(TAXONOMY, config=QUICK["hybrid"]).fit(hard(600, 0), validation=hard(800, 1))


@pytest.mark.parametrize(("hits", "given"), [(9, 10), (900, 1000), (5, 5), (0, 3)])
def test_the_bound_is_wilsons(hits, given):
    expected = binomtest(hits, given, alternative="greater").proportion_ci(0.95, "wilson").low
    assert wilson_lower_bound(np.array(hits), np.array(given)) == pytest.approx(expected, abs=1e-4)


def test_the_precision_holds_on_new_documents_and_the_recall_is_as_promised(tagger):
    test = hard(800, 2)

    def figures(**options):
        chosen = [answer["labels"] for answer in tagger.suggest(test.texts, **options)]
        return metrics.f1_scores(TAXONOMY.encode(test.labels), TAXONOMY.encode(chosen, close=False))

    assert figures()["micro_precision"] < 0.94 < figures(min_precision=0.95)["micro_precision"]
    assert figures(min_precision=0.95)["micro_recall"] == pytest.approx(
        review.precision_promise(tagger, 0.95).recall, abs=0.04
    )
    assert figures(min_precision=0.1) == figures()
    assert review.evaluate(tagger, test)["calibration_error"] < 0.03


@pytest.mark.parametrize(("precision", "cause"), [(0.9999, "support 0.9.* at most"), (90, "at most 1"), (0, "above 0")])
def test_a_precision_that_cannot_be_met_is_refused(tagger, precision, cause):
    with pytest.raises(InputError, match=cause):
        tagger.suggest(["x0jazz"], min_precision=precision)


@pytest.mark.parametrize("command", ["predict", "complete"])
def test_the_commands_say_what_recall_remains(cli, tagger, toy_folder, tmp_path, command):
    tagger.save(tmp_path)
    result = cli(command, tmp_path, toy_folder / "test.jsonl", "--min-precision", 0.95)
    kept = review.precision_promise(tagger, 0.95, task="tag" if command == "predict" else "half")
    assert f"recall {kept.recall:.3f}" in result.err
    assert all(row["scores"][label] >= kept.threshold for row in json_rows(result.out) for label in row["labels"])
