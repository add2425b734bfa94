"""A figure is kept only if all that its notebook read can be seen, and is unchanged."""

import pandas as pd
import pytest

from deqlab.core.project import NOTEBOOKS
from deqlab.io.tables import Table, write_table
from deqlab.reporting.notebook_inputs import are_unchanged, contents, is_traceable, recording
from deqlab.reporting.results import Results

ROWS = [{"name": "a", "value": 1.0, "levels": [1.0, 2.0]}, {"name": None, "value": None, "levels": []}]
COLUMNS = "name:text value levels:floats"


def write(folder, rows=ROWS, columns=COLUMNS, digest="first", name="mine"):
    write_table(folder / f"tables/{name}.parquet", Table(name, columns).of(rows), {"digest": digest})


def test_every_built_in_notebook_can_be_traced():
    assert [path.name for path in NOTEBOOKS.glob("*.py") if not is_traceable(path.read_text("utf-8"))] == []


@pytest.mark.parametrize(
    "code",
    [
        "import pyarrow.dataset",
        "from subprocess import run",
        "def f():\n    import my_helpers",
        "from . import near",
        "from deqlab import load_model",
        "import numpyro",
        "pd.read_parquet(tables)",
        "!ls {tables}",
    ],
)
def test_code_that_may_read_unseen_cannot_be_traced(code):
    assert not is_traceable(code)


def test_each_file_that_was_read_or_looked_for_is_recorded(tmp_path):
    run, other = tmp_path / "run", tmp_path / "other"
    for folder, name in ((run, "mine"), (run, "unread"), (other, "mine")):
        write(folder, name=name)
    (run / "notes.csv").write_text("a\n1\n")
    with recording(run) as read:
        Results(run / "tables").table("mine")
        Results(other / "tables").table("mine")
        pd.read_csv(run / "notes.csv")
        (run / "figure.txt").write_text("written, and so no input")
        with pytest.raises(FileNotFoundError):
            Results(run / "tables").table("later")
    Results(run / "tables").table("unread")
    earlier = contents(run, read)
    assert set(earlier) == {"tables/mine.parquet", "tables/later.parquet", "notes.csv", f"{other}/tables/mine.parquet"}
    assert are_unchanged(run, earlier)
    write(run, name="later")
    assert not are_unchanged(run, earlier)


@pytest.mark.parametrize(
    ("change", "is_same"),
    [
        ({"digest": "second"}, True),
        ({"rows": ROWS[::-1]}, False),
        ({"rows": [ROWS[0] | {"levels": [1.0, 2.5]}, ROWS[1]]}, False),
        ({"rows": [ROWS[0], ROWS[1] | {"value": 0.0}]}, False),
        ({"columns": f"{COLUMNS} more"}, False),
    ],
)
def test_a_table_counts_by_its_contents_and_not_by_the_job_that_wrote_it(tmp_path, change, is_same):
    write(tmp_path)
    earlier = contents(tmp_path, ["tables/mine.parquet"])
    write(tmp_path, **change)
    assert are_unchanged(tmp_path, earlier) == is_same
