"""Check the experiments that are named after the path of the JSON reply. Reads the run's config from stdin."""

import gc
import json
import sys
from pathlib import Path

import torch

from deqlab.experiments.bounds.preflight import check_bounds
from deqlab.experiments.run_config import BOUNDS, PreflightResult, RunConfig
from deqlab.experiments.shift.preflight import check_shift
from deqlab.io.files import write_json
from deqlab.models.transformer.fused import FUSING
from deqlab.planning.loaded import watch


def check_experiment(config: RunConfig, name: str) -> PreflightResult:
    return check_bounds(config) if name == BOUNDS else check_shift(config, name)


def main() -> None:
    gc.freeze()
    gc.enable()
    torch.set_num_threads(1)
    FUSING.set(False)
    reply, *names = sys.argv[1:]
    config, loaded = RunConfig.model_validate(json.load(sys.stdin)), watch().files
    results = {name: check_experiment(config, name).model_dump() | {"loaded": loaded} for name in names}
    write_json(Path(reply), results)


if __name__ == "__main__":
    main()
