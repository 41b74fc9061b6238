"""Read rows from a list of dicts."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from hiergraph.errors import Problems
from hiergraph.io.documents.columns import Columns
from hiergraph.io.records import Row
from hiergraph.io.tables.cells import heading


def read_dicts(dicts: Sequence[Any], columns: Columns, problems: Problems, *, one_text_suffices: bool) -> Iterator[Row]:
    """Yield a row for each dict. A named column of ids or text that it lacks is empty, if another dict has it.

    With `one_text_suffices`, a column of text may be in no dict, as long as one of the named ones is.
    """
    problems.form = "dicts"
    keys = {key for item in dicts if isinstance(item, Mapping) for key in item}
    present = set(map(heading, keys))
    if one_text_suffices and not present.isdisjoint(map(heading, columns.text)):
        present.update(map(heading, columns.text))
    named = [name for name in (columns.id, *columns.text) if name and heading(name) in present]
    for number, item in enumerate(dicts):
        if not isinstance(item, Mapping):
            problems.add(f"row {number}", f"expected a dict, got {type(item).__name__}")
            continue
        own = set(map(heading, item)) if named else set()
        cells = {str(key): _plain_value(value) for key, value in item.items()}
        cells |= {name: None for name in named if heading(name) not in own}
        yield Row(f"row {number}", tuple(cells), list(cells.values()), is_object=True)


def _plain_value(value: Any) -> Any:
    """Turn the values of numpy and pandas into Python's own, and a missing one into None."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[D]")
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas need not be installed
        return None
    return value.tolist() if hasattr(value, "tolist") else value
