"""Copy a finished run to <results_dir>/published/."""

import argparse
import gc
import sys
from pathlib import Path

from deqlab.config.loading import config_files, load_config
from deqlab.config.plan import plan_run
from deqlab.config.resolve import Resolved, resolve
from deqlab.core.errors import InputError
from deqlab.engine.publication import publish


def main() -> None:
    gc.enable()
    parser = argparse.ArgumentParser(prog="python -m deqlab.stages.publish", description=__doc__)
    parser.add_argument("--configfile", nargs="+", type=Path, default=[], help="overlays, as for Snakemake")
    arguments = parser.parse_args()
    try:
        resolved = Resolved.inherited() or resolve(load_config(config_files(arguments.configfile)))
        print(f"Published {resolved.config.name} in {publish(resolved.config, plan_run(resolved))}")
    except InputError as error:
        sys.exit(f"deqlab: {error}")


if __name__ == "__main__":
    main()
