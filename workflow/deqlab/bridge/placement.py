"""Which experiments of a run use a GPU. That follows from the config and the machine, and never from its load."""

from collections.abc import Iterable, Iterator
from statistics import fmean

from deqlab.core.errors import InputError
from deqlab.experiments.run_config import Resolved

# What one core computes in the millisecond that it takes to launch an iteration's 50 to 100 kernels on a GPU.
# Both are estimates: 50 GFLOP a second, and 10 to 20 microseconds a kernel.
_FLOPS_WORTH_A_CORE = 5e7


def too_small_for_gpus(run: Resolved, cores: int, gpus: int) -> list[str]:
    """Return the experiments under `gpus: auto` that a machine's cores together would finish before its GPUs.

    Jobs wait in line for a GPU, so it must beat all the cores, and not just one. All of an experiment's models stay on
    one kind of device, since they are compared with each other.
    """
    auto = (name for name in run.config.run if run.config.experiment(name).resources.gpus == "auto")
    return [name for name in auto if fmean(run.call_flops.get(name) or [0]) * gpus < _FLOPS_WORTH_A_CORE * cores]


def refuse_gpu_mistakes(run: Resolved, experiments: Iterable[str]) -> None:
    """Raise if one of `experiments` is to use a GPU, and the preflight found code of it that cannot."""
    mistakes = [
        f"{run.gpu_mistakes[name]} Make each tensor with `device=` that of the inputs, or register it as a buffer. "
        f"Or keep the experiment on the CPU, with experiments.{name}.resources.gpus: false."
        for name in experiments
        if name in run.gpu_mistakes and run.uses_gpu(name)
    ]
    if mistakes:
        raise InputError.listing(mistakes)


def what_runs_where(run: Resolved, experiments: list[str], gpus: int) -> Iterator[str]:
    """Yield the lines that a local run prints on a machine with `gpus`."""
    on_gpu = [name for name in experiments if run.uses_gpu(name)]
    small = [name for name in experiments if name in run.too_small_for_gpus]
    kept_off = [name for name in experiments if name not in (*on_gpu, *small)]
    if on_gpu:
        where = "the GPU" if gpus == 1 else f"{gpus} GPUs"
        yield f"on {where}, with compute.jobs_per_gpu at {run.config.compute.jobs_per_gpu}: {', '.join(on_gpu)}"
    if small:
        names = ", ".join(small)
        yield f"on the CPU, being too small to gain from a GPU here: {names} (`resources.gpus: true` moves one)"
    if kept_off:
        yield f"on the CPU, as `resources.gpus` says: {', '.join(kept_off)}"
