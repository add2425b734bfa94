"""One experiment's measurements, from which each claim draws its evidence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from deqlab.analysis.claims import Evidence, is_share
from deqlab.analysis.intervals import seed_means
from deqlab.experiments.shift.hypotheses import Hypothesis

# The experiments on which the paper makes a claim.
MNIST, ALL_TASKS = ("blurry_mnist",), ("blurry_mnist", "copy", "rewrite")
NO_SHIFT = "no test level lies outside the training levels"
_FLOOR_ACCURACY = 0.01


class Measured:
    """`plan` is the experiment's from `plan.py`, and `experiment` its row of the table `experiments`."""

    def __init__(self, plan: Mapping[str, Any], tables: Mapping[str, pa.Table]) -> None:
        self.plan, self.experiment, self._tables = plan, plan["row"], tables
        self._frames: dict[str, pd.DataFrame] = {}

    def table(self, name: str) -> pd.DataFrame:
        """Return the experiment's rows of a table."""
        if name not in self._frames:
            is_own = pc.field("experiment") == self.experiment["experiment"]
            self._frames[name] = self._tables[name].filter(is_own).to_pandas()
        return self._frames[name]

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
        pair, runs = (hypothesis.variant, hypothesis.baseline), self.table("runs")
        ours, theirs = (self._compared_rows(hypothesis, variant) for variant in pair)
        notes = []
        sizes = [runs[runs.variant == variant].n_params.max() for variant in pair]
        if pd.notna(sizes).all() and sizes[0] != sizes[1]:
            notes.append(f"{pair[0]} has {sizes[0]:,.0f} weights, and {pair[1]} {sizes[1]:,.0f}")
        examples = ours.groupby("seed").n.sum().min()
        step = 1 / examples if is_share(str(hypothesis.metric)) and examples > 0 else 0
        obstacle = self._unmeasured(hypothesis, ours, theirs)
        return Evidence(seed_means(ours) - seed_means(theirs), *pair, obstacle, notes, step)

    def with_fitness(self, evidence: Evidence, is_own: bool) -> Evidence:
        """Add the obstacle that a model did not learn. `is_own` says that the claim is a user's hypothesis."""
        weak_variant, weak_baseline = self._unfit(evidence.variant), self._unfit(evidence.baseline)
        if is_own and weak_variant and not weak_baseline:
            # That a user's variant fails to learn is an answer. Beating a baseline that did not learn is none.
            return replace(evidence, notes=[weak_variant, *evidence.notes])
        return replace(evidence, obstacle=weak_variant or weak_baseline or evidence.obstacle)

    def _unfit(self, variant: str | None) -> str | None:
        """Say why `variant` can test no claim, if it cannot."""
        if variant is None:
            return None
        if variant not in self.experiment["variants"]:
            return f"the variant {variant} is not part of this run"
        rows, runs = self.table("metrics"), self.table("runs")
        rows = rows[(rows.variant == variant) & (rows.metric == "accuracy") & (rows.probe == "native")]
        familiar = rows[rows.in_distribution].value
        accuracy = (familiar if len(familiar) else runs[runs.variant == variant].validation_accuracy).mean()
        if accuracy < (required := self.experiment["min_accuracy"]):
            return f"{variant} reaches {accuracy:.1%} in distribution, below the {required:.0%} required"
        return None

    def _compared_rows(self, hypothesis: Hypothesis, variant: str) -> pd.DataFrame:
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
        return rows[(rows.variant == variant) & (rows.metric == hypothesis.metric) & (rows.probe == hypothesis.probe)]

    def _unmeasured(self, hypothesis: Hypothesis, *sides: pd.DataFrame) -> str | None:
        metrics = self.table("metrics")
        if hypothesis.levels == "shifted" and not hypothesis.shift and not self.experiment["shifted_levels"]:
            return NO_SHIFT
        for variant, rows in zip((hypothesis.variant, hypothesis.baseline), sides, strict=True):
            if rows.empty and (metrics.variant == variant).any():
                if hypothesis.levels == "training" and not metrics.in_distribution.any():
                    return "no training level is among the test levels"
                return f"{variant} has no measurement of {hypothesis.metric} of this kind"
        at_floor = all(rows.groupby("level").value.mean().max() < _FLOOR_ACCURACY for rows in sides)
        if at_floor and hypothesis.metric == "accuracy" and hypothesis.levels != "training":
            where = "shifted level" if hypothesis.levels == "shifted" else "level compared"
            return f"both variants score under {_FLOOR_ACCURACY:.0%} at every {where}"
        return None
