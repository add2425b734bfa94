"""Write the report."""

from functools import partial
from pathlib import Path

from deqlab.config.loading import as_overlay
from deqlab.core.project import COMMAND_FILE
from deqlab.experiments.kinds import KINDS
from deqlab.experiments.summaries import Report
from deqlab.io.files import write_text
from deqlab.planning.publication import portable_config
from deqlab.planning.saved_plan import read_run
from deqlab.planning.stamps import history, read_stamp
from deqlab.reporting.page import render_page
from deqlab.reporting.results import Results
from deqlab.stages.job import Job
from deqlab.stages.runner import run_stage


def write_report(job: Job[Report], *, claims: Path, page: Path) -> None:
    """The other tables are beside `claims`."""
    tables, *drawn = job.upstream.values()
    stamps = [stamp.model_dump() for stamp in (*history(tables, partial(read_stamp, job.run_folder)), *drawn)]
    figures = {
        name: (header, job.run_folder / "figures" / f"{name}.svg") for name, header in job.settings.figures.items()
    }
    results, command = Results(claims.parent), job.run_folder / COMMAND_FILE
    sections = {name: kind.section.load()(results) for name, kind in KINDS.items()}
    run = {
        **job.settings.model_dump(),
        **job.provenance,
        "config": as_overlay(portable_config(read_run().config)),
        "command": command.read_text(encoding="utf-8") if command.exists() else "",
    }
    write_text(page, render_page(results, sections, figures, stamps, run))


if __name__ == "__main__":
    run_stage(write_report)
