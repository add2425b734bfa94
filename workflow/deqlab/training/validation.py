"""Scores on validation data along training, for the curves alone."""

from collections.abc import Callable, Mapping

import torch

from deqlab.core.seeding import seed_globals, torch_stream
from deqlab.models.network import Network
from deqlab.tasks.examples import Examples

Score = Callable[[Examples], Mapping[str, float]]

# By default, validating passes a tenth as many examples through the network as training does, within these limits.
_SHARE_OF_TRAINING, _FEWEST, _MOST = 0.1, 200, 1_000


class Validation:
    """Calls `score` at `count` evenly spaced points of the curve, each time on the same `size` of the `examples`."""

    def __init__(self, network: Network, score: Score, examples: Examples, count: int, size: int) -> None:
        self.network, self.score, self.count = network, score, count
        # The examples lie level by level, so the first few would not stand for all.
        rows = torch.randperm(len(examples), generator=torch_stream("validation"))[:size]
        self.examples = examples[rows.sort().values]

    def is_due(self, previous: int, step: int, total: int) -> bool:
        """`previous` is the update of the curve's point before."""
        return step * self.count // total > previous * self.count // total

    def __call__(self) -> dict[str, float]:
        seed_globals("validation")
        self.network.eval()
        scores = self.score(self.examples)
        self.network.train()
        return {f"validation_{name}": value for name, value in scores.items()}


def cheap_size(count: int, examples_trained_on: int) -> int:
    """Return how many examples each of `count` validations may take, and still cost little."""
    return min(max(int(_SHARE_OF_TRAINING * examples_trained_on / count), _FEWEST), _MOST)
