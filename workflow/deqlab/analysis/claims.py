"""The papers' claims, and one row of the claims table from one effect per seed."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from deqlab.analysis.intervals import MIN_SEEDS, Interval
from deqlab.io.tables import Row

_MNIST, _ALL_TASKS, _BOUNDS = ("blurry_mnist",), ("blurry_mnist", "copy", "rewrite"), ("bounds",)


@dataclass(frozen=True)
class Claim:
    """A claim holds if its effect lies between `above` and `below`.

    `made_for` lists the experiments on which the paper makes it. `half_width` is the precision for
    which the table gives a seed count. A `percent` effect is a share, shown times 100.
    """

    name: str
    statement: str
    effect: str
    figure: str
    made_for: tuple[str, ...]
    half_width: float
    above: float = -math.inf
    below: float = math.inf
    percent: bool = False


_CHANGE = "last-step − first-step mean log(1 + deviation)"

# fmt: off
CLAIMS = {claim.name: claim for claim in (
    Claim("equal_in_distribution", "In distribution, a DEQ is as accurate as a fixed-depth network.",
          "DEQ − fixed accuracy over the training levels, in points", "accuracy", _ALL_TASKS, 0.005,
          above=-0.01, below=0.01, percent=True),
    Claim("deq_better_ood", "Under distribution shift, a DEQ is more accurate than a fixed-depth network.",
          "DEQ − fixed accuracy over the shifted levels, in points", "accuracy", _ALL_TASKS, 0.01,
          above=0, percent=True),
    Claim("stochastic_worse", "Training at random depths does worse under shift than training at a fixed depth.",
          "stochastic − fixed accuracy over the shifted levels, in points", "accuracy", _MNIST, 0.01,
          below=0, percent=True),
    Claim("iterations_grow", "A DEQ takes more iterations on harder inputs.",
          "slope of mean iterations against level", "iterations", _ALL_TASKS, 0.1, above=0),
    Claim("deviation_falls_in_distribution", "In distribution, Gram deviations fall with depth in both models.",
          f"{_CHANGE}, at the training levels", "gram", _MNIST, 0.01, below=0),
    Claim("deq_deviation_falls", "Under shift, a DEQ's Gram deviations fall as it converges.",
          _CHANGE, "gram", _MNIST, 0.01, below=0),
    Claim("fixed_deviation_rises", "Under shift, a fixed-depth network's Gram deviations rise with depth.",
          _CHANGE, "gram", _MNIST, 0.01, above=0),
    Claim("few_spurious_equilibria", "Few shifted inputs converge to a spurious equilibrium.",
          "share of converged samples beyond the in-distribution 99th percentile, in %", "equilibria", _MNIST, 0.01,
          below=0.05, percent=True),
    Claim("bound_holds", "The bound is above the generalization gap.",
          "certified, corrected bound − measured gap, at its smallest", "gaps", _BOUNDS, 0.1, above=0),
    Claim("gap_decays_as_root_n", "The gap decays as 1/√N.",
          "slope of log RMS gap against log N", "gaps", _BOUNDS, 0.075, above=-0.65, below=-0.35),
    Claim("trained_gap_larger", "Trained networks have a larger gap than random ones.",
          "trained − random gap, mean over N", "gaps", _BOUNDS, 0.01, above=0),
)}
# fmt: on


def judge(name: str, labels: Row, effects: Iterable[float], seeds: Sequence[int], obstacle: str | None = None) -> Row:
    """Return a claim's row. `obstacle` says why the run could not have refuted it, if it could not."""
    claim, interval = CLAIMS[name], Interval.of(effects)
    if interval.count == 0:
        obstacle = obstacle or "no seed has a result: its runs diverged or are missing"
    verdict = "untestable" if obstacle else interval.verdict(claim.above, claim.below)
    needed = interval.seeds_for(claim.half_width)
    reasons = [obstacle] if obstacle else []
    if verdict == "inconclusive" and interval.count < MIN_SEEDS:
        reasons.append(f"fewer than {MIN_SEEDS} seeds")
    elif verdict == "inconclusive":
        width = f"{100 * claim.half_width:g} points" if claim.percent else f"{claim.half_width:g}"
        more = needed is not None and needed > interval.count
        reasons.append(f"about {needed:,} seeds would give ±{width}" if more else "the effect lies at the boundary")
    if 0 < interval.count < len(seeds):
        reasons.append(f"{len(seeds) - interval.count} of {len(seeds)} seeds have no result")
    return labels | {
        "claim": name,
        "effect": interval.mean,
        "ci_low": interval.low,
        "ci_high": interval.high,
        "n_seeds": interval.count,
        "verdict": verdict,
        "reason": "; ".join(reasons),
        "holds_above": claim.above,
        "holds_below": claim.below,
        "target_half_width": claim.half_width,
        "seeds_needed": needed,
        "in_paper": labels["experiment"] in claim.made_for,
    }


def slopes_by_seed(seeds: pd.Series, x: pd.Series, y: pd.Series) -> list[float]:
    """Return the least-squares slope of y against x for each seed that has two distinct x."""
    points = pd.DataFrame({"seed": seeds, "x": x, "y": y})
    centred = (part - part.mean(skipna=False) for _, part in points.groupby("seed") if part.x.nunique() > 1)
    return [float(np.dot(part.x, part.y) / np.dot(part.x, part.x)) for part in centred]
