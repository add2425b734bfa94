"""Copy what a reader needs of a finished run to its publication."""

import argparse
import gc
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from deqlab.analysis import primary_tests
from deqlab.core.batches import reused_folders
from deqlab.core.errors import InputError
from deqlab.experiments.run_config import Resolved
from deqlab.planning import saved_plan
from deqlab.planning.config_files import saved_text
from deqlab.planning.job import PlannedJob
from deqlab.planning.progress.reports import reporting
from deqlab.planning.publication import (
    JOBS,
    MANIFEST,
    check_publishable,
    portable_config,
    portable_settings,
    published_folder,
    read_manifest,
    replace_publication,
    users_code,
    users_inputs,
)
from deqlab.planning.stamps import Stamp, history, read_stamp
from deqlab.stages.public_results import PublicTables, public_files

_STAMP_FIELDS = {"digest", "commit", "device", "seconds", "finished", "upstream", "test_data"}


def publish(run: Resolved, jobs: Mapping[str, PlannedJob], report: Stamp) -> Path:
    config, folder = run.config, published_folder(run.config)
    stamps = {stamp.job: stamp for stamp in history(report, partial(read_stamp, config.folder))}
    public = PublicTables(run)
    contents = public_files(run, public, report, stamps) | run_record(run)
    contents |= posteriors(config.folder, stamps, [folder, *reused_folders(config.reuse)])

    codes = saved_plan.read_codes({jobs[name].code_key for name in stamps if name in jobs})
    if any(code.has_changed() for code in codes):
        raise InputError("the code changed after the run started. Start the run again, and then publish it.")
    files = users_code(run, codes, stamps.values())
    files |= users_inputs(run, stamps.values()) if config.publish_inputs else {}
    for name in files.keys() & {*contents, MANIFEST, JOBS}:
        raise InputError(f"{files[name]} cannot be published, as the publication has a {name} of its own. Rename it.")
    contents |= {name: path.read_bytes() for name, path in files.items()}

    replace_publication(folder, contents, provenance(run, stamps) | {"withheld": public.incomplete_jobs(jobs)})
    return folder


def run_record(run: Resolved) -> dict[str, bytes]:
    """Return the run's config and its record of primary tests, by their names in a publication."""
    # If someone deleted that record, the tables still give the last of those tests.
    primary_tests.adopt(run.config.folder)
    return {
        primary_tests.RECORD: (run.config.folder / primary_tests.RECORD).read_bytes(),
        "config.yaml": saved_text(portable_config(run)).encode(),
    }


def posteriors(run_folder: Path, stamps: Mapping[str, Stamp], publications: Iterable[Path] = ()) -> dict[str, bytes]:
    """Return each certificate's posterior. One that was reused from one of the `publications` has it only there."""
    published = {folder: read_manifest(folder)["jobs"] for folder in publications if (folder / MANIFEST).exists()}
    files = {}
    for job in (job for job in stamps if job.startswith("certificate/")):
        stamp, name = stamps[job], f"certificates/{job.partition('/')[2]}/posterior.safetensors"
        holders = [run_folder] if name in stamp.outputs else []
        for folder, jobs in published.items():
            is_same = job in jobs and (jobs[job]["digest"], jobs[job]["finished"]) == (stamp.digest, stamp.finished)
            holders += [folder] if is_same and (folder / name).is_file() else []
        if holders:
            files[name] = (holders[0] / name).read_bytes()
    return files


def provenance(run: Resolved, stamps: Mapping[str, Stamp]) -> dict[str, Any]:
    behind_tables = (stamp for name, stamp in stamps.items() if name.partition("/")[0] not in ("figure", "report"))
    versions = sorted({tuple(stamp.versions.items()) for stamp in stamps.values()})
    settings = {name: stored for stamp in stamps.values() for name, stored in stamp.lineage.items()}
    return {
        "name": run.config.name,
        "command": "deqlab run --cores all",
        "table_commits": sorted({stamp.commit or "not recorded" for stamp in behind_tables}),
        "versions": [dict(each) for each in versions],
        "jobs": {
            name: stamp.model_dump(include=_STAMP_FIELDS) | {"versions": versions.index(tuple(stamp.versions.items()))}
            for name, stamp in stamps.items()
        },
        "settings": portable_settings(settings, run),
    }


def main() -> None:
    gc.enable()
    parser = argparse.ArgumentParser(prog="python -m deqlab.stages.publish", description=__doc__)
    parser.add_argument("--configfile", nargs="+", default=[], help="overlays, as for Snakemake")
    with (
        saved_plan.available("report", "deqlab.stages.report", parser.parse_args().configfile) as is_by_hand,
        reporting(saved_plan.folder(), "publish"),
    ):
        run, jobs = saved_plan.read_run(), saved_plan.read_jobs()
        check_publishable(run.config, jobs)
        planned, report = jobs["report"], read_stamp(run.config.folder, "report")
        if report is None or report.digest != planned.digest or (is_by_hand and planned.result is None):
            raise InputError("the report is missing or out of date. Finish the run before publishing it.")
        print(f"Published {run.config.name} in {publish(run, jobs, report)}")


if __name__ == "__main__":
    main()
