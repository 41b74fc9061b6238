"""Applying the lessons of a former model to the records that a new one is to be trained on."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby

import numpy as np

from hiergraph.corpus import Corpus
from hiergraph.errors import InputError, counted, warn_count
from hiergraph.records.changes import RowChanges
from hiergraph.records.lesson import CONTENT, Lesson, LoggedRecord
from hiergraph.records.matching import Likeness, Matcher
from hiergraph.records.private import Entry, PrivateRecords, content_of
from hiergraph.records.table import IdKind, RecordTable, Role
from hiergraph.taxonomy import Taxonomy
from hiergraph.text import tokenize
from hiergraph.text.fingerprints import fingerprints, name_hashes
from hiergraph.text.sampling import sample_rows

# So many texts are enough to tell the common words from the rare ones.
_MOST_COUNTED = 2000


def lessons_of_log(log: Sequence[LoggedRecord], corpus: Corpus, match: str | None) -> list[Lesson]:
    """The lessons of a log, in a corpus's taxonomy. `match` is for those that were given none, and have ids."""
    _count_unknown_labels(log, corpus.taxonomy)
    lessons = []
    for _, logged in groupby(_with_texts(log, corpus), lambda record: record.lesson):
        lesson = Lesson.from_log(list(logged), corpus.taxonomy)
        takes_match = lesson.match is None and all(lesson.corpus.has_own_id)
        lessons.append(replace(lesson, match=match) if takes_match else lesson)
    return lessons


def with_lessons(corpus: Corpus, lessons: Sequence[Lesson]) -> Corpus:
    """The records that a model of this corpus would have after these lessons. An ambiguous one raises `InputError`."""
    table = RecordTable.of(corpus, Role.LEARNED)
    taught_ids = name_hashes(id for lesson in lessons for id in lesson.corpus.ids)
    taught_texts = fingerprints(text for lesson in lessons for text in lesson.corpus.texts)
    may_be_taught = np.isin(table.id_hashes, taught_ids) | np.isin(table.text_hashes, taught_texts)
    keys = table.keys.tolist()
    entries = {
        keys[row]: Entry(corpus.ids[row], content_of(corpus.record(row)))
        for row in np.flatnonzero(may_be_taught).tolist()
    }
    matcher = Matcher(table, PrivateRecords(entries), lessons, _likeness_by_words(corpus.texts))
    for lesson in lessons:
        matcher.apply(lesson)
    changes = RowChanges.of(table, corpus.taxonomy, matcher.drafts)
    # A lesson that found its record by the text leaves it the id that it had.
    ids = [changes.entries[key].id for key in changes.taught.table.keys.tolist()]
    taught = replace(
        changes.taught.corpus,
        ids=["" if id is None else id for id in ids],
        has_own_id=(changes.taught.table.id_kinds == IdKind.OWN).tolist(),
    )
    joined = Corpus.concatenate([corpus.subset(np.flatnonzero(changes.stays)), taught])
    # The model is to remember the training file's columns, whatever those of the lessons were called.
    return replace(
        joined,
        text_columns={name: joined.text_columns[name] for name in corpus.text_columns},
        fields={name: joined.fields[name] for name in corpus.fields},
        links={name: joined.links[name] for name in corpus.links},
    )


def _count_unknown_labels(log: Sequence[LoggedRecord], taxonomy: Taxonomy) -> None:
    """Warn of the labels of a log that a taxonomy lacks."""
    records = [json.loads(logged.document) for logged in log]
    ids = {id for record in records for key in ("labels", "rejected") for id in record.get(key, ())}
    unknown = sorted(id for id in ids if not taxonomy.lookup.knows(id))
    if unknown:
        cause = f"the taxonomy lacks {{}} of the lessons, such as {unknown[0]!r}"
        warn_count(len(unknown), "label", f"{cause}; the rest is learned")


def _with_texts(log: Sequence[LoggedRecord], corpus: Corpus) -> list[LoggedRecord]:
    """A log in which each record that was logged without its text has it from a corpus."""
    rows = {text_hash: row for row, text_hash in enumerate(fingerprints(corpus.texts).tolist())}
    (no_text,) = fingerprints([""]).tolist()
    whole = []
    for logged in log:
        record = json.loads(logged.document)
        if "text" in record or logged.text_hash == no_text:
            whole.append(logged)
        elif logged.text_hash in rows:
            content = {key: part for key, part in corpus.record(rows[logged.text_hash]).items() if key in CONTENT}
            whole.append(logged._replace(document=json.dumps(content | record)))
    if lacking := len(log) - len(whole):
        cause = "the model kept no texts (keep_texts=false), and the training documents lack those"
        raise InputError(f"{cause} of {counted(lacking, 'taught record')}")
    return whole


def _likeness_by_words(texts: Sequence[str]) -> Likeness:
    """Compares texts as `shared_weight` does, before there is a model: each word weighs its IDF among these texts."""

    @cache
    def frequencies() -> Counter[str]:
        return Counter(word for row in sample_rows(texts, _MOST_COUNTED) for word in set(tokenize(texts[row])))

    def squared_weight(words: set[str]) -> float:
        documents = min(len(texts), _MOST_COUNTED)
        return sum((1 + math.log((1 + documents) / (1 + frequencies()[word]))) ** 2 for word in words)

    def likeness(former: int | str, text: str) -> float:
        first = set(tokenize(former if isinstance(former, str) else texts[former]))
        second = set(tokenize(text))
        if not first & second:
            return 0.0
        return squared_weight(first & second) / min(squared_weight(first), squared_weight(second))

    return likeness
