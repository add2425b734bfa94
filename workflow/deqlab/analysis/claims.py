"""A claim, its row of the claims table from one effect per seed, and the correction for many tests."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from deqlab.analysis.intervals import LEVEL, MIN_SEEDS, Interval, holm
from deqlab.io.tables import Row, Table

CLAIMS_TABLE = Table(
    "claims",
    "claim:text experiment:text variant:text dataset:text architecture:text effect ci_low ci_high n_seeds:int "
    "verdict:text reason:text holds_above holds_below target_half_width seeds_needed:int in_paper:bool "
    "baseline:text primary:bool p_value p_adjusted interim:bool",
)


@dataclass(frozen=True)
class Claim:
    """A claim holds if its effect lies between `above` and `below`.

    `made_for` lists the experiments on which a paper makes it. `half_width` is the precision for which
    the table gives a seed count; with None, it is the effect's distance from the nearest bound. A
    `percent` effect is a share, shown times 100.
    """

    name: str
    statement: str
    effect: str
    figure: str = ""
    made_for: tuple[str, ...] = ()
    half_width: float | None = 0.01
    above: float = -math.inf
    below: float = math.inf
    percent: bool = False


class Wording(NamedTuple):
    """How to say an effect: "a gain" (`up`) or "a loss" (`down`) of so many `unit`."""

    up: str
    down: str
    unit: str


@dataclass(frozen=True)
class Evidence:
    """What one row of the table rests on: an effect from each seed.

    `obstacle` says why the run could not have refuted the claim, if it could not. `step` is the smallest amount by
    which an effect can move.
    """

    effects: Iterable[float]
    variant: str | None = None
    baseline: str | None = None
    obstacle: str | None = None
    notes: Sequence[str] = ()
    step: float = 0


def is_share(metric: str) -> bool:
    """Say whether a metric lies between 0 and 1, and so is shown in percent."""
    return metric.endswith(("accuracy", "converged", "diverged"))


def judge(claim: Claim, labels: Row, evidence: Evidence, seeds: Sequence[int]) -> Row:
    """Return a claim's row."""
    interval, obstacle = Interval.of(evidence.effects, evidence.step), evidence.obstacle
    if interval.count == 0:
        obstacle = obstacle or "no seed has a result: its runs diverged or are missing"
    verdict = "untestable" if obstacle else interval.verdict(claim.above, claim.below)
    half_width = claim.half_width or interval.distance(claim.above, claim.below)
    needed = interval.seeds_for(half_width) if half_width > 0 else None
    reasons = [obstacle] if obstacle else []
    if verdict == "inconclusive" and interval.count < MIN_SEEDS:
        reasons.append(f"fewer than {MIN_SEEDS} seeds")
    elif verdict == "inconclusive":
        width = f"{100 * half_width:.2g} point{'s' * (half_width != 0.01)}" if claim.percent else f"{half_width:.2g}"
        more = needed is not None and needed > interval.count
        reasons.append(f"about {needed:,} seeds would give ±{width}" if more else "the effect lies at the boundary")
    if 0 < interval.count < len(seeds):
        reasons.append(f"{len(seeds) - interval.count} of {len(seeds)} seeds have no result")
    return {
        "primary": False,
        "interim": False,
        "in_paper": labels["experiment"] in claim.made_for,
        **labels,
        "claim": claim.name,
        "variant": evidence.variant,
        "baseline": evidence.baseline,
        "effect": interval.mean,
        "ci_low": interval.low,
        "ci_high": interval.high,
        "n_seeds": interval.count,
        "verdict": verdict,
        "reason": "; ".join([*reasons, *evidence.notes]),
        "holds_above": claim.above,
        "holds_below": claim.below,
        "target_half_width": half_width,
        "seeds_needed": needed,
        "p_value": None if obstacle else interval.p_value(claim.above, claim.below),
    }


def corrected(rows: Sequence[Row]) -> list[Row]:
    """Add Holm's `p_adjusted` over the primary rows.

    One without a p-value still counts as a test. So does an `interim` one, which would otherwise get a chance to
    be established at every batch of seeds.
    """
    family = [index for index, row in enumerate(rows) if row["primary"]]
    final = {index for index in family if rows[index]["p_value"] is not None and not rows[index].get("interim")}
    p_values = [rows[index]["p_value"] if index in final else 1.0 for index in family]
    result = [dict(row) for row in rows]
    for index, adjusted in zip(family, holm(p_values), strict=True):
        row = result[index]
        if index in final:
            row["p_adjusted"] = adjusted
            if row["p_value"] < LEVEL <= adjusted:
                doubt = f"does not survive the correction for {len(family)} primary claims"
                row["reason"] = "; ".join(filter(None, [doubt, row["reason"]]))
    return result


def slopes_by_seed(seeds: pd.Series, x: pd.Series, y: pd.Series) -> list[float]:
    """Return the least-squares slope of y against x for each seed that has two distinct x."""
    points = pd.DataFrame({"seed": seeds, "x": x, "y": y})
    centred = (part - part.mean(skipna=False) for _, part in points.groupby("seed") if part.x.nunique() > 1)
    return [float(np.dot(part.x, part.y) / np.dot(part.x, part.x)) for part in centred]
