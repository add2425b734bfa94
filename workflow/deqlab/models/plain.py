"""An ordinary `nn.Module` as a network, so that it is trained, stored and scored by the same code as any other."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from deqlab.core.errors import InputError
from deqlab.core.plugins import import_class, options_of
from deqlab.models.cell import Cell, cell_options, made_up_inputs
from deqlab.models.policy import DepthPolicy, Settled
from deqlab.problem import Problem
from deqlab.seeding import seeded


class PlainCell(Cell):
    """`model` does all the work in `embed`. Its outputs are the state, and nothing is repeated."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def embed(self, inputs: Tensor) -> Tensor:
        outputs = self.model(inputs)
        if not isinstance(outputs, Tensor):
            raise ValueError(f"forward() must return one tensor, not a {type(outputs).__name__}")
        return outputs

    def forward(self, z: Tensor, outputs: Tensor) -> Tensor:
        return outputs

    def readout(self, z: Tensor) -> Tensor:
        return z

    def files(self) -> list[Path]:
        return list(getattr(self.model, "files", list)())


class Plain(DepthPolicy):
    """The policy that marks a plain model. A blueprint with this policy names the model's class as its `cell`."""

    def run(self, cell: Cell, start: Tensor, injected: Sequence[Tensor]) -> Settled:
        return Settled.after(cell(start, *injected), 1)


def build_plain(component: Mapping[str, Any], problem: Problem) -> PlainCell:
    with seeded("import"):
        kind = import_class(component["class"], nn.Module)
    if issubclass(kind, Cell):
        raise InputError(f"{component['class']} is a cell: name it as a variant's `cell`, beside a `policy`")
    model = kind(problem, **dict(cell_options(kind, options_of(component))))
    cell = PlainCell(model)
    if any(map(nn.parameter.is_lazy, model.state_dict(keep_vars=True).values())):
        # Layers such as LazyLinear make their weights in their first call.
        with torch.no_grad():
            cell.eval().model(made_up_inputs(problem))
        cell.train()
    return cell
