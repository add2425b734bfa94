"""Prefix Sums (Schwarzschild et al., 2021): label each bit with the parity of the bits so far."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from deqlab.problem import PADDING, Problem
from deqlab.seeding import numpy_stream
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import ExampleCount, GeneratedTask, Level, Split, whole_level

_MAX_LENGTH = 16_384
_ENDING_BITS = 16


class PrefixSums(GeneratedTask):
    """Random bits, as the tokens 1 and 2, each labelled with the parity so far. The level is the length.

    A string's last 16 bits decide its split: an eighth of the endings go to validation, an eighth to
    testing, and at least one to each. Strings are drawn with replacement, so short ones repeat within
    a split. Length 1 has two strings for three splits, and there every split draws from both.

    Attributes:
        train_size, validation_size, test_size: The number of strings of each length.
    """

    splits_can_overlap = True
    train_size: ExampleCount = 10_000
    validation_size: ExampleCount = 100
    test_size: ExampleCount = 200

    def problem(self) -> Problem:
        return Problem("tagging", (3,), 2)

    def level_name(self) -> str:
        return "length"

    def examples(self, split: Split, level: Level) -> Examples:
        return _draw(split, self._length(level), self.size_of(split))

    def probe_batch(self, level: Level) -> Examples:
        return _draw("validation", self._length(level), 2)

    def _length(self, level: Level) -> int:
        length = whole_level(level, 1, _MAX_LENGTH)
        self.check_sizes(length)
        return length

    def describe(self, example: Examples, predict: Callable[[Tensor], Tensor]) -> tuple[str, str, str]:
        def text(bits: Tensor) -> str:
            return "".join(map(str, bits[example.inputs != PADDING].tolist()))

        return text(example.inputs - 1), text(example.targets), text(predict(example.inputs).argmax(-1))


def _draw(split: Split, length: int, count: int) -> Examples:
    rng, width = numpy_stream("prefix sums", split, length), min(length, _ENDING_BITS)
    endings = rng.choice(_endings(split, width), count)
    bits = rng.integers(2, size=(count, length), dtype=np.int8)
    for place in range(width):
        bits[:, length - width + place] = endings >> place & 1
    return Examples(torch.from_numpy(bits + 1), torch.from_numpy(np.bitwise_xor.accumulate(bits, 1, dtype=np.int8)))


def _endings(split: Split, width: int) -> NDArray[np.int64]:
    endings = numpy_stream("prefix sums", "endings", width).permutation(2**width)
    if width == 1:
        return endings
    held_out = max(1, len(endings) // 8)
    validation, test, train = np.split(endings, [held_out, 2 * held_out])
    return {"train": train, "validation": validation, "test": test}[split]
