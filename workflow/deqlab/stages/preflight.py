"""Check tasks and cells before any job starts. Reads requests from stdin, and writes a JSON reply."""

import gc
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from deqlab.experiments.kinds import KINDS
from deqlab.experiments.preflight import Inspection
from deqlab.io.files import write_json
from deqlab.models.transformer.fused import FUSING
from deqlab.planning.loaded import watch_loading


def answer(request: Mapping[str, Any]) -> dict[str, Any]:
    inspection = Inspection(request)
    KINDS[request["kind"]].check.load()(inspection)
    return inspection.answer


def main() -> None:
    gc.freeze()
    gc.enable()
    torch.set_num_threads(1)
    FUSING.set(False)
    loaded = watch_loading(known=())
    answers = {request["experiment"]: answer(request) | {"loaded": loaded} for request in json.load(sys.stdin)}
    write_json(Path(sys.argv[1]), answers)


if __name__ == "__main__":
    main()
