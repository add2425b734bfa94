"""Sequence Copy: repeat the source."""

import random
import string

import torch
from pydantic import Field
from torch import Tensor

from deqlab.tasks.examples import Examples
from deqlab.tasks.sequences import RESERVED_TOKENS, UNSCORED, Pair, SequenceTask


class SequenceCopy(SequenceTask):
    """The level is the source's length. Its tokens are uniform over `symbols` letters.

    With `lookup`, the metric `lookup_accuracy` scores a rule that needs no weights and no positions: find the first
    place where the last `lookup` letters written occur in the source, and write the letter that follows them.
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
            sources = ([token for token in row if token != UNSCORED] for row in batch.targets.tolist())
            copied = [_lookup_copies(source, self.lookup) for source in sources]
            scores["lookup_accuracy"] = torch.tensor(copied, device=outputs.device)
        return scores


def _lookup_copies(source: list[int], letters: int) -> bool:
    """It fails where one context has two successors. Near the start the context is shorter, and so unique."""
    successors: dict[tuple[int, ...], int] = {}
    for place, letter in enumerate(source):
        context = tuple(source[max(0, place - letters) : place])
        if successors.setdefault(context, letter) != letter:
            return False
    return True
