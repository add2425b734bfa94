"""Write the report, and the files that it offers."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from deqlab.experiments.bounds import report as bounds
from deqlab.experiments.run_config import Resolved
from deqlab.experiments.shift import report as shift
from deqlab.experiments.shift.report.methods import paragraphs
from deqlab.experiments.summaries import Report
from deqlab.io.files import atomic, write_text
from deqlab.planning.config_files import saved_text
from deqlab.planning.publication import portable_config
from deqlab.planning.saved_plan import read_run
from deqlab.planning.stamps import Stamp, history, read_stamp
from deqlab.reporting.page import render_page
from deqlab.reporting.results import Results
from deqlab.stages.job import Job
from deqlab.stages.runner import run_stage


def write_report(job: Job[Report], *, claims: Path, page: Path) -> None:
    """The other tables are beside `claims`."""
    html, files = render_report(read_run(), job.settings, claims.parent, list(job.upstream.values()), job.provenance)
    job.further_outputs.extend(export(job.run_folder / "exports", files))
    write_text(page, html)


def render_report(
    run: Resolved, settings: Report, tables: Path, upstream: Sequence[Stamp], provenance: Mapping[str, str]
) -> tuple[str, dict[str, bytes]]:
    """Return the page and its exports. `upstream` has the stamp of the `tables`, and then those of the figures."""
    folder, (of_tables, *drawn) = run.config.folder, upstream
    stamps = [stamp.model_dump() for stamp in (*history(of_tables, partial(read_stamp, folder)), *drawn)]
    figures = {name: (header, folder / "figures" / f"{name}.svg") for name, header in settings.figures.items()}
    results = Results(tables)
    about = {
        **settings.model_dump(),
        **provenance,
        "config": saved_text(portable_config(run)),
        "methods": [*paragraphs(run, results), *bounds.methods(run)],
    }
    return render_page(results, [shift.section(results), bounds.section(results)], figures, stamps, about)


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
