"""Copy what a reader needs of a finished run to its publication."""

import argparse
import gc
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from deqlab.analysis import primary_tests
from deqlab.core.errors import InputError
from deqlab.experiments.run_config import Resolved
from deqlab.planning import saved_plan
from deqlab.planning.config_files import saved_text
from deqlab.planning.job import PlannedJob
from deqlab.planning.progress.reports import reporting
from deqlab.planning.publication import (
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
from deqlab.stages.public_results import PublicResults

_STAMP_FIELDS = {"digest", "commit", "device", "seconds", "finished", "upstream", "test_data"}


def publish(run: Resolved, jobs: Mapping[str, PlannedJob], report: Stamp) -> Path:
    config, folder = run.config, published_folder(run.config)
    stamps = {stamp.job: stamp for stamp in history(report, partial(read_stamp, config.folder))}
    results = PublicResults(run, report, stamps)
    # If someone deleted the record of primary tests, the tables still give the last of them.
    primary_tests.adopt(config.folder)
    contents = results.contents() | _posteriors(config.folder, stamps, folder)
    contents[primary_tests.RECORD] = (config.folder / primary_tests.RECORD).read_bytes()
    contents["config.yaml"] = saved_text(portable_config(run)).encode()

    codes = saved_plan.read_codes({jobs[name].code_key for name in stamps if name in jobs})
    if any(code.has_changed() for code in codes):
        raise InputError("the code changed after the run started. Start the run again, and then publish it.")
    files = users_code(run, codes, stamps.values())
    files |= users_inputs(run, stamps.values()) if config.publish_inputs else {}
    for name in files.keys() & {*contents, MANIFEST}:
        raise InputError(f"{files[name]} cannot be published, as the publication has a {name} of its own. Rename it.")
    contents |= {name: path.read_bytes() for name, path in files.items()}

    replace_publication(folder, contents, _provenance(run, stamps) | {"withheld": results.incomplete_jobs(jobs)})
    return folder


def _posteriors(run_folder: Path, stamps: Mapping[str, Stamp], folder: Path) -> dict[str, bytes]:
    """Return each certificate's posterior. One that was reused from this very publication has its file only there."""
    posteriors, published_jobs = {}, read_manifest(folder)["jobs"] if (folder / MANIFEST).exists() else {}
    for job, stamp in stamps.items():
        rule, _, certificate = job.partition("/")
        name, published = f"certificates/{certificate}/posterior.safetensors", published_jobs.get(job, {})
        is_same = (published.get("digest"), published.get("finished")) == (stamp.digest, stamp.finished)
        if rule == "certificate" and name in stamp.outputs:
            posteriors[name] = (run_folder / name).read_bytes()
        elif rule == "certificate" and is_same and (folder / name).is_file():
            posteriors[name] = (folder / name).read_bytes()
    return posteriors


def _provenance(run: Resolved, stamps: Mapping[str, Stamp]) -> dict[str, Any]:
    behind_tables = history(stamps["tables"], stamps.get)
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
