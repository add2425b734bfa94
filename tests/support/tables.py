"""A run's tables, from rows that a test makes up."""

from deqlab.experiments.claims import TABLES
from deqlab.io.tables import write_table
from deqlab.reporting.results import Results


def write_tables(folder, rows):
    """Write every table. Those that `rows` does not name are empty."""
    for name, table in TABLES.items():
        write_table(folder / f"{name}.parquet", table.of(rows.get(name, [])), {})
    return Results(folder)
