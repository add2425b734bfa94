"""Download a data set into the folder of the given marker file, then write the marker."""

import argparse
import gc
import os
from pathlib import Path

from filelock import FileLock

from deqlab.io.downloads import DOWNLOADERS
from deqlab.io.files import write_text
from deqlab.planning import saved_plan
from deqlab.planning.progress.reports import reporting


def main() -> None:
    gc.enable()
    parser = argparse.ArgumentParser(prog="python -m deqlab.stages.download", description=__doc__)
    parser.add_argument("dataset", choices=DOWNLOADERS)
    parser.add_argument("marker", type=Path, help="such as data/mnist/.complete")
    arguments = parser.parse_args()
    folder = arguments.marker.parent
    folder.mkdir(parents=True, exist_ok=True)
    plan = saved_plan.folder() if saved_plan.FOLDER_VARIABLE in os.environ else None
    # Runs from several working folders may share one data folder.
    with reporting(plan, f"download/{arguments.dataset}"), FileLock(folder / ".lock"):
        DOWNLOADERS[arguments.dataset](folder)
        write_text(arguments.marker, "Delete this file to check and complete the download again.\n")


if __name__ == "__main__":
    main()
