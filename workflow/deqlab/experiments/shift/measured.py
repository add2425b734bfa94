"""One experiment's measurements, from which each claim draws its evidence."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from deqlab.analysis.claims import Evidence, is_share
from deqlab.analysis.intervals import seed_means
from deqlab.experiments.shift.hypotheses import Hypothesis, Side

# The experiments on which the paper makes a claim.
MNIST, ALL_TASKS = ("blurry_mnist",), ("blurry_mnist", "copy", "rewrite")
NO_SHIFT = "no test level lies outside the training levels"
# A model whose training diverged has no rows. In these metrics, that is itself its score.
SCORES_IF_DIVERGED = {"diverged": 1.0, "converged": 0.0}
_FLOOR_ACCURACY = 0.01
_MEASURE = {"minus", "metric", "levels", "shift", "budget", "probe"}


class Measured:
    """`plan` is the experiment's from `plan.py`, and `experiment` its row of the table `experiments`."""

    def __init__(self, plan: Mapping[str, Any], tables: Callable[[str], pa.Table]) -> None:
        self.plan, self.experiment, self.name = plan, plan["row"], plan["row"]["experiment"]
        self._tables = tables
        self._frames: dict[str, pd.DataFrame] = {}

    def table(self, name: str) -> pd.DataFrame:
        """Return the experiment's rows of a table."""
        if name not in self._frames:
            rows = self._tables(name)
            self._frames[name] = rows.filter(pc.equal(rows["experiment"], self.name)).to_pandas()
        return self._frames[name]

    def diverged_seeds(self, variant: str) -> set[int]:
        runs = self.table("runs")
        return set(runs.seed[(runs.variant == variant) & (runs.status == "diverged")])

    def twins(self, policy: str) -> list[str]:
        """Return the variants of one policy that share their cell and training with `fixed`, or else its usual one."""
        found = [variant for variant, own in self.plan["twins"].items() if own == policy]
        return found or ["deq" if policy == "equilibrium" else policy]

    def accuracy_gains(self, variants: Sequence[str], baseline: str, **where: Any) -> Iterator[Evidence]:
        """Compare each variant with `baseline`, if the task has an accuracy. `where` takes a hypothesis's keys."""
        if self.plan["has_accuracy"]:
            for variant in variants:
                yield self.compare(Hypothesis(variant=variant, baseline=baseline, metric="accuracy", above=0, **where))

    def compare(self, hypothesis: Hypothesis) -> Evidence:
        """Return the paired differences between seeds' mean scores."""
        metric, sides = str(hypothesis.metric), hypothesis.sides()
        rows = {side: self._compared_rows(hypothesis, side) for side in sides}
        means = {side: self._means(side.variant, metric, own) for side, own in rows.items()}
        effects: pd.Series = sum(side.sign * means[side] for side in sides)
        finite = effects[np.isfinite(effects)]
        terms = pd.concat(
            rows[side].assign(weight=side.sign / rows[side].groupby("seed").seed.transform("size")) for side in sides
        )
        not_finite = {seed for own in means.values() for seed in own.index[~np.isfinite(own)]}
        failed = not_finite.union(*(self.diverged_seeds(side.variant) for side in sides)) - set(finite.index)
        obstacle, notes = self._unmeasured(hypothesis, rows), list(dict.fromkeys(self._unequal_sizes(hypothesis)))
        if not_finite:
            cause = f"{metric} is not finite, or applies to no example, at some level of {len(not_finite)} seeds"
            if finite.empty:
                obstacle = obstacle or cause
            else:
                notes.insert(0, cause)
        return Evidence(
            effects,
            hypothesis.variant,
            hypothesis.baseline,
            obstacle,
            notes,
            step=_step(metric, finite, rows[sides[0]]),
            n_failed=len(failed),
            terms=terms[terms.seed.isin(finite.index)],
            measure=hypothesis.model_dump(include=_MEASURE),
        )

    def _means(self, variant: str, metric: str, rows: pd.DataFrame) -> pd.Series:
        means = seed_means(rows)
        if metric not in SCORES_IF_DIVERGED:
            return means
        seeds = self.diverged_seeds(variant)
        if variant in self.plan["auto_depths"]:
            # It is not trained when the DEQ that sets its depth diverges, which is no failure of its own.
            seeds -= self.diverged_seeds("deq")
        return means.reindex(sorted({*means.index, *seeds}), fill_value=SCORES_IF_DIVERGED[metric])

    def _unequal_sizes(self, hypothesis: Hypothesis) -> Iterator[str]:
        runs = self.table("runs")
        for pair in filter(None, [hypothesis, hypothesis.minus]):
            ours, theirs = (runs.n_params[runs.variant == variant].max() for variant in (pair.variant, pair.baseline))
            if abs(ours - theirs) > 0:
                yield f"{pair.variant} has {ours:,.0f} weights, and {pair.baseline} {theirs:,.0f}"

    def _compared_rows(self, hypothesis: Hypothesis, side: Side) -> pd.DataFrame:
        if hypothesis.shift:
            rows = self.table("shifts")
            rows = rows[rows["shift"] == hypothesis.shift]
        elif hypothesis.budget:
            rows = self.table("budgets")
            rows = rows[rows.budget == hypothesis.budget]
        else:
            rows = self.table("metrics")
        if isinstance(hypothesis.levels, str):
            rows = rows[rows.in_distribution == (hypothesis.levels == "training")]
        else:
            rows = rows[rows.domain.isin(hypothesis.levels) | (rows.domain.isna() & rows.level.isin(hypothesis.levels))]
        return rows[(rows.variant == side.variant) & (rows.metric == hypothesis.metric) & (rows.probe == side.probe)]

    def _unmeasured(self, hypothesis: Hypothesis, sides: Mapping[Side, pd.DataFrame]) -> str | None:
        metrics = self.table("metrics")
        if hypothesis.levels == "shifted" and not hypothesis.shift and not self.experiment["shifted_levels"]:
            return NO_SHIFT
        for (variant, _, _), rows in sides.items():
            if rows.empty and (metrics.variant == variant).any():
                if hypothesis.levels == "training" and not metrics.in_distribution.any():
                    return "no training level is among the test levels"
                return f"{variant} has no measurement of {hypothesis.metric} of this kind"
        at_floor = all(rows.groupby("level").value.mean().max() < _FLOOR_ACCURACY for rows in sides.values())
        if at_floor and hypothesis.metric == "accuracy" and hypothesis.levels != "training":
            where = "shifted level" if hypothesis.levels == "shifted" else "level compared"
            return f"both variants score under {_FLOOR_ACCURACY:.0%} at every {where}"
        return None


def variants_in(evidence: Evidence) -> list[str]:
    """Return the variants that a claim rests on."""
    minus = evidence.measure.get("minus") or {}
    named = [evidence.variant, evidence.baseline, minus.get("variant"), minus.get("baseline")]
    return list(dict.fromkeys(filter(None, named)))


def _step(metric: str, effects: pd.Series, rows: pd.DataFrame) -> float:
    """Return the least spread that seeds are credited with, since they can tie by chance."""
    if metric == "diverged" and len(effects) and not effects.any():
        # Whole seeds diverge. If none of S did, the chance may still be 3/S, which this makes the half-width.
        return 1.5 / math.sqrt(len(effects))
    examples = rows.groupby("seed").n.sum().min()
    return 1 / examples if is_share(metric) and examples > 0 and effects.any() else 0
