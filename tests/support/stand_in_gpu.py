"""The stand-in GPU as a device of its own, on which whole jobs can run.

Importing this module registers the device for good, so only a job's own process may do it.
"""

import torch
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from deqlab.models.checks.stand_in import stand_in_gpu

_setup_privateuseone_for_python_backend("standin")
GPU = torch.device("standin", 0)


def claim_device(compute=None):
    """Takes the place of `deqlab.stages.device.claim_device`."""
    return stand_in_gpu(GPU)


def device_name(device):
    return device.type
