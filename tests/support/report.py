"""Figures and the page, made from a folder of tables in this process."""

import jupytext
import matplotlib.pyplot as plt

from deqlab.experiments.kinds import KINDS
from deqlab.reporting.notebooks import notebooks
from deqlab.reporting.page import render_page

STAMP = {"job": "train/a", "seconds": 9, "finished": "2026-01-02", "device": "CPU", "commit": "abc", "versions": {}}
RUN = {"name": "study", "digest": "0", "config": "name: study\n", "command": "", "missing": [], "departures": []}


def draw(name, results, folder):
    """Run a built-in notebook, and return its figure."""
    plt.switch_backend("agg")
    plt.close("all")
    variables = {"tables": str(results.folder), "output": str(folder / f"{name}.png")}
    for cell in jupytext.read(notebooks(())[name].path, fmt="py:percent").cells:
        if cell.cell_type == "code" and "parameters" not in cell.metadata.get("tags", []):
            exec(cell.source, variables)
    return variables["figure"]


def render(results, folder, stamps=(STAMP,), **run):
    """Write the page, with the figures that were drawn into `folder`."""
    figures = {svg.stem: (notebooks(())[svg.stem].header, svg) for svg in folder.glob("*.svg")}
    sections = {name: kind.section.load()(results) for name, kind in KINDS.items()}
    (page := folder / "report.html").write_text(render_page(results, sections, figures, stamps, RUN | run), "utf-8")
    return page
