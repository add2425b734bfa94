"""A user's notebook is checked before anything runs."""

from types import SimpleNamespace

import pytest

from deqlab.core.errors import InputError
from deqlab.experiments.shift.settings import Experiment
from deqlab.experiments.summaries import drawable
from deqlab.stages.figure import execute
from tests.support.report import run_of


def drawn(*paths, contents=()):
    experiments = dict.fromkeys(
        ["mine", "other"], Experiment(task={"class": "mine:Task"}, train_levels=[0], test_levels=[0])
    )
    config = SimpleNamespace(figures=[str(path) for path in paths], shift_experiments=experiments, bounds=None)
    config.superseding = lambda _: []
    return drawable(run_of(config, {"mine": list(contents)}))


def notebook(path, header):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"# ---\n# jupyter:\n#   deqlab: {header}\n# ---\n", encoding="utf-8-sig", newline="\r\n")
    return path


def test_a_figure_is_drawn_once_its_tables_will_have_rows(tmp_path):
    path = notebook(tmp_path / "mine.py", "{title: Mine, needs: [claims, budgets]}")
    assert "mine" not in drawn(path)
    assert drawn(path, contents=["budgets"])["mine"].title == "Mine"


def test_an_experiments_figure_is_drawn_for_those_that_have_its_rows(tmp_path):
    path = notebook(tmp_path / "own.py", "{title: Own, needs: [budgets], section: block, per_experiment: true}")
    assert [name for name in drawn(path, contents=["budgets"]) if name.startswith("own")] == ["own/mine"]


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("{needs: [metric]}", "no table 'metric'"),
        ("{section: top}", "section"),
        ("{titel: Mine}", "titel"),
        ("[", "YAML"),
    ],
)
def test_a_mistake_in_the_header_is_named(tmp_path, header, cause):
    with pytest.raises(InputError, match=rf"(?s)mine\.py.*{cause}"):
        drawn(notebook(tmp_path / "mine.py", header))


def test_two_notebooks_cannot_share_a_name(tmp_path):
    with pytest.raises(InputError, match=r"a/mine.py.*b/mine.py.*'mine'"):
        drawn(*(notebook(tmp_path / folder / "mine.py", "{}") for folder in "ab"))


def test_any_path_reaches_a_notebook_as_text_and_a_failed_cell_is_named(tmp_path):
    source, tables = tmp_path / "mine.py", tmp_path / 'it\'s "{odd}" \\n é'
    source.write_text("# %%\nprint(tables)\n")
    (output,) = execute(source, tables, tmp_path / "mine.png").cells[-1].outputs
    assert output.text == f"{tables}\n"
    source.write_text("# %%\n1 / 0\n")
    with pytest.raises(InputError, match=r"mine\.py.*ZeroDivisionError"):
        execute(source, tables, tmp_path / "mine.png")
