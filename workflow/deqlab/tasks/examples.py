"""A set of examples, and its file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from deqlab.io.tensors import read_tensors, write_tensors
from deqlab.problem import PADDING
from deqlab.tasks.targets import UNSCORED, is_whole


@dataclass(frozen=True)
class Examples:
    """Tensors with a row for each example. `len` counts the rows, and a slice or a tensor of indices selects some.

    Attributes:
        inputs: (examples, *input_shape), or tokens of shape (examples, positions).
        targets: Classes, numbers, or a label at each position.
        groups: Optional int64 numbers, shared by examples that are not independent, such as one patient's visits.
            A group has the same number in every split and at every level of a task.
    """

    inputs: Tensor
    targets: Tensor
    groups: Tensor | None = None

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, rows: slice | Tensor) -> "Examples":
        return Examples(self.inputs[rows], self.targets[rows], None if self.groups is None else self.groups[rows])

    def to(self, device: torch.device) -> "Examples":
        """Return the examples on `device`."""
        groups = None if self.groups is None else self.groups.to(device)
        return Examples(self.inputs.to(device), self.targets.to(device), groups)

    def batches(self, size: int) -> Iterator["Examples"]:
        """Yield the examples in order, `size` at a time. The last batch may be smaller."""
        return (self[start : start + size] for start in range(0, len(self), size))

    @property
    def per_position(self) -> bool:
        """Say whether these are rows of tokens, with a label at each position."""
        whole = is_whole(self.inputs) and is_whole(self.targets)
        return whole and self.inputs.ndim == 2 and self.inputs.shape == self.targets.shape

    def padded(self, length: int) -> "Examples":
        """Lengthen per-position examples with padding, which is not scored."""
        extra = (0, length - self.inputs.shape[1])
        # UNSCORED is negative.
        targets = self.targets.to(torch.promote_types(self.targets.dtype, torch.int8))
        inputs = functional.pad(self.inputs, extra, value=PADDING)
        return Examples(inputs, functional.pad(targets, extra, value=UNSCORED), self.groups)

    def trimmed(self) -> "Examples":
        """Drop the last positions of per-position examples, where all of them are padding."""
        used = ((self.inputs != PADDING) | (self.targets.long() != UNSCORED)).any(0)
        length = len(used) - int(used.flip(0).int().argmax())
        return Examples(self.inputs[:, :length], self.targets[:, :length], self.groups)

    @staticmethod
    def concatenate(parts: Sequence["Examples"]) -> "Examples":
        """Join sets of examples. Per-position ones are padded to the longest, and others must agree in shape."""
        shapes = list(dict.fromkeys((tuple(part.inputs.shape[1:]), tuple(part.targets.shape[1:])) for part in parts))
        if len(shapes) > 1:
            if not all(part.per_position for part in parts):
                described = " and ".join(f"inputs {inputs} with targets {targets}" for inputs, targets in shapes[:2])
                raise ValueError(
                    f"the task's examples differ in shape between levels ({described}), so they cannot share a batch. "
                    "Only integer tokens with a label at each position are padded. "
                    "Give every training level one shape, or pad them in the task's mixture()."
                )
            longest = max(part.inputs.shape[1] for part in parts)
            parts = [part.padded(longest) for part in parts]
        groups = [part.groups for part in parts if part.groups is not None]
        if 0 < len(groups) < len(parts):
            raise ValueError("the task gives `groups` at some levels only. Give them at all levels, or at none.")
        inputs, targets = torch.cat([part.inputs for part in parts]), torch.cat([part.targets for part in parts])
        return Examples(inputs, targets, torch.cat(groups) if groups else None)


def write_examples(path: Path, sets: Mapping[str, Examples], provenance: Mapping[str, Any]) -> None:
    tensors = {
        f"{name}/{field}": tensor
        for name, part in sets.items()
        for field, tensor in vars(part).items()
        if tensor is not None
    }
    write_tensors(path, tensors, {"sets": list(sets), **provenance})


def read_examples(path: Path) -> dict[str, Examples]:
    tensors, header = read_tensors(path)
    return {
        name: Examples(tensors[f"{name}/inputs"], tensors[f"{name}/targets"], tensors.get(f"{name}/groups"))
        for name in header["sets"]
    }
