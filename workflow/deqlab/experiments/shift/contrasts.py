"""What depth adds, and what the equilibrium adds to that, under each shift of every experiment."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from deqlab.analysis.claims import Claim, Evidence
from deqlab.experiments.shift.measured import Measured

# The spaces keep these apart from any name in a config's `primary`.
DEPTH = Claim("what depth adds", "", "deep − depth-1 accuracy, in points", above=0, percent=True)
EQUILIBRIUM = Claim("what the equilibrium adds", "", "DEQ − fixed-depth accuracy, in points", above=0, percent=True)
# Without `budgets`, a fixed depth has an equal budget if it is at least this share of the DEQ's mean iterations.
_EQUAL = 0.9
_UNEQUAL = "the DEQ iterates longer, and no equal budget was measured"
_OTHER_GRADIENT = "no fixed depth was trained with the DEQ's gradient"


def contrasts(measured: Measured) -> Iterator[tuple[Claim, Evidence]]:
    """The models share their cell and training: the first DEQ, the deepest fixed depth, and depth 1.

    What the equilibrium adds is taken from a pair that also shares its gradient, if there is one.
    """
    twins, single = measured.plan["twins"], measured.plan["depth_one"]
    depths = measured.table("runs").groupby("variant").depth.mean().dropna()
    deqs = [name for name in twins if twins[name] == "equilibrium"]
    unrolled = [name for name in twins if twins[name] == "fixed" and name != single and name in depths]
    unrolled.sort(key=lambda name: -depths[name])
    deep, pairs = next(iter([*deqs, *unrolled]), None), list(product(deqs, unrolled))
    alike = [pair for pair in pairs if _reach(measured, pair[0]) == _reach(measured, pair[1])]
    for shift in (None, *measured.experiment.get("shifts", ())):
        if single and deep:
            budget = None if shift else _stated_budget(measured, deep, single)
            yield from ((DEPTH, own) for own in _gain(measured, deep, single, {"shift": shift, "budget": budget}))
        if pairs:
            deq, fixed = (alike or pairs)[0]
            where: dict[str, Any] = {"shift": shift}
            if measured.plan["equal_budget"] and not shift:
                where = {"budget": measured.plan["equal_budget"], "probe": "picard"}
            for own in _gain(measured, deq, fixed, where):
                is_equal = "budget" in where or depths[fixed] >= _EQUAL * depths.get(deq, 0)
                obstacle = _UNEQUAL if not is_equal else own.obstacle if alike else _OTHER_GRADIENT
                yield EQUILIBRIUM, replace(own, obstacle=obstacle)


def _reach(measured: Measured, variant: str) -> int | str:
    """Return the number of last steps that a variant's gradient passes through, or else its kind.

    The implicit gradient and backpropagation through every layer are both exact.
    """
    gradient = measured.plan["gradients"].get(variant) or {"method": "implicit"}
    return 1 if gradient["method"] == "jacobian_free" else gradient.get("steps") or gradient["method"]


def _stated_budget(measured: Measured, variant: str, baseline: str) -> int | None:
    """A hypothesis on the pair shows how the models are meant to run: as trained, they may be too shallow to score."""
    stated = measured.plan["hypotheses"].values()
    budgets = (own["budget"] for own in stated if (own["variant"], own["baseline"]) == (variant, baseline))
    return next(budgets, None)


def _gain(measured: Measured, variant: str, baseline: str, where: dict[str, Any]) -> Iterator[Evidence]:
    return (own for own in measured.accuracy_gains([variant], baseline, **where) if len(list(own.effects)))
