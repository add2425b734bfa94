"""Telling a GPU's errors apart. Torch raises nearly all of them as RuntimeError, so only CUDA's own words can."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import torch

from deqlab.core.errors import GpuFault, InputError, root_cause

_WRONG_BUILD = re.compile(
    r"no kernel image|invalid device function|ARCH_MISMATCH|unsupported toolchain|not compiled with CUDA"
    r"|driver on your system is too old|driver version is insufficient"
)
_OUT_OF_MEMORY = re.compile(r"out of memory|STATUS_ALLOC_FAILED")
_BUSY = re.compile(r"busy or unavailable")
_FAULTY = re.compile(r"uncorrectable (ECC|NVLink)|hardware error|CUDA error: unknown error")
_BUILDS = (
    "Install a build of this torch that fits: cu126 runs compute capability 5.0 to 9.0 from driver 525, and cu130 "
    "runs 7.5 and above from driver 580. Or name a model in cluster.gpu_model, or set compute.gpus: false."
)
# A job's own CUDA context is outside torch's count too, and takes far less than this share of a GPU's memory.
_HELD_BY_OTHERS = 0.25


def at_start(error: Exception, gpu: str, index: int) -> InputError | GpuFault:
    """Return what to raise when torch's device `index`, described as `gpu`, could not run a first tiny product."""
    reason = _first_line(error)
    if _WRONG_BUILD.search(reason):
        return InputError(f"torch {torch.__version__} cannot use {gpu}{_capability(index)}: {reason}\n{_BUILDS}")
    # Nothing of the job's is on the GPU yet, so it is others who have filled it.
    is_busy = _BUSY.search(reason) or _OUT_OF_MEMORY.search(reason)
    return GpuFault(f"{gpu} is {'in use by another process' if is_busy else 'not working'}: {reason}")


@contextmanager
def explained(gpu: str, jobs_per_gpu: int) -> Iterator[None]:
    """Within the block, raise GpuFault where the current GPU is to blame, and say what helps against lack of memory."""
    try:
        yield
    # A GPU's error surfaces at some later call, whose caller may have taken it for a mistake in the settings.
    except Exception as error:
        reason = _first_line(root_cause(error))
        if _FAULTY.search(reason):
            raise GpuFault(f"{gpu} is not working: {reason}") from error
        if not _OUT_OF_MEMORY.search(reason):
            raise
        free, total = torch.cuda.mem_get_info()
        others = total - free - torch.cuda.memory_reserved()
        if jobs_per_gpu == 1 and others > _HELD_BY_OTHERS * total:
            held = f"{others / 2**30:.0f} of its {total / 2**30:.0f} GB"
            raise GpuFault(f"{gpu} is in use by another process, which holds {held}") from error
        sharing = "compute.jobs_per_gpu, " if jobs_per_gpu > 1 else ""
        raise torch.OutOfMemoryError(
            f"the job does not fit into the {total / 2**30:.0f} GB of {gpu}. Lower {sharing}the batch size or the "
            "depth, or name a larger model in cluster.gpu_model."
        ) from error


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]


def _capability(index: int) -> str:
    """Return what the device says of itself, and the build of itself. Under too old a driver neither can."""
    with suppress(RuntimeError, AssertionError):
        card = torch.cuda.get_device_properties(index)
        built = " ".join(torch.cuda.get_arch_list())
        return f" ({card.name}, compute capability {card.major}.{card.minor}; the build has {built})"
    return ""
