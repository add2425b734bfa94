"""Checks that a network's saved weights, its inputs and the seed determine its outputs."""

import copy

import torch
from torch import Tensor

from deqlab.core.errors import InputError
from deqlab.models.checks import checking, describe_inputs
from deqlab.models.network import Network
from deqlab.models.storage import Blueprint
from deqlab.seeding import seeded

_USE_THE_GLOBALS = (
    "Draw from the global generator of torch, np.random or random, which deqlab seeds, and not from one of your own."
)


def check_repeatable(blueprint: Blueprint, inputs: Tensor) -> None:
    """Raise InputError if a network of `blueprint` could not be trained, resumed or loaded with the same result."""
    network, same_seed, rebuilt = (_build_and_run(blueprint, inputs, seed) for seed in (0, 0, 1))
    weights = copy.deepcopy(network.state_dict())
    for name, tensor in same_seed.state_dict().items():
        if not _same(tensor, weights[name]):
            raise InputError(f"the same seed gave {name} two different initial values. {_USE_THE_GLOBALS}")

    for training in (False, True):
        passes = []
        for _ in range(2):
            network.load_state_dict(weights)
            passes.append(_outputs(network.train(training), inputs))
        if not _same(*passes):
            raise InputError(
                "the same weights, inputs and seed gave two different outputs, so a resumed job would not repeat an "
                f"unbroken one. {_USE_THE_GLOBALS} Keep any other state in a buffer."
            )

    rebuilt.load_state_dict(network.state_dict())
    check_same_outputs(network, rebuilt, inputs)


def check_same_outputs(network: Network, rebuilt: Network, inputs: Tensor) -> None:
    """Raise InputError unless `rebuilt`, which was given the weights of `network`, also gives its outputs."""
    if _same(_outputs(network.eval(), inputs), _outputs(rebuilt.eval(), inputs)):
        return
    reloaded = _unsaved_tensors(rebuilt)
    lost = [name for name, tensor in _unsaved_tensors(network).items() if not _same(tensor, reloaded.get(name))]
    cause = f"it loses {', '.join(lost)}" if lost else "it loses something that is neither a parameter nor a buffer"
    raise InputError(
        f"a model gives other outputs once it is saved and loaded: {cause}. "
        "Keep what is drawn at random or changes in training in a tensor, with self.register_buffer(name, tensor)."
    )


def _build_and_run(blueprint: Blueprint, inputs: Tensor, seed: int) -> Network:
    """Return a network after its first pass, which may create what later ones keep."""
    remedy = "The constructor must work more than once, and a new model must run in eval mode."
    with checking("a model can be built again", describe_inputs(inputs), remedy), seeded("check", seed):
        network = blueprint.build().eval()
        with torch.no_grad():
            network(inputs.clone())
    return network


@torch.no_grad()
def _outputs(network: Network, inputs: Tensor) -> Tensor:
    given = f"{describe_inputs(inputs)} in {'training' if network.training else 'eval'} mode"
    remedy = "The model must run in both modes, also after load_state_dict()."
    with checking("outputs can be repeated", given, remedy), seeded("check", "pass"):
        # A copy, since a cell may change its inputs in place.
        outputs: Tensor = network(inputs.clone())
    return outputs


def _unsaved_tensors(network: Network) -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = dict(network.named_buffers())
    for prefix, module in network.named_modules():
        tensors |= {f"{prefix}.{name}": value for name, value in vars(module).items() if isinstance(value, Tensor)}
    saved = network.state_dict()
    return {name: tensor for name, tensor in tensors.items() if name not in saved}


def _same(first: Tensor, second: Tensor | None) -> bool:
    if second is None or first.shape != second.shape:
        return False
    # Some GPU kernels add in any order, which can move the iteration at which a solve stops.
    tolerance = 1e-5 if first.is_cpu else 1e-2
    first, second = (tensor.cpu().to_dense().double() for tensor in (first, second))
    scale = float(first.nan_to_num(0, 0, 0).abs().max()) if first.numel() else 0
    return torch.allclose(first, second, rtol=0, atol=tolerance * scale, equal_nan=True)
