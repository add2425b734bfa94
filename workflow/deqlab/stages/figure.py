"""Execute one figure's notebook with papermill."""

import base64
import os
from pathlib import Path

import jupytext
import nbformat
import papermill
from nbformat.v4 import new_output

from deqlab.core.errors import InputError
from deqlab.experiments.summaries import Figure
from deqlab.io.files import write_text
from deqlab.reporting.notebooks import notebooks
from deqlab.stages.job import Job
from deqlab.stages.notebook_engine import ENGINE_NAME
from deqlab.stages.runner import run_stage

# The plain `papermill` command starts this kernel when it runs the executed notebook again.
_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def draw_figure(job: Job[Figure], *, claims: Path, png: Path, notebook: Path) -> None:
    """The other tables are beside `claims`, and the PDF, the SVG and the caption go beside `png`."""
    source = notebooks(tuple(job.settings.own))[job.settings.name].path
    executed = execute(source, tables=claims.parent, output=png, experiment=job.settings.experiment)
    if not all(png.with_suffix(suffix).exists() for suffix in (".png", ".pdf", ".svg", ".txt")):
        raise InputError(f"{source} must end with deqlab.reporting.plots.save(figure, output, caption)")
    last_cell = [cell for cell in executed.cells if cell.cell_type == "code"][-1]
    last_cell.outputs.append(new_output("display_data", {"image/png": base64.b64encode(png.read_bytes()).decode()}))
    executed.metadata.papermill.update(input_path=str(source), output_path=str(notebook))
    write_text(notebook, nbformat.writes(executed))


def execute(source: Path, tables: Path, output: Path, experiment: str = "") -> nbformat.NotebookNode:
    """Return the executed notebook."""
    document = jupytext.reads(source.read_text(encoding="utf-8-sig"), fmt="py:percent")
    document.metadata["kernelspec"] = _KERNEL
    os.environ["MPLBACKEND"] = "agg"
    parameters = {"tables": str(tables), "output": str(output)} | ({"experiment": experiment} if experiment else {})
    try:
        # papermill gets no paths: it would read braces in them as fields to fill, and would not write atomically.
        return papermill.execute_notebook(document, None, parameters, engine_name=ENGINE_NAME, progress_bar=False)
    except papermill.PapermillExecutionError as error:
        raise InputError(f"cell {error.exec_count} of {source} failed: {error.ename}: {error.evalue}") from None


if __name__ == "__main__":
    run_stage(draw_figure)
