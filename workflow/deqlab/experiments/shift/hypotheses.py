"""Settings of a hypothesis: one variant against another, paired by seed."""

from collections.abc import Mapping
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import model_validator

from deqlab.config.base import Count, Name, Number, Positive, Settings, Several, one_error
from deqlab.config.job import TaskFacts
from deqlab.experiments.shift.levels import Level
from deqlab.experiments.shift.variants import POLICIES, Variant

_LEVELS = "`shifted`, `training` or a list of distinct levels"
# The metrics that deqlab measures beside the task's.
_OF_EVERY_MODEL = ("loss", "diverged")
_OF_A_CELL = ("iterations", "state_norm")
_OF_A_DEQ = ("converged", "alignment", "spectral_radius")


class Pair(Settings):
    variant: Name
    baseline: Name


class Subtracted(Pair):
    """A null `probe` is the hypothesis's."""

    probe: str | None = None

    @model_validator(mode="after")
    def _are_two(self) -> Self:
        if self.variant == self.baseline:
            raise ValueError("`variant` and `baseline` must differ")
        return self


class Side(NamedTuple):
    """A score that enters an effect with this `sign`."""

    variant: str
    probe: str
    budget: int | None
    sign: int


class Hypothesis(Pair):
    """It holds if `variant` − `baseline` in `metric`, averaged over `levels`, lies `above` and `below` its bounds.

    With `minus`, that pair's difference is subtracted first. A null `metric` is the task's headline. `half_width` is
    the precision for which the seeds needed are given. A null `baseline_budget` is the `budget`.
    """

    minus: Subtracted | None = None
    metric: str | None = None
    levels: Annotated[Literal["shifted", "training"] | Several[Level], one_error(_LEVELS)] = "shifted"
    above: Number | None = None
    below: Number | None = None
    shift: Name | None = None
    budget: Count | None = None
    baseline_budget: Count | None = None
    probe: str = "native"
    statement: str | None = None
    half_width: Positive | None = None
    primary: bool = False

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if self.above is None and self.below is None:
            raise ValueError("needs `above`, `below` or both: without a bound it could not fail")
        if self.above is not None and self.below is not None and self.above >= self.below:
            raise ValueError("`above` must be less than `below`, or it could not hold")
        if self.baseline_budget and (self.budget in (None, self.baseline_budget) or self.minus):
            raise ValueError("`baseline_budget` needs a `budget` that differs from it, and cannot go with `minus`")
        if self.variant == self.baseline and not self.baseline_budget:
            raise ValueError("`variant` and `baseline` must differ, unless there is a `baseline_budget`")
        scores = [(side.variant, side.probe) for side in self.sides()]
        if scores[:2] == scores[2:]:
            raise ValueError("`minus` must name another pair or probe, or the effect would always be zero")
        is_probed = any(probe != "native" for _, probe in scores)
        if self.shift and (self.budget or is_probed or self.levels == "training"):
            raise ValueError("a `shift` is measured without budgets or probes, and has no training levels")
        return self

    def sides(self) -> list[Side]:
        budget = self.budget
        sides = [
            Side(self.variant, self.probe, budget, 1),
            Side(self.baseline, self.probe, self.baseline_budget or budget, -1),
        ]
        if self.minus:
            probe = self.minus.probe or self.probe
            sides += [Side(self.minus.variant, probe, budget, -1), Side(self.minus.baseline, probe, budget, 1)]
        return sides

    def why_unmeasurable(self, facts: TaskFacts, variants: Mapping[str, Variant]) -> str | None:
        """Return the key and the reason, if the task or a variant lacks the metric, the probe or the budget."""
        metric, known = self.metric or facts.headline, [*facts.metrics, *_OF_EVERY_MODEL, *_OF_A_CELL, *_OF_A_DEQ]
        if metric not in known:
            return f"metric: there is no {metric!r}. Choose from {', '.join(known)}."
        for name, probe, *_ in self.sides():
            policy, key = variants[name].policy, "budget" if self.budget else "probe"
            if policy == "untied" and (self.budget or probe != "native"):
                return f"{key}: {name} is untied, so it runs only at its own depth."
            if policy == "plain" and (self.budget or probe != "native"):
                return f"{key}: {name} is a plain model, and repeats nothing."
            if policy == "plain" and metric in _OF_A_CELL:
                return f"metric: {name} is a plain model, and has no {metric}."
            if policy in POLICIES and policy != "equilibrium":
                if probe == "relative_stop":
                    return f"probe: {name} has no solver to stop."
                if probe == "native" and metric in _OF_A_DEQ:
                    return f"metric: {name} is no DEQ, and has no {metric}."
        return None
