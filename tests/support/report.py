"""Figures and the page, made from a folder of tables in this process."""

import re
from html import unescape
from types import SimpleNamespace

import jupytext
import matplotlib.pyplot as plt

from deqlab.experiments.bounds import report as bounds
from deqlab.experiments.claims import TABLES
from deqlab.experiments.shift import report as shift
from deqlab.reporting.notebooks import notebooks
from deqlab.reporting.page import render_page
from deqlab.stages.report import export

STAMP = {"job": "train/a", "seconds": 9, "finished": "2026-01-02", "device": "CPU", "commit": "abc", "versions": {}}
RUN = {"name": "study", "digest": "0", "config": "name: study\n", "methods": [], "missing": [], "departures": []}


def run_of(config, contents_of):
    """What `drawable` reads of a run, whose experiments fill the tables in `contents_of`."""
    tasks = dict.fromkeys(config.shift_experiments, SimpleNamespace(headline="accuracy"))
    contents = [name for names in contents_of.values() for name in names]
    return SimpleNamespace(config=config, tasks=tasks, tables=list(TABLES), contents=contents, contents_of=contents_of)


def draw(name, results, folder):
    """Run a built-in notebook, and return its figure. That of one experiment is named <figure>/<experiment>."""
    plt.switch_backend("agg")
    plt.close("all")
    variables = {"tables": str(results.folder), "output": str(folder / f"{name}.png")}
    name, _, variables["experiment"] = name.partition("/")
    for cell in jupytext.read(notebooks(())[name].path, fmt="py:percent").cells:
        if cell.cell_type == "code" and "parameters" not in cell.metadata.get("tags", []):
            exec(cell.source, variables)
    return variables["figure"]


def render(results, folder, stamps=(STAMP,), **run):
    """Write the page and its exports, with the figures that were drawn into `folder`."""
    paths = {svg.relative_to(folder).with_suffix("").as_posix(): svg for svg in folder.rglob("*.svg")}
    figures = {name: (notebooks(())[name.partition("/")[0]].header, svg) for name, svg in paths.items()}
    sections = [shift.section(results), bounds.section(results)]
    html, files = render_page(results, sections, figures, stamps, RUN | run)
    export(folder / "exports", files)
    (page := folder / "report.html").write_text(html, "utf-8")
    return page


def text_of(results, folder):
    page = render(results, folder).read_text(encoding="utf-8")
    return " ".join(unescape(re.sub(r"<style>.*</style>|<[^>]*>", "", page, flags=re.DOTALL)).split())
