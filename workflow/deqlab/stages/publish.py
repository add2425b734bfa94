"""Copy a finished run to <results_dir>/published/."""

import argparse
import gc

from deqlab.core.errors import InputError
from deqlab.planning import saved_plan
from deqlab.planning.progress.reports import reporting
from deqlab.planning.publication import publication_folder, publish
from deqlab.planning.stamps import read_stamp


def main() -> None:
    gc.enable()
    parser = argparse.ArgumentParser(prog="python -m deqlab.stages.publish", description=__doc__)
    parser.add_argument("--configfile", nargs="+", default=[], help="overlays, as for Snakemake")
    with (
        saved_plan.available("report", "deqlab.stages.report", parser.parse_args().configfile) as is_by_hand,
        reporting(saved_plan.folder(), "publish"),
    ):
        config, planned = saved_plan.read_run().config, saved_plan.read_job("report")
        publication_folder(config)
        report = read_stamp(config.folder, "report")
        if report is None or report.digest != planned.digest or (is_by_hand and planned.result is None):
            raise InputError("the report is missing or out of date. Finish the run before publishing it.")
        print(f"Published {config.name} in {publish(config, report)}")


if __name__ == "__main__":
    main()
