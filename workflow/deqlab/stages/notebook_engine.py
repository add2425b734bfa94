"""An engine for papermill that runs a notebook's cells in this process.

A kernel would take longer to start, and to import the plotting libraries, than most figures take to draw.
"""

import sys
import traceback
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from nbformat import NotebookNode
from nbformat.v4 import new_output
from papermill.engines import Engine, NotebookExecutionManager, papermill_engines
from traitlets.config import Config

ENGINE_NAME = "deqlab"


class InProcessEngine(Engine):  # type: ignore[misc]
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


papermill_engines.register(ENGINE_NAME, InProcessEngine)
