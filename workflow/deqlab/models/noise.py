"""Standard normal noise that depends on a seed and an example, and on nothing else in the example's batch.

A generator would hand out its numbers in the order of the batch, and of its padding. Here each number is a hash of
the seed, the example's values and the number's own coordinates.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from deqlab.core.seeding import stream_seed

# The constants of SplitMix64 (Steele et al., 2014), as signed integers. Products wrap around.
_INCREMENT = 0x9E3779B97F4A7C15 - 2**64
_ROUNDS = ((30, 0xBF58476D1CE4E5B9 - 2**64), (27, 0x94D049BB133111EB - 2**64), (31, 1))
_UNIFORM_BITS = 52


def example_keys(inputs: Tensor) -> Tensor:
    """Return a hash of each example. Zeros add nothing to it, so neither does padding."""
    values = inputs.double().view(torch.int64) if inputs.is_floating_point() else inputs.long()
    hashes = _mix(values + _coordinate_hashes(inputs.shape[1:], 0, inputs.device)) * (inputs != 0)
    return hashes.reshape(len(inputs), inputs.shape[1:].numel()).sum(1)


def normal_noise(keys: Tensor, shape: Sequence[int], *name: str | float) -> Tensor:
    """Return float64 noise of `shape` for each of the `keys`, from the stream `name`."""
    coordinates = _coordinate_hashes(shape, stream_seed(*name), keys.device)
    bits = _mix(keys.view(-1, *[1] * len(shape)) + coordinates) & (2**_UNIFORM_BITS - 1)
    noise: Tensor = torch.special.ndtri((bits.double() + 0.5) / 2**_UNIFORM_BITS)
    return noise


def _coordinate_hashes(shape: Sequence[int], seed: int, device: torch.device) -> Tensor:
    """Hash each index of `shape`. An index has the same hash in a larger shape."""
    hashes = torch.tensor(seed, device=device)
    for size in shape:
        hashes = _mix(hashes[..., None] + _mix(torch.arange(size, device=device)))
    return hashes


def _mix(bits: Tensor) -> Tensor:
    bits = bits + _INCREMENT
    for shift, factor in _ROUNDS:
        # Torch's shift repeats the sign bit, which the mask removes.
        bits = (bits ^ ((bits >> shift) & (2 ** (64 - shift) - 1))) * factor
    return bits
