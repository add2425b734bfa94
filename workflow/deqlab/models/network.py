"""A cell and a depth policy, as one module."""

import math
from collections.abc import Mapping, Sequence

from torch import Tensor

from deqlab.models.cell import Cell, KeepsFrozenParts
from deqlab.models.passes import Iteration, Pass
from deqlab.models.plain import PlainCell
from deqlab.models.policy import DepthPolicy, Settled
from deqlab.models.state import State, fill_rows


class Network(KeepsFrozenParts):
    """A cell under a policy. `network(inputs)` gives the outputs: in eval mode, NaN for an example that diverged.

    Args:
        cell: The layer that is repeated, with its input layer and its head.
        policy: How it is repeated.
        iteration: The damping, the start and the segments. By default: none, the cell's initial state, and one.
    """

    def __init__(self, cell: Cell, policy: DepthPolicy, iteration: Iteration | None = None) -> None:
        super().__init__()
        policy.bind(cell)
        self.cell, self.policy, self.iteration = cell, policy, iteration or Iteration()
        if self.iteration.damping < 1 and not policy.supports_damping_and_dropout(cell):
            raise ValueError(
                f"`damping` cannot reach the layers that {type(policy).__name__} holds itself: damp them in its run()"
            )

    @property
    def is_plain(self) -> bool:
        """Say whether this is an ordinary module, `cell.model`, which has no state and repeats nothing."""
        return isinstance(self.cell, PlainCell)

    def forward(self, inputs: Tensor) -> Tensor:
        settled = self.settle(inputs)
        outputs = self.cell.readout(settled.state)
        # A solver hands back a finite state even for an example that it failed on.
        return outputs if self.cell.training else fill_rows(outputs, settled.diverged, math.nan)

    def begin(self, inputs: Tensor) -> Pass:
        return Pass(self.cell, self.policy, self.iteration, inputs)

    def settle(self, inputs: Tensor, start: State | None = None) -> Settled:
        """Return the final state and how it was reached.

        Args:
            inputs: A batch of the task's inputs, as its `collate` gives them.
            start: The first state, in place of the network's usual one.
        """
        return self.begin(inputs).settle(start)

    def trace(self, inputs: Tensor) -> tuple[Settled, State]:
        return self.begin(inputs).trace()

    def inject(self, inputs: Tensor) -> tuple[Tensor, ...]:
        return self.begin(inputs).injected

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

    def count_frozen_weights(self) -> int:
        """Return how many of those need no gradient, and so are not trained."""
        return sum(weight.numel() for weight in self.parameters() if not weight.requires_grad)
