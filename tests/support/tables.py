"""A run's tables, from rows that a test makes up."""

from deqlab.analysis.claims import CLAIMS_TABLE
from deqlab.experiments.bounds import tables as bounds
from deqlab.experiments.shift import tables as shift
from deqlab.io.tables import Table, write_table
from deqlab.reporting.results import Results
from deqlab.stages.tables import SOURCES

_DECLARED = (CLAIMS_TABLE, SOURCES, *vars(shift).values(), *vars(bounds).values())
TABLES = {table.name: table for table in _DECLARED if isinstance(table, Table)}


def write_tables(folder, rows):
    """Write every table. Those that `rows` does not name are empty."""
    for name, table in TABLES.items():
        write_table(folder / f"{name}.parquet", table.of(rows.get(name, [])), {})
    return Results(folder)
