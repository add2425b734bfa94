"""A cell and a depth policy, as one module."""

from collections.abc import Mapping, Sequence

from torch import Tensor, nn

from deqlab.models.cell import Cell
from deqlab.models.policy import DepthPolicy, Settled


class Network(nn.Module):
    """`network(inputs)` gives the outputs. `settle` also says how the state was reached."""

    def __init__(self, cell: Cell, policy: DepthPolicy) -> None:
        super().__init__()
        policy.bind(cell)
        self.cell, self.policy = cell, policy

    def forward(self, inputs: Tensor) -> Tensor:
        return self.cell.readout(self.settle(inputs).state)

    def settle(self, inputs: Tensor, start: Tensor | None = None) -> Settled:
        return self.settle_injected(self.inject(inputs), start)

    def settle_injected(self, injected: Sequence[Tensor], start: Tensor | None = None) -> Settled:
        return self.policy.run(self.cell, self.cell.initial_state(*injected) if start is None else start, injected)

    def trace(self, inputs: Tensor) -> tuple[Settled, Tensor]:
        injected = self.inject(inputs)
        return self.policy.trace(self.cell, self.cell.initial_state(*injected), injected)

    def inject(self, inputs: Tensor) -> tuple[Tensor, ...]:
        self.policy.adapt(self.cell, inputs)
        embedded = self.cell.embed(inputs)
        return (embedded,) if isinstance(embedded, Tensor) else tuple(embedded)

    def layers(self) -> Sequence[Cell]:
        """Return the distinct cells that are applied: one, unless the layers are untied."""
        return self.policy.layers(self.cell)

    def project(self) -> None:
        """Restore the cell's constraints on the weights, in every layer."""
        for layer in self.layers():
            layer.project()

    def start_from(self, state_dict: Mapping[str, Tensor]) -> None:
        """Load another network's weights. Those of a tied network go into every layer of this one."""
        if not all(name.startswith("cell.") for name in state_dict):
            self.load_state_dict(state_dict)
            return
        for layer in self.layers():
            layer.load_state_dict({name.removeprefix("cell."): tensor for name, tensor in state_dict.items()})

    def count_weights(self) -> int:
        """Return the number of weights, counting shared ones once."""
        return sum(weight.numel() for weight in self.parameters())
