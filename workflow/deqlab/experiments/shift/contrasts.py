"""What depth adds, and what the equilibrium adds to that, under each shift of every experiment."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from deqlab.analysis.claims import Claim, Evidence
from deqlab.experiments.shift.measured import Measured

# The spaces keep these apart from any name in a config's `primary`.
DEPTH = Claim("what depth adds", "", "deep − depth-1 accuracy, in points", above=0, percent=True)
EQUILIBRIUM = Claim("what the equilibrium adds", "", "DEQ − fixed-depth accuracy, in points", above=0, percent=True)
# Without `budgets`, a fixed depth has an equal budget if it is at least this share of the DEQ's mean iterations.
_EQUAL = 0.9
_UNEQUAL = "the DEQ iterates longer, and no equal budget was measured"


def contrasts(measured: Measured) -> Iterator[tuple[Claim, Evidence]]:
    """The models share their cell and training: the first DEQ, the deepest fixed depth, and depth 1."""
    twins, single = measured.plan["twins"], measured.plan["depth_one"]
    depths = measured.table("runs").groupby("variant").depth.mean().dropna()
    deq = next((name for name in twins if twins[name] == "equilibrium"), None)
    unrolled = [name for name in twins if twins[name] == "fixed" and name != single and name in depths]
    fixed = max(unrolled, key=depths.get, default=None)
    for shift in (None, *measured.experiment.get("shifts", ())):
        if single and (deep := deq or fixed):
            budget = None if shift else _stated_budget(measured, deep, single)
            yield from ((DEPTH, own) for own in _gain(measured, deep, single, {"shift": shift, "budget": budget}))
        if deq and fixed:
            where: dict[str, Any] = {"shift": shift}
            if measured.plan["equal_budget"] and not shift:
                where = {"budget": measured.plan["equal_budget"], "probe": "picard"}
            for own in _gain(measured, deq, fixed, where):
                is_equal = "budget" in where or depths[fixed] >= _EQUAL * depths.get(deq, 0)
                yield EQUILIBRIUM, own if is_equal else replace(own, obstacle=_UNEQUAL)


def _stated_budget(measured: Measured, variant: str, baseline: str) -> int | None:
    """A hypothesis on the pair shows how the models are meant to run: as trained, they may be too shallow to score."""
    stated = measured.plan["hypotheses"].values()
    budgets = (own["budget"] for own in stated if (own["variant"], own["baseline"]) == (variant, baseline))
    return next(budgets, None)


def _gain(measured: Measured, variant: str, baseline: str, where: dict[str, Any]) -> Iterator[Evidence]:
    return (own for own in measured.accuracy_gains([variant], baseline, **where) if len(list(own.effects)))
