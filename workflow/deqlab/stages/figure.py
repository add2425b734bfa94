"""Execute one figure's notebook."""

import base64
import os
from pathlib import Path

import jupytext
import nbformat
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from nbformat.v4 import new_code_cell, new_output
from traitlets.config import Config

from deqlab.core.errors import InputError
from deqlab.experiments.summaries import Figure
from deqlab.io.files import write_text
from deqlab.reporting.notebooks import notebooks
from deqlab.stages.job import Job
from deqlab.stages.runner import run_stage


def draw_figure(job: Job[Figure], *, claims: Path, png: Path, notebook: Path) -> None:
    """The other tables are beside `claims`, and the PDF, the SVG and the caption go beside `png`."""
    source = notebooks(tuple(job.settings.own))[job.settings.name].path
    document = jupytext.reads(source.read_text(encoding="utf-8-sig"), fmt="py:percent")
    tagged = [index for index, cell in enumerate(document.cells) if "parameters" in cell.metadata.get("tags", [])]
    given = new_code_cell(
        f"tables = {str(claims.parent)!r}\noutput = {str(png)!r}", metadata={"tags": ["injected-parameters"]}
    )
    document.cells.insert(tagged[0] + 1 if tagged else 0, given)
    document.metadata["kernelspec"] = {"name": "python3", "display_name": "Python 3", "language": "python"}

    # In this process: a kernel would take longer to start than most figures take to draw.
    os.environ["MPLBACKEND"] = "agg"
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}), colors="nocolor")
    cells = [cell for cell in document.cells if cell.cell_type == "code"]
    for count, cell in enumerate(cells, start=1):
        with capture_output() as captured:
            result = shell.run_cell(cell.source)
        print(captured.stdout, captured.stderr, sep="", end="")
        if not result.success:
            raise InputError(f"cell {count} of {source} failed: {result.error_before_exec or result.error_in_exec!r}")
        cell.execution_count = count
        cell.outputs = [new_output("stream", text=captured.stdout)] if captured.stdout else []
        cell.outputs += [new_output("display_data", shown.data) for shown in captured.outputs]
    if not all(png.with_suffix(suffix).exists() for suffix in (".png", ".pdf", ".svg", ".txt")):
        raise InputError(f"{source} must end with deqlab.reporting.plots.save(figure, output, caption)")
    cells[-1].outputs.append(new_output("display_data", {"image/png": base64.b64encode(png.read_bytes()).decode()}))
    write_text(notebook, nbformat.writes(document))


if __name__ == "__main__":
    run_stage(draw_figure)
