"""One batch on its way through a network: damping, random starts, dropout masks, segments and precision."""

import importlib
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, get_args

import torch
from torch import Tensor

from deqlab.config.precision import Precision
from deqlab.models.arithmetic import compiled, forward_in, widened
from deqlab.models.cell import Cell
from deqlab.models.flops import TALLY, Tally
from deqlab.models.plain import PlainCell
from deqlab.models.policy import DepthPolicy, Layer, Settled, Step, observed
from deqlab.models.state import State, detached, map_state, parts_of, rows_of, without_padding
from deqlab.seeding import stream_seed

# Imported by name and only when needed, so that unrolled models do not depend on the solvers' code.
_SOLVERS_MODULE, _DROPOUT_MODULE = "deqlab.solvers", "deqlab.solvers.dropout"
# The constants of SplitMix64 (Steele et al., 2014), as signed integers. Products wrap around.
_INCREMENT = 0x9E3779B97F4A7C15 - 2**64
_ROUNDS = ((30, 0xBF58476D1CE4E5B9 - 2**64), (27, 0x94D049BB133111EB - 2**64), (31, 1))
_UNIFORM_BITS = 52


@dataclass(frozen=True)
class Iteration:
    """The settings that hold under any policy: each step is z ← (1 − damping)·z + damping·cell(z).

    A `random` start adds standard normal noise to the cell's initial state. Training draws it afresh in each pass. In
    evaluation it follows from `seed` and the example.

    In evaluation the policy runs `segments` times in a row. In training, each segment is an update of its own.

    The cell's `embed` and its layer compute in `precision`, and its `readout` in float32. `compile` applies to the
    layer, or to the whole of a plain model.
    """

    damping: float = 1.0
    start: Literal["initial", "random"] = "initial"
    seed: int = 0
    segments: int = 1
    precision: Precision = "float32"
    compile: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.damping <= 1:
            raise ValueError(f"damping must be above 0 and at most 1, not {self.damping}")
        if self.start not in ("initial", "random"):
            raise ValueError(f"start must be `initial` or `random`, not {self.start!r}")
        if self.segments < 1:
            raise ValueError(f"segments must be at least 1, not {self.segments}")
        if self.precision not in get_args(Precision):
            raise ValueError(f"precision must be one of {get_args(Precision)}, not {self.precision!r}")

    def prepared(self, layer: Layer) -> Layer:
        """Return a cell's layer, compiled if that is asked for, and with its result in float32."""

        def call(*arguments: Any) -> State:
            return self.in_float32(layer(*arguments))

        return compiled(call) if self.compile else call

    def in_float32(self, state: State) -> State:
        return widened(state) if self.precision == "bfloat16" else state

    def in_one_segment(self) -> "Iteration":
        """Return these settings with one segment, for a probe's or a budget's policy, which makes all calls itself."""
        return replace(self, segments=1)


class Pass:
    """One batch in a network. However often it is settled, the embedding, `start` and dropout masks stay the same."""

    def __init__(self, cell: Cell, policy: DepthPolicy, iteration: Iteration, inputs: Tensor) -> None:
        tally = TALLY.get()
        if tally and tally.is_watched:
            iteration = replace(iteration, compile=False)
        self._cell, self._iteration, self._device = cell, iteration, inputs.device
        self._policy = policy if cell.training else in_segments(policy, iteration.segments)
        # Before `embed`, which may change the inputs in place.
        is_random = iteration.start == "random"
        self._keys = _example_keys(inputs) if is_random and not cell.training else None
        self._real = cell.real_positions(inputs) if is_random else None

        policy.adapt(cell, inputs)
        is_plain = isinstance(cell, PlainCell)
        with self._in_precision():
            embed = compiled(cell.embed) if iteration.compile and is_plain else cell.embed
            self.injected = parts_of(iteration.in_float32(embed(inputs)))
        holds_masks = cell.training and policy.supports_damping_and_dropout(cell)
        self._masks = _masks_for(policy.layers(cell), len(inputs)) if holds_masks else None
        self._given = (
            (*self.injected, torch.arange(len(inputs), device=inputs.device)) if self._masks else self.injected
        )
        prepare = None if is_plain else _preparation(iteration, tally)
        needs_step = self._masks or prepare or iteration.damping < 1
        self._step = Step(cell, iteration.damping, self._masks, prepare) if needs_step else cell

    def _in_precision(self) -> AbstractContextManager[Any]:
        return forward_in(self._iteration.precision, self._device)

    @cached_property
    def start(self) -> State:
        initial = self._cell.initial_state(*self.injected)
        if self._iteration.start == "initial":
            return initial
        noisy = [part.clone().add_(self._noise(part, index)) for index, part in enumerate(parts_of(initial))]
        return without_padding(noisy[0] if isinstance(initial, Tensor) else tuple(noisy), self._real)

    def _noise(self, part: Tensor, index: int) -> Tensor:
        if self._keys is None:
            # On the CPU, so that a seed gives the same start on every device.
            return torch.randn_like(part, device="cpu").to(part.device)
        return _normal_noise(self._keys, part.shape[1:], "start", self._iteration.seed, index).to(part.dtype)

    def settle(self, start: State | None = None, policy: DepthPolicy | None = None, keep: bool = False) -> Settled:
        """Apply the network's policy, or another, from `start`. With `keep`, the result has its `iterates`."""
        policy = self._policy if policy is None else policy
        run = policy.run_keeping if keep else policy.run
        start = self.start if start is None else start
        with self._in_precision():
            return self._in_float32(run(self._step, start, self._given))

    def trace(self) -> tuple[Settled, State]:
        start = self.start
        with self._in_precision():
            settled, steps = self._policy.trace(self._step, start, self._given)
        return self._in_float32(settled), self._iteration.in_float32(steps)

    def _in_float32(self, settled: Settled) -> Settled:
        """A policy may hold layers of its own, whose results have not been through `prepared`."""
        return replace(settled, state=widened(settled.state)) if self._iteration.precision == "bfloat16" else settled

    def jacobian_penalty(self, settled: Settled) -> Tensor:
        """Estimate ‖J‖²_F/d for each example that stayed finite, where J is the undamped last layer's Jacobian.

        As in Bai et al. (2021), it shapes the layer at the final state, and does not move that state.
        """
        finite = ~settled.diverged
        if not finite.any():
            return self.injected[0].new_zeros(0, dtype=torch.float32)
        layer = self._policy.layers(self._cell)[-1].operator()
        with self._in_precision():
            estimate: Tensor = importlib.import_module(_SOLVERS_MODULE).jacobian_penalty(
                self._masks.held_in(layer) if self._masks else layer,
                rows_of(detached(settled.state), finite),
                rows_of(self._given, finite),
            )
        return estimate

    def calls_the_given_cell(self) -> bool:
        """Say whether the policy applies the cell that it is given at all. If not, damping has no effect."""
        calls: list[None] = []
        self._policy.run(observed(self._step, lambda _: calls.append(None)), self.start, self._given)
        return bool(calls)


def _preparation(iteration: Iteration, tally: Tally | None) -> Callable[[Layer], Layer] | None:
    """Return what turns a cell's layer into the function that a pass calls, or None if it is called as it is."""
    if not iteration.compile and iteration.precision != "bfloat16":
        return tally.counted if tally else None
    return (lambda layer: tally.counted(iteration.prepared(layer))) if tally else iteration.prepared


def _masks_for(layers: Sequence[Cell], batch: int) -> Any:
    """Return the masks of one pass, or None for a cell without the solvers' `Dropout`, which it would have imported."""
    dropout = sys.modules.get(_DROPOUT_MODULE)
    if dropout is None or not dropout.Masks.may_be_needed():
        return None
    by_layer = [[module for module in layer.modules() if isinstance(module, dropout.Dropout)] for layer in layers]
    originals = {module: first for modules in by_layer for module, first in zip(modules, by_layer[0], strict=False)}
    return dropout.Masks(batch, per_sample=True, originals=originals) if originals else None


@dataclass(frozen=True)
class Segmented(DepthPolicy):
    """Tests a network of deep supervision: runs `policy` `count` times, each from the state that the last one left.

    The iterations add up. An example has diverged if it did in any run, and has converged if it did in the last.
    """

    policy: DepthPolicy
    count: int

    def run(self, cell: Cell, start: State, injected: Sequence[Tensor]) -> Settled:
        settled = self.policy.run(cell, start, injected)
        for _ in range(self.count - 1):
            settled = _followed_by(settled, self.policy.run(cell, settled.state, injected))
        return settled

    def trace(self, cell: Cell, start: State, injected: Sequence[Tensor]) -> tuple[Settled, State]:
        settled, steps = self.policy.trace(cell, start, injected)
        of_segments = [steps]
        for _ in range(self.count - 1):
            latest, steps = self.policy.trace(cell, settled.state, injected)
            settled = _followed_by(settled, latest)
            of_segments.append(steps)
        return settled, map_state(lambda *parts: torch.cat(parts), *of_segments)

    def supports_damping_and_dropout(self, cell: Cell) -> bool:
        return self.policy.supports_damping_and_dropout(cell)

    def layers(self, cell: Cell) -> Sequence[Cell]:
        return self.policy.layers(cell)

    def bind(self, cell: Cell) -> None:
        self.policy.bind(cell)

    def adapt(self, cell: Cell, inputs: Tensor) -> None:
        self.policy.adapt(cell, inputs)


def in_segments(policy: DepthPolicy, count: int) -> DepthPolicy:
    return policy if count == 1 else Segmented(policy, count)


def depth_of_a_segment(calls: int | None, segments: int) -> int:
    """Return what `depth: auto` means: the depth at which all segments together make about the DEQ's `calls`."""
    return max(round((calls or 1) / segments), 1)


def _followed_by(earlier: Settled, latest: Settled) -> Settled:
    diverged = earlier.diverged | latest.diverged
    converged = None if latest.converged is None else latest.converged & ~diverged
    return replace(latest, iterations=earlier.iterations + latest.iterations, diverged=diverged, converged=converged)


def _example_keys(inputs: Tensor) -> Tensor:
    """Return a hash of each example. Zeros add nothing to it, so neither does padding."""
    values = inputs.double().view(torch.int64) if inputs.is_floating_point() else inputs.long()
    hashes = _mix(values + _coordinate_hashes(inputs.shape[1:], 0, inputs.device)) * (inputs != 0)
    return hashes.reshape(len(inputs), inputs.shape[1:].numel()).sum(1)


def _normal_noise(keys: Tensor, shape: Sequence[int], *name: str | float) -> Tensor:
    """Return standard normal float64 noise of `shape` for each of the `keys`, from the stream `name`.

    A generator's numbers would depend on the order of the batch, and on its padding. Here each number is a hash of the
    stream's seed, the example's key and the number's coordinates.
    """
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
