"""Patent: US patents under four levels of classes (Huang et al., 2019)."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from hiergraph.corpus import Corpus
from hiergraph.datasets.dataset import Dataset, json_rows
from hiergraph.datasets.downloads import drive, member
from hiergraph.errors import warn
from hiergraph.taxonomy import Label, Taxonomy

ARCHIVE = drive("patent.zip", "1So3unr5p_vlYq31gE0Ly07Z2XTvD5QlM")
_LEVELS = ("section", "subsection", "group", "subgroup")


def read_patent(folder: Path) -> Dataset:
    """Read Patent, downloading it if needed. A label's id is its level's name and number, as in `group-136`."""
    files = (member(folder, ARCHIVE, f"{split}*.json") for split in ("train", "val", "test"))
    splits = [[_compact(row) for row in json_rows(file, "title", "abstract", *_LEVELS)] for file in files]
    rows = [row for split in splits for row in split]
    labels = [Label(f"section-{number}") for row in rows for number in row["section"]]
    for upper, lower in pairwise(_LEVELS):
        parents = infer_parents([row[upper] for row in rows], [row[lower] for row in rows])
        labels += [Label(f"{lower}-{child}", parents=(f"{upper}-{parent}",)) for child, parent in parents.items()]
    warn("Patent's files give no parents, so they are inferred from co-occurrence and the order of the numbers")
    taxonomy = Taxonomy(labels)

    def corpus(split: list[dict[str, Any]]) -> Corpus:
        ids = [[f"{level}-{number}" for level in _LEVELS for number in row[level]] for row in split]
        return Corpus(taxonomy, [row["id"] for row in split if "id" in row], [row["text"] for row in split], ids)

    return Dataset(taxonomy, *map(corpus, splits))


def infer_parents(uppers: Sequence[Sequence[int]], lowers: Sequence[Sequence[int]]) -> dict[int, int]:
    """Infer each label's parent from co-occurrence, given each document's labels at two adjacent levels.

    Of all assignments in which a higher child number never has a lower parent number, it picks the one in which
    children and parents co-occur most.
    """
    (parents, above), (children, below) = _marks(uppers), _marks(lowers)
    together = (below.T @ above).toarray()
    # A parent is on every document of its child. Of several such labels, the rarest is the likeliest.
    totals = together / below.getnnz(0)[:, None] + 1e-4 * together / above.getnnz(0)
    for row in range(1, len(totals)):
        totals[row] += np.maximum.accumulate(totals[row - 1])
    found, last = {}, len(parents) - 1
    for row in reversed(range(len(totals))):
        last = int(totals[row, : last + 1].argmax())
        found[children[row]] = parents[last]
    return found


def _compact(row: dict[str, Any]) -> dict[str, Any]:
    return {"text": " ".join(row.pop("title") + row.pop("abstract")), **row}


def _marks(rows: Sequence[Sequence[int]]) -> tuple[list[int], sp.csr_matrix]:
    numbers, columns = np.unique([number for row in rows for number in set(row)], return_inverse=True)
    offsets = np.cumsum([0, *(len(set(row)) for row in rows)])
    return numbers.tolist(), sp.csr_matrix((np.ones(len(columns)), columns, offsets))
