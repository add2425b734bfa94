"""Sequence Copy: repeat the source."""

import random
import string

from pydantic import Field

from deqlab.tasks.sequences import RESERVED_TOKENS, Pair, SequenceTask


class SequenceCopy(SequenceTask):
    """The level is the source's length. Its tokens are uniform over `symbols` letters."""

    symbols: int = Field(26, ge=2, le=len(string.ascii_letters))

    def level_name(self) -> str:
        return "length"

    def vocabulary(self) -> list[str]:
        return [*RESERVED_TOKENS, *string.ascii_letters[: self.symbols]]

    def draw(self, rng: random.Random, level: int) -> Pair:
        source = rng.choices(range(len(RESERVED_TOKENS), len(RESERVED_TOKENS) + self.symbols), k=level)
        return source, source

    def longest(self, level: int) -> int:
        return 2 * level
