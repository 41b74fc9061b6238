"""Small made-up taxonomies and corpora whose right answers are known."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

from hiergraph import Corpus, Taxonomy
from hiergraph.taxonomy import Label

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real corpora in ../shared are absent")

PARENTS = {
    **{"science": (), "arts": (), "sport": ()},
    **{"physics": ("science",), "biology": ("science",), "music": ("arts",), "painting": ("arts",)},
    **{"tennis": ("sport",), "rowing": ("sport",), "optics": ("physics",), "jazz": ("music",)},
    **{"acoustics": ("physics", "music"), "unused": ("biology",)},
}
TAXONOMY = Taxonomy(Label(id, id.title(), parents) for id, parents in PARENTS.items())
# Settings under which each model learns the toy corpus in a second or two.
QUICK = {
    "hybrid": {"dim": 32, "epochs": 6},
    "hvhmc": {"dim": 32, "epochs": 8, "learning_rate": 0.02},
    "hector": {"word_dim": 16, "label_dim": 32, "feedforward": 32, "epochs": 12, "learning_rate": 0.01},
}


def toy_corpus(count, seed=0, taxonomy=TAXONOMY):
    """Each label has five words of its own, such as `x3jazz`. They stand among words that mean nothing."""
    random = np.random.default_rng(seed)
    topics = [id for id in taxonomy.ids if taxonomy.level(id) > 1 and id != "unused"]
    above = {id: taxonomy.close([id]) for id in topics}
    texts, labels = [], []
    for _ in range(count):
        labels.append(random.choice(topics, random.integers(1, 3), replace=False).tolist())
        closed = sorted({id for topic in labels[-1] for id in above[topic]}, key=taxonomy.column)
        words = [f"x{number}{id}" for id in closed for number in random.integers(5, size=3)]
        texts.append(" ".join(random.permutation(words + [f"noise{number}" for number in random.integers(50, size=5)])))
    return Corpus(taxonomy, texts=texts, labels=labels)


def write_corpus(path, corpus):
    rows = zip(corpus.ids, corpus.texts, corpus.labels, strict=True)
    return write_rows(path, [{"id": id, "text": text, "labels": labels} for id, text, labels in rows])


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def write_taxonomy(path, taxonomy=TAXONOMY):
    rows = [f"{label.id}\t{parent}\t{label.name}\n" for label in taxonomy for parent in label.parents or [""]]
    path.write_text("id\tparent\tname\n" + "".join(rows), encoding="utf-8")
    return path


def json_rows(text):
    return [json.loads(line) for line in text.splitlines()]


def assert_consistent(taxonomy, answer, known=()):
    held = set(taxonomy.close(known))
    assert not held & {*answer["labels"], *answer["scores"]}
    assert set(taxonomy.close(answer["labels"])) <= held | set(answer["labels"])
    assert set(answer["labels"]) <= set(answer["scores"])
    for label, score in answer["scores"].items():
        assert 0 < score <= 1
        assert all(parent in held or answer["scores"][parent] >= score for parent in taxonomy[label].parents)


@st.composite
def dags(draw, most=8):
    labels = []
    for number in range(draw(st.integers(1, most))):
        parents = draw(st.sets(st.integers(0, number - 1), max_size=3)) if number else ()
        labels.append(Label(f"n{number}", parents=tuple(f"n{parent}" for parent in parents)))
    return Taxonomy(labels)
