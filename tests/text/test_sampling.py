from hiergraph.text.sampling import sample_rows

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
