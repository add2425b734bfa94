"""Execute one figure's notebook with papermill."""

import base64
import os
import sys
import traceback
from pathlib import Path
from typing import Any

import jupytext
import nbformat
import papermill
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from nbformat import NotebookNode
from nbformat.v4 import new_output
from papermill.engines import Engine, NotebookExecutionManager, papermill_engines
from traitlets.config import Config

from deqlab.core.errors import InputError
from deqlab.experiments.summaries import Figure
from deqlab.io.files import link_or_copy, read_json, write_text
from deqlab.planning import saved_plan
from deqlab.reporting import notebook_inputs
from deqlab.stages.job import Job
from deqlab.stages.runner import run_stage

# The plain `papermill` command starts this kernel when it runs the executed notebook again.
_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def draw_figure(job: Job[Figure], *, claims: Path, png: Path, notebook: Path) -> None:
    """The other tables are beside `claims`, and the PDF, the SVG and the caption go beside `png`."""
    files = [png.with_suffix(suffix) for suffix in (".png", ".pdf", ".svg", ".txt")]
    if _keep_earlier(job.run_folder, notebook, files):
        print(f"{job.name} is kept, since the tables that it reads are as they were.")
        return
    source = job.settings.source()
    with notebook_inputs.recording(job.run_folder) as read:
        executed = execute(source, tables=claims.parent, output=png, experiment=job.settings.experiment)
    if not all(file.exists() for file in files):
        raise InputError(f"{source} must end with deqlab.reporting.plots.save(figure, output, caption)")
    cells = [cell for cell in executed.cells if cell.cell_type == "code"]
    if notebook_inputs.is_traceable("\n".join(cell.source for cell in cells)):
        executed.metadata.setdefault("deqlab", {})["read"] = notebook_inputs.contents(job.run_folder, read)
    cells[-1].outputs.append(new_output("display_data", {"image/png": base64.b64encode(png.read_bytes()).decode()}))
    executed.metadata.papermill.update(input_path=str(source), output_path=str(notebook))
    write_text(notebook, nbformat.writes(executed))


def _keep_earlier(folder: Path, notebook: Path, files: list[Path]) -> bool:
    """Put back the figure that the controller set aside, if all that its notebook read is unchanged."""
    earlier = {file: saved_plan.earlier_results() / file.relative_to(folder) for file in (notebook, *files)}
    if not earlier[notebook].exists():
        return False
    read = read_json(earlier[notebook])["metadata"].get("deqlab", {}).get("read")
    if read is None or not notebook_inputs.are_unchanged(folder, read):
        return False
    for file, source in earlier.items():
        link_or_copy(source, file)
    return True


def execute(source: Path, tables: Path, output: Path, experiment: str = "") -> NotebookNode:
    """Return the executed notebook."""
    document = jupytext.reads(source.read_text(encoding="utf-8-sig"), fmt="py:percent")
    document.metadata["kernelspec"] = _KERNEL
    os.environ["MPLBACKEND"] = "agg"
    parameters = {"tables": str(tables), "output": str(output)} | ({"experiment": experiment} if experiment else {})
    papermill_engines.register("deqlab", InProcessEngine)
    try:
        # papermill gets no paths: it would read braces in them as fields to fill, and would not write atomically.
        return papermill.execute_notebook(document, None, parameters, engine_name="deqlab", progress_bar=False)
    except papermill.PapermillExecutionError as error:
        raise InputError(f"cell {error.exec_count} of {source} failed: {error.ename}: {error.evalue}") from None


class InProcessEngine(Engine):  # type: ignore[misc]
    """Runs the cells in this process. A kernel would take longer to start than most figures take to draw."""

    @classmethod
    def execute_managed_notebook(cls, manager: NotebookExecutionManager, kernel_name: str, **_: Any) -> None:
        shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}), colors="nocolor")
        for index, cell in enumerate(manager.nb.cells):
            manager.cell_start(cell, index)
            error = _run_cell(shell, cell) if cell.cell_type == "code" else None
            if error:
                manager.cell_exception(cell, cell_index=index, exception=error)
            manager.cell_complete(cell, cell_index=index)
            if error:
                return


def _run_cell(shell: InteractiveShell, cell: NotebookNode) -> BaseException | None:
    """Fill in the cell's outputs, and return the error that ended it, if any."""
    cell.execution_count = shell.execution_count
    with capture_output() as captured:
        result = shell.run_cell(cell.source, store_history=True)
    # The job's log gets what the cell printed, and so any traceback.
    sys.stdout.write(captured.stdout + captured.stderr)
    streams = {"stdout": captured.stdout, "stderr": captured.stderr}
    cell.outputs = [new_output("stream", name=name, text=text) for name, text in streams.items() if text]
    cell.outputs += [new_output("display_data", shown.data) for shown in captured.outputs]
    error = result.error_before_exec or result.error_in_exec
    if error:
        lines = traceback.format_exception(error)
        cell.outputs.append(new_output("error", ename=type(error).__name__, evalue=str(error), traceback=lines))
    return error


if __name__ == "__main__":
    run_stage(draw_figure)
