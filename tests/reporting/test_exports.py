"""The files in exports/, of a study with awkward text."""

import csv
import io
import re
import shutil
import subprocess

import pandas as pd
import pytest

from deqlab.experiments.bounds import report as bounds
from deqlab.reporting.exports import PageTable, csv_text, markdown
from deqlab.stages.report import export
from tests.support.published import RESULTS
from tests.support.report import render
from tests.support.study import own_study

AWKWARD = ["100% & #1_a", r"\input{x} ~^", "[σ] ≤ √N ± −1", "*<b>|$"]


@pytest.mark.parametrize("label", ["=2+3", "+SUM(A1)", "-x", "@cmd", " =1", "\t=1"])
def test_no_text_is_written_as_a_formula(label):
    heading, row = csv.reader(io.StringIO(csv_text(pd.DataFrame({label: [label], "effect": [-1.5], "level": ["-2"]}))))
    assert (heading[0], row) == (f"'{label}", [f"'{label}", "-1.5", "-2"])


def test_each_table_has_both_files_and_each_seeds_scores_are_those_measured(tmp_path):
    results = own_study(tmp_path / "tables")
    render(results, tmp_path)
    stems = {suffix: {path.stem for path in tmp_path.glob(f"exports/*.{suffix}")} for suffix in ("csv", "tex")}
    assert stems["csv"] - stems["tex"] == {"digits-seeds", "sites-seeds"}
    assert all(
        r"\caption{" in (text := path.read_text("utf-8")) and r"\label{" in text for path in tmp_path.glob("*/*.tex")
    )
    exported = pd.read_csv(tmp_path / "exports/sites-seeds.csv")
    assert sorted(exported.value) == pytest.approx(sorted(results.table("metrics", experiment="sites").value))


@pytest.mark.parametrize(("words", "parts"), [(1, 2), (40, 5)])
def test_a_tall_table_continues_under_its_headings_and_keeps_each_row(words, parts):
    names = [f"row{index}" for index in range(60)]
    text = PageTable.of("tall", "Tall", {"Name": names, "Text": ["word " * words] * 60}).latex()
    assert text.count(r"\begin{table}") == text.count("Name & Text") >= parts
    assert (text.count(r"\label"), text.count("(continued)")) == (1, text.count(r"\begin{table}") - 1)
    assert re.findall(r"row\d+", text) == names


def test_the_bounds_seeds_have_every_network_that_has_a_gap():
    (rows,) = (block.files["bounds-seeds.csv"] for block in bounds.section(RESULTS).blocks if block.name == "bound")
    keys = ["dataset", "architecture", "seed", "n_samples", "gap"]
    measured = pd.concat([RESULTS.table(name)[keys] for name in ("gaps", "risks")])
    assert len(RESULTS.table("risks"))
    assert sorted(map(tuple, rows[keys].to_numpy())) == sorted(map(tuple, measured.to_numpy()))


def test_a_new_report_removes_its_old_files_and_keeps_the_users(tmp_path):
    export(tmp_path, {"old.csv": b"1", "both.csv": b"1"})
    (tmp_path / "mine.csv").write_text("3")
    export(tmp_path, {"both.csv": b"2"})
    assert {path.name: path.read_text() for path in tmp_path.glob("*.csv")} == {"both.csv": "2", "mine.csv": "3"}


def test_a_users_text_stays_text_in_the_methods():
    assert r"**\<b\>.** a\_b \*c\*" in markdown([("<b>", "a_b\n*c*")])


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_the_published_tables_and_an_awkward_one_compile_and_fit_the_page(tmp_path):
    render(RESULTS, tmp_path)
    (tmp_path / "exports/awkward.tex").write_text(PageTable.of("a b%", AWKWARD[0], {"x_1": AWKWARD}).latex(), "utf-8")
    tables = "".join(rf"\input{{exports/{path.name}}}\clearpage" for path in sorted(tmp_path.glob("exports/*.tex")))
    document = rf"\documentclass{{article}}\usepackage{{array,booktabs}}\begin{{document}}{tables}\end{{document}}"
    (tmp_path / "paper.tex").write_text(document, "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", check=False)
    assert done.returncode == 0, done.stdout[-2000:]
    assert r"Overfull \hbox" not in done.stdout
    assert "Float too large" not in done.stdout
