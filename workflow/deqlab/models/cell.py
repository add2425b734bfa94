"""The interface of a cell: the one layer that every variant repeats."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from pydantic import BaseModel
from torch import Tensor, nn

from deqlab.core.plugins import import_class, options_of, validated_options
from deqlab.models.state import State
from deqlab.problem import Problem
from deqlab.seeding import seeded


class KeepsFrozenParts(nn.Module):
    """A module in which a part frozen by `requires_grad_(False).eval()` stays in eval mode, also after `train()`."""

    # The names of the parts that were last seen to be frozen, and of those that have frozen weights but change mode.
    _frozen: frozenset[str] = frozenset()
    _changing_mode: frozenset[str] = frozenset()

    def train(self, mode: bool = True) -> Self:
        untrained = dict(_untrained_parts(self))
        if self.training:
            # In eval mode, a part's mode no longer shows what the user chose.
            self._changing_mode = frozenset(name for name, part in untrained.items() if part.training)
        self._frozen = frozenset(
            name
            for name, part in untrained.items()
            if not part.training and name not in self._changing_mode and self._was_chosen(name, part)
        )
        super().train(mode)
        for name in self._frozen:
            untrained[name].eval()
        return self

    def _was_chosen(self, name: str, part: nn.Module) -> bool:
        """A part without weights, such as a dropout, may be in eval mode only because the module around it is."""
        has_weights = next(part.parameters(), None) is not None
        return has_weights or name in self._frozen or self.get_submodule(name.rpartition(".")[0]).training


def _untrained_parts(parent: nn.Module, prefix: str = "") -> Iterator[tuple[str, nn.Module]]:
    for name, part in parent.named_children():
        # Such a part keeps track of its frozen parts itself.
        if not isinstance(part, KeepsFrozenParts):
            if not any(weight.requires_grad for weight in part.parameters()):
                yield prefix + name, part
            yield from _untrained_parts(part, f"{prefix}{name}.")


class Cell(KeepsFrozenParts, ABC):
    """The layer that is repeated: inputs → `embed` → z = `forward`(z, *injected), repeated → `readout` → outputs.

    The constructor takes a `Problem`, then the cell's options as annotated keyword arguments, which the config sets.
    All that is random or learnt must be a parameter or a buffer. The state z is a tensor with the batch first, or a
    tuple of such tensors if `initial_state` returns one.

    Attributes:
        linearize: Optional. `linearize(z, *injected)` returns `(product, tensors)`, where `product(v, *tensors)` is
            Jᵀv at z and the tensors are per sample. It replaces autograd in the backward solve.
    """

    linearize: Callable[..., tuple[Callable[..., Tensor], Sequence[Tensor]]] | None = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # An inherited Jacobian would be silently wrong for a new layer.
        nearest = next(base for base in cls.__mro__ if vars(base).keys() & {"forward", "operator", "linearize"})
        if "linearize" not in vars(nearest):
            cls.linearize = None

    def trusted_linearize(self) -> Callable[..., tuple[Callable[..., Tensor], Sequence[Tensor]]] | None:
        """Return `linearize`, unless a hook or an attribute of this instance may have changed the layer."""
        for module in self.modules():
            if module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module):
                return None
        return None if "operator" in vars(self) else self.linearize

    @abstractmethod
    def embed(self, inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
        """Return the injected tensors: those that every application receives, batch first.

        Args:
            inputs: A batch of the task's inputs, as its `collate` gives them.
        """

    @abstractmethod
    def forward(self, z: State, /, *injected: Any, **_: Any) -> State:
        """Apply the layer once, and return a state of the same shape.

        It must treat samples independently, leave `z` unchanged, and be deterministic but for `deqlab.solvers.Dropout`.

        Args:
            z: The present state.
            *injected: What `embed` returned.
        """

    @abstractmethod
    def readout(self, z: State) -> Tensor:
        """Turn the final state `z` into the task's outputs."""

    def initial_state(self, *injected: Tensor) -> State:
        """Return the state to start from, given what `embed` returned. By default it is zeros like the first tensor."""
        return torch.zeros_like(injected[0])

    def operator(self) -> Callable[..., State]:
        """Return the function to iterate. Override it to derive weights once per pass."""
        return self

    def features(self, z: State) -> Tensor:
        """View the state `z` as (batch, positions, channels).

        By default a state is (batch, channels), (batch, positions, channels) or
        (batch, channels, height, width). A tuple's parts are laid side by side as channels.
        """
        if not isinstance(z, Tensor):
            parts = [Cell.features(self, part) for part in z]
            if len({part.shape[1] for part in parts}) > 1:
                raise ValueError("the parts of the state differ in their positions, so features() must join or choose")
            return torch.cat(parts, 2)
        if z.ndim > 3:
            return z.flatten(2).mT
        return z.reshape(len(z), -1, z.shape[-1])

    def real_positions(self, inputs: Tensor) -> Tensor | None:
        """Return the (batch, positions) mask of what is not padding in `inputs`, or None if nothing is.

        The positions may have several axes, if they are the state's first ones after the batch.
        `forward` must return zero at padding, so that no stopping rule counts it.
        """
        return None

    def state_picture(self, z: State) -> Tensor | None:
        """Return the state `z` as (batch, channels, height, width) in [0, 1], if it is an image."""
        return None

    def project(self) -> None:
        """Restore any constraint on the weights. Training calls this after every update."""

    def files(self) -> list[Path]:
        """Return the files and folders that the cell reads, so that a change to them reruns it."""
        return []


def cell_options(cell: type[nn.Module], options: Mapping[str, Any]) -> BaseModel:
    """Validate `options` against the constructor's annotations, and fill in its defaults."""
    if not inspect.signature(cell).parameters:
        raise ValueError(f"the constructor of {cell.__name__} must take the `problem` as its first argument")
    return validated_options(cell, options, skipped=1)


def build_cell(component: Mapping[str, Any], problem: Problem) -> Cell:
    # A module may draw or set a seed when it is first imported, which must not reach the initial weights.
    with seeded("import"):
        cell = import_class(component["class"], Cell)
    return cell(problem, **dict(cell_options(cell, options_of(component))))


def made_up_inputs(problem: Problem) -> Tensor:
    """Return a dummy batch of the problem's shape, for a pass that must run before any data is loaded."""
    if problem.per_position:
        return torch.ones(2, 4, dtype=torch.int64)
    return torch.zeros(2, *problem.input_shape)
