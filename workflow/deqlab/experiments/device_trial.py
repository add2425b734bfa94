"""What the preflight finds out about a model and a GPU, on a machine that may have none: would it run, and gain?"""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from deqlab.core.errors import root_cause
from deqlab.experiments.preflight import Preflight, explain
from deqlab.models.cell import Cell
from deqlab.models.checks.stand_in import WrongDevice, stand_in_gpu
from deqlab.models.flops import Meter
from deqlab.models.network import Network
from deqlab.models.plain import PlainCell
from deqlab.models.storage import Blueprint
from deqlab.models.unrolled import FixedDepth


@torch.no_grad()
def call_flops(cell: Cell, inputs: Tensor) -> float:
    """Return the FLOPs of one call of the cell, or of a whole plain model, for each example of `inputs`."""
    injected = Network(cell, FixedDepth(1)).eval().inject(inputs.clone())
    state, layer, meter = cell.initial_state(*injected), cell.operator(), Meter()
    with meter.measuring(inputs):
        cell.embed(inputs.clone()) if isinstance(cell, PlainCell) else layer(state, *injected)
    return meter.flops() / len(inputs)


def try_on_gpu(
    preflight: Preflight, key: str, blueprint: Blueprint, code: Iterable[str], *uses: Callable[[Network], object]
) -> None:
    """Note the first thing that would fail on a GPU. It is a mistake only in a run that gives the experiment one.

    Args:
        preflight: The experiment's checks, whose result gets the note.
        key: The setting to name in it.
        blueprint: The network to try.
        code: The import paths of what else `uses` run. Where all is deqlab's own, nothing is tried.
        *uses: What jobs will do with the network.
    """
    paths, noted = (blueprint.cell["class"], blueprint.policy["class"], *code), preflight.result.gpu_mistakes
    if noted or not preflight.has_passed or all(path.startswith("deqlab.") for path in paths):
        return
    for use in uses:
        try:
            network = blueprint.initialise(0).eval()
            with stand_in_gpu() as device:
                use(network.to(device))
        except Exception as error:
            cause = root_cause(error)
            # It has passed on the CPU, so any other error is about something that the stand-in lacks and a GPU has.
            if isinstance(cause, WrongDevice):
                noted[preflight.name] = f"{preflight.path_of(key)}: {explain(cause, 'running it as on a GPU')}"
                return
