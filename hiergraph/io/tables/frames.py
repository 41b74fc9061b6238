"""Read rows from Parquet files and pandas frames."""

from collections.abc import Iterator
from typing import Any

from hiergraph.errors import InputError
from hiergraph.io.files import Source, opened
from hiergraph.io.records import Row


def read_parquet(path: Source) -> Iterator[Row]:
    """Yield the rows of a Parquet file."""
    import pyarrow
    import pyarrow.parquet

    # Given a name, pyarrow would take it for a URL where it can.
    with opened(path) as file:
        try:
            table = pyarrow.parquet.ParquetFile(file)
            header, batches = tuple(table.schema_arrow.names), table.iter_batches(1000)
            rows = (row for batch in batches for row in zip(*(each.to_pylist() for each in batch.columns), strict=True))
            for number, row in enumerate(rows, 1):
                yield Row(f"row {number}", header, row)
        except pyarrow.ArrowException as error:
            raise InputError(f"{path}: not a Parquet file, or a damaged one ({error})") from None


def read_frame(frame: Any) -> Iterator[Row]:
    """Yield the rows of a pandas frame. A named index counts as a column."""
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    header = tuple(map(str, frame.columns))
    for place, *values in frame.astype(object).where(frame.notna(), None).itertuples(name=None):
        yield Row(f"row {place}", header, [value.tolist() if hasattr(value, "tolist") else value for value in values])
