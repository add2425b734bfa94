"""Write the report, and the files that it offers."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from deqlab.config.saved import as_overlay
from deqlab.experiments.kinds import KINDS
from deqlab.experiments.summaries import Report
from deqlab.io.files import atomic, write_text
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
    results, resolved = Results(claims.parent), read_run()
    sections = [kind.section.load()(results) for kind in KINDS.values()]
    run = {
        **job.settings.model_dump(),
        **job.provenance,
        "config": as_overlay(portable_config(resolved.config)),
        "methods": [paragraph for section in sections for paragraph in section.methods(resolved)],
    }
    html, files = render_page(results, sections, figures, stamps, run)
    job.further_outputs.extend(export(job.run_folder / "exports", files))
    write_text(page, html)


def export(folder: Path, files: Mapping[str, bytes]) -> list[Path]:
    """Replace the earlier report's files, and keep any others in the folder."""
    record = folder / ".written"
    earlier = record.read_text(encoding="utf-8").split() if record.exists() else []
    for path in list(folder.glob("*")):
        if path.name in earlier and path.name not in files:
            path.unlink()
    write_text(record, "\n".join(files))
    for name, content in files.items():
        with atomic(folder / name) as temporary:
            temporary.write_bytes(content)
    return [folder / name for name in files]


if __name__ == "__main__":
    run_stage(write_report)
