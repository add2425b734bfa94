"""Copy a finished run to <results_dir>/published/."""

import argparse
import gc
import os
import sys

from deqlab.core.errors import InputError
from deqlab.planning import saved_plan
from deqlab.planning.publication import publication_folder, publish
from deqlab.planning.stamps import read_stamp


def main() -> None:
    gc.enable()
    parser = argparse.ArgumentParser(prog="python -m deqlab.stages.publish", description=__doc__)
    parser.add_argument("--configfile", nargs="+", default=[], help="overlays, as for Snakemake")
    by_hand = saved_plan.FOLDER_VARIABLE not in os.environ
    with saved_plan.issued("report", "deqlab.stages.report", parser.parse_args().configfile):
        config, ticket = saved_plan.read_run().config, saved_plan.read_ticket("report")
    try:
        publication_folder(config)
        report = read_stamp(config.folder, "report")
        if report is None or report.digest != ticket.stamp.digest or (by_hand and not ticket.is_current):
            raise InputError("the report is missing or out of date. Finish the run before publishing it.")
        print(f"Published {config.name} in {publish(config, report)}")
    except InputError as error:
        sys.exit(f"deqlab: {error}")


if __name__ == "__main__":
    main()
