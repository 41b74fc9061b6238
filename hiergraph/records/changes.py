"""The first step of learning: the rows that some lessons, or a list of ids to forget, take away and add."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from hiergraph.corpus import Corpus
from hiergraph.errors import InputError, warn_count
from hiergraph.records.matching import Draft, state_of
from hiergraph.records.private import Entry, content_of
from hiergraph.records.table import IdKind, RecordTable, Role, as_level
from hiergraph.taxonomy import Taxonomy
from hiergraph.text.fingerprints import name_hashes


@dataclass(frozen=True)
class RowChanges:
    """How a table changes.

    Attributes:
        stays: A mask of the table's rows that stay as they are.
        corpus: The new and the changed records, each with its whole state.
        rows: Their rows, as yet without terms, and with `trained_labels` in the newest taxonomy.
        entries: Their private entries.
        former_roles: The role that each had, or -1 for a new record.
        has_other_labels: Whether each had other labels or rejections.
    """

    stays: np.ndarray
    corpus: Corpus
    rows: RecordTable
    entries: dict[int, Entry]
    former_roles: np.ndarray
    has_other_labels: np.ndarray

    @classmethod
    def of(cls, table: RecordTable, taxonomy: Taxonomy, drafts: Sequence[Draft], stays: np.ndarray) -> RowChanges:
        """The changes that a `Matcher` has drafted, beside the removal of the rows that the mask `stays` lacks."""
        taught = [draft for draft in drafts if draft.is_taught]
        stays = stays & ~_is_superseded(table, taught)
        stays[[draft.row for draft in taught if draft.row is not None]] = False
        # A record whose decisions have all been taken back leaves no row.
        taught = [draft for draft in taught if draft.state.labels or draft.state.rejected]
        corpus = Corpus.from_records(taxonomy, [_record(draft, taxonomy) for draft in taught])
        former = np.array([-1 if draft.row is None else draft.row for draft in taught], np.int64)
        rows = RecordTable.of(corpus, Role.LEARNED, table.terms.shape[1])
        rows = replace(
            rows,
            id_kinds=np.array([draft.id_kind for draft in taught], np.uint8),
            id_hashes=np.array([draft.id_hash for draft in taught], np.int64),
            field_values=_given_or_former(rows.field_values, table.field_values, former),
            links=_given_or_former(rows.links, table.links, former),
        )
        entries = [Entry(draft.id, content_of(draft.record)) for draft in taught]
        return cls(
            stays=stays,
            corpus=corpus,
            rows=rows,
            entries=dict(zip(rows.keys.tolist(), entries, strict=True)),
            former_roles=np.append(table.roles.astype(np.int64), -1)[former],
            has_other_labels=np.array([_has_other_labels(draft, table) for draft in taught], bool),
        )


def rows_to_forget(table: RecordTable, ids: Sequence[str | int]) -> np.ndarray:
    """A mask of the rows with these ids. Unknown ids are counted in a warning, unless all are unknown."""
    hashes = name_hashes(ids)
    has_id = table.id_kinds != IdKind.ROW_NUMBER
    unknown = np.flatnonzero(~np.isin(hashes, table.id_hashes[has_id]))
    if len(ids) and len(unknown) == len(ids):
        hint = "" if has_id.any() else "; it has no ids of yours, and `learn` from the same texts with ids adds them"
        raise InputError(f"the model has no record with the id {ids[0]!r}{', nor with the others' * (len(ids) > 1)}{hint}")
    if len(unknown):
        warn_count(len(unknown), "id", f"the model has no record for {{}}, such as {ids[unknown[0]]!r}")
    return has_id & np.isin(table.id_hashes, hashes)


def _is_superseded(table: RecordTable, taught: Sequence[Draft]) -> np.ndarray:
    """A mask of the validation and unlabelled rows that a lesson is about. The model learns those records now."""
    own_ids = [draft.id_hash for draft in taught if draft.id_kind == IdKind.OWN]
    same_id = (table.id_kinds == IdKind.OWN) & np.isin(table.id_hashes, np.array(own_ids, np.int64))
    same_text = np.isin(table.text_hashes, np.array([draft.text_hash for draft in taught], np.int64))
    return table.has_role(Role.VALIDATION, Role.UNLABELLED) & (same_id | same_text)


def _record(draft: Draft, taxonomy: Taxonomy) -> dict:
    return draft.record | {
        "labels": [taxonomy.ids[column] for column in sorted(draft.state.labels)],
        "rejected": [taxonomy.ids[column] for column in sorted(draft.state.rejected)],
        "complete_to_level": as_level(draft.state.limit),
    }


def _has_other_labels(draft: Draft, table: RecordTable) -> bool:
    return draft.row is not None and draft.state != state_of(table, draft.row)


def _given_or_former(given: sp.csr_matrix, former: sp.csr_matrix, former_rows: np.ndarray) -> sp.csr_matrix:
    """The given field values or links of each record, or else those of its former row."""
    keeps_former = (given.getnnz(1) == 0) & (former_rows >= 0)
    own_rows = former.shape[0] + np.arange(given.shape[0])
    return sp.vstack([former, given], "csr")[np.where(keeps_former, former_rows, own_rows)]
