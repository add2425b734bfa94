import pytest

from deqlab.core.errors import DamagedFile
from deqlab.core.project import ROOT
from deqlab.experiments.claims import TABLES
from deqlab.io.tables import Table, read_table, write_table

TABLE = Table("scores", "seed:int value")


def test_a_misspelt_key_is_an_error_and_a_missing_one_is_null():
    assert TABLE.of([{"seed": 1}]).to_pylist() == [{"seed": 1, "value": None}]
    with pytest.raises(ValueError, match=r"scores.*'valeu'"):
        TABLE.of([{"seed": 1, "value": 2}, {"seed": 2, "valeu": 3}])


@pytest.mark.parametrize("kept", [0, 4, 100, -1])
def test_a_truncated_table_is_named(tmp_path, kept):
    path = tmp_path / "scores.parquet"
    write_table(path, TABLE.of([{"seed": 1}]), {})
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(DamagedFile, match=r"scores\.parquet is damaged"):
        read_table(path)


def test_every_column_of_every_table_is_in_the_manual():
    manual = (ROOT / "docs/reference/tables.md").read_text(encoding="utf-8")
    words = {word for table in TABLES.values() for word in (table.name, *table.schema.names)}
    assert {word for word in words if f"`{word}`" not in manual} == set()
