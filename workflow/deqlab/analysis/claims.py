"""A claim, its row of the claims table from one effect per seed, and the correction for many tests."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from deqlab.analysis.intervals import LEVEL, MIN_SEEDS, SEEDS_TO_ESTABLISH, Interval, Variance, holm
from deqlab.io.tables import Row, Table

CLAIMS_TABLE = Table(
    "claims",
    "claim:text experiment:text variant:text dataset:text architecture:text effect ci_low ci_high n_seeds:int "
    "verdict:text reason:text holds_above holds_below target_half_width seeds_needed:int in_paper:bool "
    "baseline:text primary:bool p_value p_adjusted interim:bool covers:text seed_ci_low seed_ci_high n_failed:int "
    "established:bool withheld:text",
)
SEEDS, SEEDS_AND_EXAMPLES = "seeds", "seeds and examples"
# A few seeds give the spread only roughly, so a larger count would claim a precision that it lacks.
_MOST_SEEDS_FORETOLD = 100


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

    @property
    def holds_if(self) -> str:
        ends, scale = (("above", self.above), ("below", self.below)), 100 if self.percent else 1
        return " and ".join(f"{side} {scale * end:g}" for side, end in ends if math.isfinite(end)).replace("-", "−")


@dataclass(frozen=True)
class Evidence:
    """What one row of the table rests on: an effect from each seed.

    `obstacle` says why the run could not have refuted the claim, if it could not. `step` is the smallest amount by
    which an effect can move. `n_failed` seeds have no effect since a model diverged, or its score is not finite.

    If the effect is a weighted sum of mean scores, `terms` has their rows of `metrics`, `shifts` or `budgets` with a
    column `weight`, for the seeds that have a result. The luck of the `examples` follows from those.
    `measure` holds the settings that say what is compared.
    """

    effects: Iterable[float]
    variant: str | None = None
    baseline: str | None = None
    obstacle: str | None = None
    notes: Sequence[str] = ()
    step: float = 0
    n_failed: int = 0
    terms: pd.DataFrame | None = None
    examples: Sequence[Variance] | None = None
    measure: Mapping[str, Any] = field(default_factory=dict)


def is_share(metric: str) -> bool:
    """Say whether a metric lies between 0 and 1, and so is shown in percent."""
    return metric.endswith(("accuracy", "converged", "diverged"))


def judge(claim: Claim, labels: Row, evidence: Evidence, seeds: Sequence[int]) -> Row:
    """Return a claim's row. A primary one is `withheld`, and cannot be established, until enough seeds have run."""
    effects, obstacle = list(evidence.effects), evidence.obstacle
    over_seeds = interval = Interval.of(effects, evidence.step)
    if evidence.examples is not None:
        interval = Interval.allowing_for_outliers(effects, evidence.step, evidence.examples)
    if interval.count == 0:
        obstacle = obstacle or "no seed has a result: its runs diverged or are missing"
    half_width = claim.half_width or interval.distance(claim.above, claim.below)
    needed = interval.seeds_for(half_width) if half_width > 0 else None
    verdict, p_value = interval.verdict(claim.above, claim.below), interval.p_value(claim.above, claim.below)
    reasons = []
    if obstacle:
        verdict, p_value, reasons = "untestable", None, [obstacle]
    elif verdict == "inconclusive":
        reasons.append(_why_undecided(claim, interval, half_width, needed))
    elif evidence.n_failed:
        p_value = _counting_failures(claim, interval, effects, evidence)
        if p_value >= LEVEL:
            verdict, reasons = "inconclusive", ["it holds only if the seeds that failed are left out"]
    row = {"primary": False, "interim": False, "in_paper": labels["experiment"] in claim.made_for, **labels}
    lacking = f"{len(seeds) - interval.count} of {len(seeds)} seeds have no result"
    if 0 < interval.count < len(seeds):
        reasons.append(lacking)
    if row["primary"] and row["interim"]:
        row.setdefault("withheld", "some of its planned seeds have yet to run")
    elif row["primary"] and len(seeds) < SEEDS_TO_ESTABLISH:
        row.setdefault("withheld", too_few_seeds(len(seeds)))
    elif row["primary"] and interval.count < len(seeds):
        row.setdefault("withheld", lacking)
    return row | {
        "claim": claim.name,
        "variant": evidence.variant,
        "baseline": evidence.baseline,
        "effect": interval.mean,
        "ci_low": interval.low,
        "ci_high": interval.high,
        "covers": SEEDS if evidence.examples is None else SEEDS_AND_EXAMPLES,
        "seed_ci_low": over_seeds.low,
        "seed_ci_high": over_seeds.high,
        "n_seeds": interval.count,
        "n_failed": evidence.n_failed,
        "verdict": verdict,
        "reason": "; ".join([*reasons, *evidence.notes]),
        "holds_above": claim.above,
        "holds_below": claim.below,
        "target_half_width": half_width,
        "seeds_needed": needed,
        "p_value": p_value,
    }


def too_few_seeds(count: int) -> str:
    return f"that takes {SEEDS_TO_ESTABLISH} seeds, and it has {count}"


def _why_undecided(claim: Claim, interval: Interval, half_width: float, needed: int | None) -> str:
    if interval.count < MIN_SEEDS:
        return f"fewer than {MIN_SEEDS} seeds"
    width = f"{half_width:.2g}"
    if claim.percent:
        width = "1 point" if half_width == 0.01 else f"{100 * half_width:.2g} points"
    if needed is None and half_width > 0 and interval.examples:
        return f"±{width} needs more test examples, whatever the number of seeds"
    if needed is None or needed <= interval.count:
        return "too close to call"
    if needed > _MOST_SEEDS_FORETOLD:
        return f"±{width} needs over {_MOST_SEEDS_FORETOLD} seeds"
    return f"about {needed} seeds would give ±{width}"


def _counting_failures(claim: Claim, survivors: Interval, effects: list[float], evidence: Evidence) -> float:
    """Return the p-value if each failed seed speaks as strongly against the verdict as the others do for it."""
    if evidence.n_failed >= survivors.count:
        return 1.0
    bounds = claim.above, claim.below
    mirrored = 2 * survivors.nearer_bound(*bounds) - survivors.mean
    every = Interval.of([*effects, *[mirrored] * evidence.n_failed], evidence.step, survivors.examples)
    return max(interval.p_value(*bounds) or 0.0 for interval in (survivors, every))


def corrected(rows: Sequence[Row], n_dropped: int = 0) -> list[Row]:
    """Add Holm's `p_adjusted` over the primary rows, and say which are `established`.

    A row that is withheld or has no p-value still counts as a test. So do `n_dropped` claims that were once primary.
    """
    result: list[Row] = [row | {"established": False} for row in rows]
    family = [row for row in result if row["primary"]]
    final = [row for row in family if row["p_value"] is not None and not row.get("withheld")]
    size = len(family) + n_dropped
    p_values = [row["p_value"] for row in final] + [1.0] * (size - len(final))
    for row, adjusted in zip(final, holm(p_values), strict=False):
        row |= {"p_adjusted": adjusted, "established": adjusted < LEVEL}
        if row["p_value"] < LEVEL <= adjusted:
            row["reason"] = _joined(f"does not survive the correction for {size} primary claims", row["reason"])
    for row in family:
        if row.get("withheld") and row["withheld"] not in row["reason"]:
            row["reason"] = _joined(row["reason"], f"it can establish nothing, as {row['withheld']}")
    return result


def _joined(*reasons: str) -> str:
    return "; ".join(filter(None, reasons))


def slopes_by_seed(seeds: pd.Series, x: pd.Series, y: pd.Series) -> list[float]:
    """Return the least-squares slope of y against x for each seed that has two distinct x."""
    points = pd.DataFrame({"seed": seeds, "x": x, "y": y})
    centred = (part - part.mean(skipna=False) for _, part in points.groupby("seed") if part.x.nunique() > 1)
    return [float(np.dot(part.x, part.y) / np.dot(part.x, part.x)) for part in centred]
