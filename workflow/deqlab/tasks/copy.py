"""Sequence Copy: repeat the source."""

import functools
import random
import string

import torch
from pydantic import Field
from torch import Tensor

from deqlab.tasks.examples import Examples
from deqlab.tasks.sequences import RESERVED_TOKENS, Pair, SequenceTask
from deqlab.tasks.targets import UNSCORED


class SequenceCopy(SequenceTask):
    """Repeat a string of random letters. The level is its length, and the sizes are those of `SequenceTask`.

    Attributes:
        symbols: The number of different letters.
        lookup: Adds the metric `lookup_accuracy`, the score of a baseline without weights or positions. That finds the
            first place where the last `lookup` letters written occur in the source, and writes the letter after them.
    """

    symbols: int = Field(26, ge=2, le=len(string.ascii_letters))
    lookup: int | None = Field(None, ge=1)

    def level_name(self) -> str:
        return "length"

    def vocabulary(self) -> list[str]:
        return [*RESERVED_TOKENS, *string.ascii_letters[: self.symbols]]

    def draw(self, rng: random.Random, level: int) -> Pair:
        source = rng.choices(range(len(RESERVED_TOKENS), len(RESERVED_TOKENS) + self.symbols), k=level)
        return source, source

    def longest(self, level: int) -> int:
        return 2 * level

    def score(self, outputs: Tensor, batch: Examples) -> dict[str, Tensor]:
        scores = super().score(outputs, batch)
        if self.lookup:
            copied = [_lookup_copies(tuple(row), self.lookup) for row in batch.targets.tolist()]
            scores["lookup_accuracy"] = torch.tensor(copied)
        return scores


# Each batch is scored again under every probe and budget.
@functools.lru_cache(maxsize=1024)
def _lookup_copies(targets: tuple[int, ...], letters: int) -> bool:
    """Say whether the lookup rule gets an example's `targets`. It fails where one context has two successors."""
    source = [token for token in targets if token != UNSCORED]
    successors: dict[tuple[int, ...], int] = {}
    for place, letter in enumerate(source):
        # Near the start the context is shorter, and so unique.
        context = tuple(source[max(0, place - letters) : place])
        if successors.setdefault(context, letter) != letter:
            return False
    return True
