"""A set of examples, and its file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from deqlab.io.tensors import read_tensors, write_tensors


@dataclass(frozen=True)
class Examples:
    inputs: Tensor
    targets: Tensor

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, rows: slice | Tensor) -> "Examples":
        return Examples(self.inputs[rows], self.targets[rows])

    def to(self, device: torch.device) -> "Examples":
        return Examples(self.inputs.to(device), self.targets.to(device))

    def batches(self, size: int) -> Iterator["Examples"]:
        return (self[start : start + size] for start in range(0, len(self), size))

    @staticmethod
    def concatenate(parts: Sequence["Examples"]) -> "Examples":
        return Examples(torch.cat([part.inputs for part in parts]), torch.cat([part.targets for part in parts]))


def write_examples(path: Path, sets: Mapping[str, Examples], provenance: Mapping[str, Any]) -> None:
    tensors = {f"{name}/{field}": tensor for name, part in sets.items() for field, tensor in vars(part).items()}
    write_tensors(path, tensors, {"sets": list(sets), **provenance})


def read_examples(path: Path) -> dict[str, Examples]:
    tensors, header = read_tensors(path)
    return {name: Examples(tensors[f"{name}/inputs"], tensors[f"{name}/targets"]) for name in header["sets"]}
