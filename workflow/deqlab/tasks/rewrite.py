"""Symbolic Rewrite: apply a list of rules to a string, in order."""

import random
import string
from typing import Self

from pydantic import Field, PositiveInt, model_validator
from torch import Tensor

from deqlab.tasks.examples import Examples
from deqlab.tasks.sequences import RESERVED_TOKENS, Pair, SequenceTask
from deqlab.tasks.targets import UNSCORED

_OPERATORS = "+-*=()&/^|!%~?"
# A rule's two sides are joined by a token of their own, since "=" is also an operator.
_RULE_TOKENS = ("<s>", ":=")
_RULE_START, _BECOMES, _FIRST_SYMBOL = range(len(RESERVED_TOKENS), len(RESERVED_TOKENS) + 3)


class SymbolicRewrite(SequenceTask):
    """The source is a string, then `<s> left := right` for each rule. The level counts the rules.

    A variable matches any one letter, and the same letter wherever it recurs. Each left side
    matches the current string in exactly one place. Its right side holds the same variables,
    shuffled among as many random operators as the left has, so the string keeps its length.
    The sizes are those of `SequenceTask`.

    Attributes:
        length: The string's length.
        letters, operators, variables: How many different ones there are.
        ordered_variables: Name them A, B, C from the left and not at random, which is easier to learn.
        min_pattern, max_pattern: The shortest and the longest left side.
    """

    length: int = Field(20, gt=0, le=1_024)
    letters: int = Field(26, ge=1, le=26)
    operators: int = Field(14, ge=1, le=len(_OPERATORS))
    variables: int = Field(6, ge=1, le=26)
    ordered_variables: bool = False
    min_pattern: PositiveInt = 3
    max_pattern: PositiveInt = 5

    @model_validator(mode="after")
    def _patterns_fit(self) -> Self:
        if not self.min_pattern <= self.max_pattern <= self.length:
            raise ValueError("needs min_pattern ≤ max_pattern ≤ length")
        return self

    def level_name(self) -> str:
        return "rules"

    def vocabulary(self) -> list[str]:
        return [
            *RESERVED_TOKENS,
            *_RULE_TOKENS,
            *string.ascii_lowercase[: self.letters],
            *_OPERATORS[: self.operators],
            *string.ascii_uppercase[: self.variables],
        ]

    def longest(self, level: int) -> int:
        return 2 * self.length + level * (2 * self.max_pattern + len(_RULE_TOKENS))

    def draw(self, rng: random.Random, level: int) -> Pair | None:
        first_operator = _FIRST_SYMBOL + self.letters
        first_variable = first_operator + self.operators
        operators, variables = (
            range(first_operator, first_variable),
            range(first_variable, first_variable + self.variables),
        )
        current = rng.choices(range(_FIRST_SYMBOL, first_variable), k=self.length)
        source = list(current)
        for _ in range(level):
            size = rng.randint(self.min_pattern, self.max_pattern)
            start = self._unique_window(rng, current, size, operators)
            if start is None:
                return None
            window = current[start : start + size]
            letters = dict.fromkeys(token for token in window if token not in operators)
            names = variables[: len(letters)] if self.ordered_variables else rng.sample(variables, len(letters))
            variable_of = dict(zip(letters, names, strict=True))
            replacement = [token if token in variable_of else rng.choice(operators) for token in window]
            rng.shuffle(replacement)
            left, right = ([variable_of.get(token, token) for token in side] for side in (window, replacement))
            source += [_RULE_START, *left, _BECOMES, *right]
            current[start : start + size] = replacement
        return source, current

    def _unique_window(self, rng: random.Random, current: list[int], size: int, operators: range) -> int | None:
        """Return the start of a random window whose pattern matches nowhere else."""
        windows = [current[start : start + size] for start in range(len(current) - size + 1)]
        for start in rng.sample(range(len(windows)), len(windows)):
            fits = len({token for token in windows[start] if token not in operators}) <= self.variables
            if fits and sum(_matches(windows[start], other, operators) for other in windows) == 1:
                return start
        return None

    def score(self, outputs: Tensor, batch: Examples) -> dict[str, Tensor]:
        """Add the floor: the score of returning the string unchanged."""
        target = batch.targets[batch.targets != UNSCORED].view(len(batch), self.length)
        unchanged = target == batch.inputs[:, : self.length]
        floor = {"floor_accuracy": unchanged.all(1), "floor_token_accuracy": unchanged.float().mean(1)}
        return super().score(outputs, batch) | floor


def _matches(pattern: list[int], window: list[int], operators: range) -> bool:
    """Say whether `window` fits `pattern`, whose letters stand for variables."""
    bound: dict[int, int] = {}
    for wanted, token in zip(pattern, window, strict=True):
        if wanted in operators or token in operators:
            if wanted != token:
                return False
        elif bound.setdefault(wanted, token) != token:
            return False
    return True
