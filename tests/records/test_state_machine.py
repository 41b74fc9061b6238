"""Whatever is done to a model, and in whatever order, it equals a plain dict of its records."""

import tempfile
from collections import Counter
from copy import copy
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from hiergraph import InputError, Tagger, Taxonomy, review
from hiergraph.corpus.container import label_lists
from hiergraph.scoring.reading import Reading
from hiergraph.taxonomy import Label
from hiergraph.text.fingerprints import fingerprints
from tests.toy import TAXONOMY, toy_corpus

CONFIG = {"experts": "linear,neighbors", "calibrate": False, "subwords": 0, "dim": 4, "cost": 1}
POOL = toy_corpus(24)
TRAINED = 20
# The steps are about these records: four that the model starts with, and four new ones. Odd ones have no id.
NUMBERS = st.integers(16, 23)
LABELS = ["jazz", "music", "tennis", "sport", "painting", "opera"]
EDITIONS = [
    Taxonomy([*TAXONOMY, Label("opera", "Opera", ("music",))]),
    Taxonomy(label for label in TAXONOMY if label.id != "painting"),
    Taxonomy([*(label for label in TAXONOMY if label.id != "tennis"), Label("tennis", "Tennis", ("arts",))]),
]


@dataclass
class Record:
    text: str
    labels: set = field(default_factory=set)
    rejected: set = field(default_factory=set)


def id_of(number):
    return {} if number % 2 else {"id": f"book-{number}"}


@cache
def first_model(size):
    records = [{**id_of(row), "text": POOL.texts[row], "labels": POOL.labels[row]} for row in range(TRAINED)]
    return Tagger(TAXONOMY, config=CONFIG).fit(records, validation=toy_corpus(12, seed=1))


class ModelBesideDict(RuleBasedStateMachine):
    def __init__(self, size, with_store):
        super().__init__()
        self.with_store = with_store
        self.scratch = tempfile.TemporaryDirectory()
        self.tagger = copy(first_model(size))
        self.records = {row: Record(POOL.texts[row], set(POOL.labels[row])) for row in range(TRAINED)}
        self.save_and_load()

    def teardown(self):
        self.scratch.cleanup()

    @rule(
        lesson=st.dictionaries(
            NUMBERS,
            st.tuples(st.dictionaries(st.sampled_from(LABELS), st.booleans(), min_size=1, max_size=3), st.booleans()),
            min_size=1,
            max_size=3,
        ),
        addition=st.sampled_from(["", " noise1", " noise2 noise3"]),
    )
    def learn_and_reject(self, lesson, addition):
        rows = []
        for number, (verdicts, is_complete) in lesson.items():
            known = {label: verdict for label, verdict in verdicts.items() if label in self.tagger.taxonomy}
            labels = {label for label, verdict in known.items() if verdict}
            rejected = known.keys() - labels
            if not known:
                continue
            text = POOL.texts[number] + (addition if id_of(number) else "")
            level = None if is_complete else 0
            rows.append(
                {**id_of(number), "text": text, "labels": sorted(labels), "rejected": sorted(rejected)}
                | {"complete_to_level": level}
            )
            record = self.records.setdefault(number, Record(text))
            record.text = text
            record.labels = labels if labels and is_complete else (record.labels | labels) - rejected
            record.rejected = (record.rejected | rejected) - labels
        self.tagger.partial_fit(rows)

    @rule(number=NUMBERS.filter(id_of))
    def reuse_an_id(self, number):
        if number in self.records:
            with pytest.raises(InputError, match="--match id"):
                self.tagger.partial_fit([{**id_of(number), "text": "quite another thing", "labels": ["jazz"]}])

    @rule(number=NUMBERS.filter(id_of))
    def forget(self, number):
        if self.records.pop(number, None):
            self.tagger.forget([f"book-{number}"])
        else:
            with pytest.raises(InputError, match="no record with the id"):
                self.tagger.forget([f"book-{number}"])

    @rule(edition=st.sampled_from(EDITIONS))
    def update(self, edition):
        self.tagger = review.update(self.tagger, edition)[0]
        for record in self.records.values():
            record.labels &= set(edition.ids)
            record.rejected &= set(edition.ids)

    @rule()
    def save_and_load(self):
        folder = Path(self.scratch.name, "model")
        before = self.tagger.suggest(POOL.texts[16:], assigned=True)
        self.tagger.save(folder)
        if not self.with_store:
            Path(f"{folder}.learn.sqlite").unlink(missing_ok=True)
        self.tagger = Tagger.load(folder)
        assert self.tagger.suggest(POOL.texts[16:], assigned=True) == before

    @invariant()
    def the_table_has_the_records(self):
        predictor = self.tagger.predictor_
        table = predictor.records.subset(predictor.trained_records.rows)
        columns = (label_lists(matrix, predictor.taxonomy) for matrix in (table.labels, table.rejected))
        rows = zip(table.text_hashes.tolist(), *columns, strict=True)
        assert sorted((text, sorted(labels), sorted(rejected)) for text, labels, rejected in rows) == sorted(
            (fingerprints([each.text])[0], sorted(each.labels), sorted(each.rejected)) for each in self.records.values()
        )
        if self.with_store:
            own = {id for id in predictor.ids_of_voters() if id.startswith("book-")}
            assert own == {f"book-{number}" for number in self.records if id_of(number)}

    @invariant()
    def the_supports_count_the_records(self):
        predictor = self.tagger.predictor_
        taxonomy = predictor.taxonomy
        assert predictor.counts.documents == len(self.records)
        for reading, read in ((Reading.ASSIGNED, list), (Reading.CLOSED, taxonomy.close)):
            expected = Counter(label for record in self.records.values() for label in read(record.labels))
            assert predictor.support(reading).tolist() == [expected[id] for id in taxonomy.ids]

    @invariant()
    def no_rejected_label_is_suggested(self):
        records = list(self.records.values())
        answers = self.tagger.suggest([record.text for record in records], top_k=99, assigned=True)
        assert all(record.rejected.isdisjoint(each["scores"]) for record, each in zip(records, answers, strict=True))


@pytest.mark.parametrize("with_store", [True, False], ids=["with its store", "without"])
@pytest.mark.parametrize("size", ["small", "large"])
def test_a_model_equals_its_records(size, with_store, monkeypatch):
    if size == "large":
        monkeypatch.setattr("hiergraph.records.private.SMALL_MODEL", 0)
    quick = settings(max_examples=6, stateful_step_count=10)
    run_state_machine_as_test(lambda: ModelBesideDict(size, with_store), settings=quick)
