"""Claim a GPU as a job does, and print what it is. Exit with the reason if there is none that works."""

import sys

import torch

from deqlab.config.job import Compute
from deqlab.core.errors import GpuFault, InputError
from deqlab.stages.device import claim_device, device_name

_NO_GPU = (
    "There is no GPU here, so nothing was checked. On a cluster, ask for one: "
    "`srun --gpus=1 --cpus-per-task=4 --mem=16G --time=10 make gpu-check`"
)


def main() -> None:
    try:
        with claim_device(Compute()) as device:
            if device.type == "cpu":
                raise InputError(_NO_GPU)
            print(f"{device_name(device)}, with torch {torch.__version__}.")
    except (InputError, GpuFault) as error:
        print(error)
        sys.exit(1)


if __name__ == "__main__":
    main()
