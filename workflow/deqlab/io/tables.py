"""A table's columns, and its Parquet file."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from deqlab.core.errors import DamagedFile, InputError
from deqlab.io.files import atomic

FORMAT_VERSION = 1

Row = dict[str, Any]
_TYPES = {
    "text": pa.string(),
    "int": pa.int64(),
    "float": pa.float64(),
    "bool": pa.bool_(),
    "texts": pa.list_(pa.string()),
    "ints": pa.list_(pa.int64()),
    "floats": pa.list_(pa.float64()),
}


@dataclass(frozen=True)
class Table:
    """`columns` are words such as `seed:int`. One without a type holds floats."""

    name: str
    columns: str

    @cached_property
    def schema(self) -> pa.Schema:
        columns = (column.partition(":") for column in self.columns.split())
        return pa.schema([(column, _TYPES[kind or "float"]) for column, _, kind in columns])

    def of(self, rows: Iterable[Row]) -> pa.Table:
        """Build the table. A column that a row lacks is null."""
        rows = list(rows)
        unknown = {key for row in rows for key in row} - set(self.schema.names)
        if unknown:
            raise ValueError(
                f"the table {self.name} has no column {min(unknown)!r}, only {', '.join(self.schema.names)}"
            )
        return pa.Table.from_pylist(rows, self.schema)

    def pick(self, row: Mapping[str, Any]) -> Row:
        """Return the entries that have a column, from values that were computed for more than this table."""
        return {key: value for key, value in row.items() if key in self.schema.names}


def write_table(path: Path, table: pa.Table, provenance: Mapping[str, str]) -> None:
    metadata = {"deqlab": json.dumps({"format_version": FORMAT_VERSION, **provenance})}
    with atomic(path) as temporary, temporary.open("wb") as file:
        pq.write_table(table.replace_schema_metadata(metadata), file, compression="zstd")


def read_table(path: Path) -> pa.Table:
    with path.open("rb") as file:
        try:
            table = pq.ParquetFile(file).read()
            version = json.loads((table.schema.metadata or {})[b"deqlab"])["format_version"]
        except (pa.ArrowException, OSError, KeyError) as error:
            raise DamagedFile(f"{path} is damaged, or was not written by deqlab ({error})") from error
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}: upgrade deqlab to read it")
    return table.replace_schema_metadata(None)
