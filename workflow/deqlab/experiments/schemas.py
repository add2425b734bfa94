"""The tables of all kinds of experiment, by name. This module is also `deqlab.tables`."""

from collections.abc import Iterable

import pyarrow as pa

from deqlab.analysis.claims import CLAIMS_TABLE
from deqlab.experiments.kinds import KINDS
from deqlab.io.tables import FORMAT_VERSION, Row, Table, read_table, write_table

__all__ = ["FORMAT_VERSION", "Row", "declared_tables", "from_rows", "read_table", "schema", "write_table"]


def declared_tables() -> dict[str, Table]:
    values = (value for kind in KINDS.values() for value in vars(kind.tables.load()).values())
    return {table.name: table for table in (CLAIMS_TABLE, *values) if isinstance(table, Table)}


def schema(name: str) -> pa.Schema:
    return declared_tables()[name].schema


def from_rows(name: str, rows: Iterable[Row]) -> pa.Table:
    return declared_tables()[name].of(rows)
