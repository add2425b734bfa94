"""The interface of a depth policy: how often a cell is applied."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from deqlab.core.plugins import import_class, options_of
from deqlab.models.cell import Cell
from deqlab.models.state import State, detached, flat, map_state, parts_of
from deqlab.seeding import seeded

Layer = Callable[..., State]


@dataclass(frozen=True)
class Settled:
    """What a policy returns: each sample's final state, and how it got there.

    Attributes:
        state: The final state.
        iterations: Each sample's number of applications of the cell.
        diverged: The mask of the samples that turned non-finite.
        converged: The mask of the samples that met the solver's tolerance, or None without a solver.
        backward_log: Scalars for the training curve. It is empty until the backward pass.
        iterates: The state after each application, if a recipe asked for them.
    """

    state: State
    iterations: Tensor
    diverged: Tensor
    converged: Tensor | None = None
    backward_log: Mapping[str, Tensor] = field(default_factory=dict)
    iterates: tuple[State, ...] = ()

    @staticmethod
    def after(state: State, depth: int) -> "Settled":
        """Describe a `state` that every sample reached by `depth` applications."""
        diverged = ~flat(detached(state)).sum(1).isfinite()
        return Settled(state, torch.full_like(diverged, depth, dtype=torch.int64), diverged)


class DepthPolicy(ABC):
    """How a cell is repeated. A subclass needs only `run`, and its constructor's keyword arguments are its options.

    A policy with weights also derives from `nn.Module`, and is then trained and saved with the cell.
    """

    @abstractmethod
    def run(self, cell: Cell, start: State, injected: Sequence[Tensor]) -> Settled:
        """Apply the cell repeatedly, and return the final state.

        Args:
            cell: The layer, to be called as `cell(z, *injected)`. It damps its steps and holds its dropout masks.
            start: The first state.
            injected: The per-sample tensors that every call of the cell takes.
        """

    def run_keeping(self, cell: Cell, start: State, injected: Sequence[Tensor]) -> Settled:
        """Run, and keep the result of each application as `iterates`, with its gradient."""
        iterates: list[State] = []
        settled = self.run(observed(cell, iterates.append), start, injected)
        if not iterates or any(len(parts_of(z)[0]) != len(settled.diverged) for z in iterates):
            raise ValueError(
                f"{type(self).__name__} does not apply the given cell to the whole batch, "
                "so it must override run_keeping() to give its iterates"
            )
        return replace(settled, iterates=tuple(iterates))

    @torch.no_grad()
    def trace(self, cell: Cell, start: State, injected: Sequence[Tensor]) -> tuple[Settled, State]:
        """As `run` in evaluation, but also return the states after `start`, as (steps, batch, ...).

        Every batch must give the same number of steps. By default there is one: the final state.
        """
        settled = self.run(cell, start, injected)
        return settled, map_state(lambda part: part[None], settled.state)

    def supports_damping_and_dropout(self, cell: Cell) -> bool:
        """Say whether every layer that `run` applies has the damping and the masks of the cell that it is given."""
        return len(self.layers(cell)) == 1

    def layers(self, cell: Cell) -> Sequence[Cell]:
        """Return the distinct cells that `run` applies when it is given `cell`, in order."""
        return [cell]

    def bind(self, cell: Cell) -> None:  # noqa: B027
        """Create any weights that depend on `cell`. A network calls this when it is built."""

    def adapt(self, cell: Cell, inputs: Tensor) -> None:  # noqa: B027
        """Learn what only a batch can show about the cell. A network calls this before every pass."""


def build_policy(component: Mapping[str, Any]) -> DepthPolicy:
    # By import path, so that unrolled models do not depend on the solvers' code.
    with seeded("import"):
        policy = import_class(component["class"], DepthPolicy)
    return policy(**options_of(component))


class Step(Cell):
    """Wraps `cell` for one pass, so that no policy has to handle damping or dropout. Other attributes are the cell's.

    A call gives (1 − damping)·z + damping·cell(z). With `masks`, the last injected tensor holds the examples' places
    in the batch, so that each keeps its masks when a policy drops others. `observe` is called with each result.
    `prepare` turns the cell's layer into the function that is called, such as a compiled one.
    """

    def __init__(
        self,
        cell: Cell,
        damping: float = 1.0,
        masks: Any = None,
        prepare: Callable[[Layer], Layer] | None = None,
        observe: Callable[[State], None] | None = None,
    ) -> None:
        super().__init__()
        self.wrapped_cell, self.training = cell, cell.training
        self.step_damping, self.step_masks, self._prepare, self._observe = damping, masks, prepare, observe

    def __getattr__(self, name: str) -> Any:
        cell = super().__getattr__("wrapped_cell")
        return cell if name == "wrapped_cell" else getattr(cell, name)

    def forward(self, z: State, /, *injected: Any, **options: Any) -> State:
        return self._around(lambda *arguments: self.wrapped_cell(*arguments, **options))(z, *injected)

    def operator(self) -> Callable[..., State]:
        return self._around(self.wrapped_cell.operator())

    def _around(self, layer: Layer) -> Layer:
        layer = self._prepare(layer) if self._prepare else layer
        held = self.step_masks.held_in(layer) if self.step_masks else layer
        damping, observe = self.step_damping, self._observe

        def step(z: State, *injected: Tensor) -> State:
            following = blend(z, held(z, *injected), damping)
            if observe:
                observe(following)
            return following

        return step

    def trusted_linearize(self) -> Callable[..., tuple[Callable[..., Tensor], Sequence[Tensor]]] | None:
        linearize = self.wrapped_cell.trusted_linearize()
        # A cell's Jacobian product ignores dropout masks.
        if self.step_masks or linearize is None:
            return None

        def damped(z: State, *injected: Tensor) -> tuple[Callable[..., Tensor], Sequence[Tensor]]:
            product, tensors = linearize(z, *injected)
            # A copy, since a product may work in place.
            return lambda v, *rest: blend(v, product(map_state(torch.clone, v), *rest), self.step_damping), tensors

        return linearize if self.step_damping == 1 else damped

    def embed(self, inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
        return self.wrapped_cell.embed(inputs)

    def readout(self, z: State) -> Tensor:
        return self.wrapped_cell.readout(z)

    def initial_state(self, *injected: Tensor) -> State:
        return self.wrapped_cell.initial_state(*(injected[:-1] if self.step_masks else injected))

    def features(self, z: State) -> Tensor:
        return self.wrapped_cell.features(z)

    def real_positions(self, inputs: Tensor) -> Tensor | None:
        return self.wrapped_cell.real_positions(inputs)


def blend(old: State, new: State, weight: float) -> State:
    """Return (1 − weight)·old + weight·new, in the memory layout of `new`."""
    if weight == 1:
        return new
    return map_state(lambda before, after: after.to(before.dtype).lerp(before, 1 - weight), old, new)


def unwrapped(cell: Cell) -> Cell:
    """Return the cell inside the `Step` that a policy may have been given."""
    return cell.wrapped_cell if isinstance(cell, Step) else cell


def damping_of(cell: Cell) -> float:
    return cell.step_damping if isinstance(cell, Step) else 1.0


def wrapped_like(given: Cell, layer: Cell) -> Cell:
    """Return `layer`, a copy of the cell, with the damping and the masks of the cell that a policy was `given`."""
    if not isinstance(given, Step):
        return layer
    return Step(layer, given.step_damping, given.step_masks, given._prepare, given._observe)


def observed(given: Cell, observe: Callable[[State], None]) -> Step:
    """Return the cell that a policy was `given`, such that `observe` is called with each result."""
    if not isinstance(given, Step):
        return Step(given, observe=observe)
    return Step(given.wrapped_cell, given.step_damping, given.step_masks, given._prepare, observe)
