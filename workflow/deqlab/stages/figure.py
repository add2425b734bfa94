"""Execute one figure's notebook."""

import os
import tempfile
from pathlib import Path

import jupytext
import papermill
from traitlets.config import Config

from deqlab.config.job import Job
from deqlab.core.project import NOTEBOOKS
from deqlab.io.files import atomic
from deqlab.stages.runner import run_stage


def draw_figure(job: Job) -> None:
    # This environment's kernel, and not one that the user has registered as python3.
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"
    with tempfile.TemporaryDirectory() as scratch, atomic(job.outputs["notebook"]) as executed:
        source = Path(scratch) / "source.ipynb"
        jupytext.write(jupytext.read(NOTEBOOKS / f"{job.wildcards['figure']}.py"), source)
        papermill.execute_notebook(
            str(source),
            str(executed),
            parameters={"tables": str(job.input("tables", "claims").parent), "output": str(job.outputs["png"])},
            kernel_name="python3",
            language="python",
            progress_bar=False,
            request_save_on_cell_execute=False,
            # Kernels that start together race for TCP ports, which other users of a login node can reach.
            config=Config(KernelManager={"transport": "ipc", "ip": str(Path(scratch) / "kernel")}),
        )


if __name__ == "__main__":
    run_stage("figure", draw_figure)
