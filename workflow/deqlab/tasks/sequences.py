"""What the sequence tasks share: source, separator and target in one causal stream."""

import random
from abc import abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from deqlab.problem import PADDING, SEPARATOR, Problem
from deqlab.seeding import stream_seed
from deqlab.tasks.examples import Examples
from deqlab.tasks.targets import UNSCORED
from deqlab.tasks.task import MAX_EXAMPLES, ExampleCount, GeneratedTask, Split, split_by_hash, whole_level

RESERVED_TOKENS = ("<pad>", "→")

Pair = tuple[list[int], list[int]]

_MAX_REJECTIONS = 5_000
_MAX_TOKENS = 2_048


class SequenceTask(GeneratedTask):
    """Predict each token of a target from a source and the target's earlier tokens.

    A hash of the source assigns every possible example to one split, so the splits are disjoint however small the
    problem is.

    Attributes:
        train_size, validation_size, test_size: The number of examples at each level.
        greedy_size: How many test examples of each level are also decoded token by token, for `greedy_accuracy`.
    """

    train_size: ExampleCount = 20_000
    validation_size: ExampleCount = 200
    test_size: ExampleCount = 500
    greedy_size: int = Field(50, ge=0, le=MAX_EXAMPLES)

    @abstractmethod
    def vocabulary(self) -> list[str]:
        """Return the text of each token, starting with `RESERVED_TOKENS`."""

    @abstractmethod
    def draw(self, rng: random.Random, level: int) -> Pair | None:
        """Return a random source and its target, or None to reject the draw."""

    @abstractmethod
    def longest(self, level: int) -> int:
        """Return the greatest length of source plus target at `level`."""

    def problem(self) -> Problem:
        return Problem("sequence", (), len(self.vocabulary()))

    def examples(self, split: Split, level: float) -> Examples:
        return self.mixture(split, [level])

    def mixture_parts(self, split: Split, levels: Sequence[float]) -> list[Examples]:
        width = max(self.longest(self._checked(level)) for level in levels)
        return [self._generate(split, self._checked(level), self.size_of(split), width) for level in levels]

    def probe_batch(self, level: float) -> Examples:
        drawn = self._generate("test", self._checked(level), 2, self.longest(self._checked(level)))
        return Examples(drawn.inputs.masked_fill(drawn.inputs == PADDING, SEPARATOR), drawn.targets)

    def _checked(self, level: float) -> int:
        length = self.longest(whole_level(level, 1, _MAX_TOKENS))
        if length > _MAX_TOKENS:
            raise ValueError(f"level {level:g} makes sequences of {length:,} tokens, and the limit is {_MAX_TOKENS:,}")
        self.check_sizes(length)
        return int(level)

    def _generate(self, split: Split, level: int, size: int, width: int) -> Examples:
        rng = random.Random(stream_seed("sequences", split, level))
        inputs = np.full((size, width), PADDING, dtype=np.int16)
        targets = np.full((size, width), UNSCORED, dtype=np.int16)
        for row in range(size):
            source, target = self._draw_in_split(rng, split, level)
            end = len(source) + len(target)
            inputs[row, :end] = [*source, SEPARATOR, *target[:-1]]
            targets[row, len(source) : end] = target
        return Examples(torch.from_numpy(inputs), torch.from_numpy(targets))

    def _draw_in_split(self, rng: random.Random, split: Split, level: int) -> Pair:
        for _ in range(_MAX_REJECTIONS):
            pair = self.draw(rng, level)
            if pair and split_by_hash(str(pair[0]).encode()) == split:
                return pair
        raise ValueError(f"found no {split} example at level {level}: allow more symbols or longer strings")

    def collate(self, batch: Examples) -> Examples:
        length = int((batch.inputs != PADDING).sum(1).max())
        return Examples(batch.inputs[:, :length].long(), batch.targets[:, :length].long(), batch.groups)

    def score_with_model(self, predict: Callable[[Tensor], Tensor], examples: Examples) -> dict[str, Tensor]:
        """Decode greedily: under teacher forcing an unconverged solve can see later target tokens."""
        if self.greedy_size == 0:
            return {}
        batch = self.collate(examples[: self.greedy_size])
        greedy = (decode_greedily(predict, batch) == batch.targets).all(1)
        forced = self.score(predict(batch.inputs), batch)["accuracy"]
        return {"greedy_accuracy": greedy, "greedy_agreement": greedy == forced}

    def describe(self, example: Examples, predict: Callable[[Tensor], Tensor]) -> tuple[str, str, str]:
        vocabulary, scored = self.vocabulary(), example.targets != UNSCORED

        def text(tokens: Tensor) -> str:
            return " ".join(vocabulary[token] for token in tokens.tolist())

        source = example.inputs[~scored & (example.inputs != PADDING)]
        return text(source), text(example.targets[scored]), text(decode_greedily(predict, example)[scored])


def decode_greedily(predict: Callable[[Tensor], Tensor], batch: Examples) -> Tensor:
    """Return the model's own continuation of each source, laid out like `batch.targets`."""
    scored = batch.targets != UNSCORED
    starts, lengths = scored.int().argmax(1), scored.sum(1)
    columns = torch.arange(scored.shape[1] + 1, device=scored.device)
    tokens = functional.pad(batch.inputs, (0, 1)).masked_fill(columns > starts[:, None], PADDING)
    for step in range(int(lengths.max())):
        rows = (lengths > step).nonzero()[:, 0]
        positions = starts[rows] + step
        logits = predict(tokens[rows, : int(positions.max()) + 1])
        tokens[rows, positions + 1] = logits[torch.arange(len(rows), device=rows.device), positions].argmax(-1)
    return tokens[:, 1:].masked_fill(~scored, UNSCORED)
