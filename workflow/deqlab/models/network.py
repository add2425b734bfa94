"""A cell and a depth policy, as one module."""

from torch import Tensor, nn

from deqlab.models.cell import Cell
from deqlab.models.policy import DepthPolicy, Settled


class Network(nn.Module):
    """`network(inputs)` gives the outputs. `settle` also says how the state was reached."""

    def __init__(self, cell: Cell, policy: DepthPolicy) -> None:
        super().__init__()
        self.cell, self.policy = cell, policy

    def forward(self, inputs: Tensor) -> Tensor:
        return self.cell.readout(self.settle(inputs).state)

    def settle(self, inputs: Tensor, start: Tensor | None = None) -> Settled:
        injected = self.inject(inputs)
        return self.policy.run(self.cell, self.cell.initial_state(*injected) if start is None else start, injected)

    def trace(self, inputs: Tensor) -> tuple[Settled, Tensor]:
        injected = self.inject(inputs)
        return self.policy.trace(self.cell, self.cell.initial_state(*injected), injected)

    def inject(self, inputs: Tensor) -> tuple[Tensor, ...]:
        embedded = self.cell.embed(inputs)
        return (embedded,) if isinstance(embedded, Tensor) else tuple(embedded)
