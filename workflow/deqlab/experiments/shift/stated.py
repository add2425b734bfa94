"""A user's hypothesis in words, and the controls that stand beside it."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from deqlab.analysis.claims import Claim, Wording
from deqlab.analysis.intervals import Interval, over_seeds, seed_means
from deqlab.experiments.shift.levels import shown
from deqlab.experiments.shift.scores import SOLVERS, score_text, solvers_of
from deqlab.reporting.captions import estimate, labels_of, listing, words
from deqlab.reporting.results import Results, select
from deqlab.reporting.verdicts import holds_if


@dataclass(frozen=True)
class Stated:
    """`stated` is its row of the table `hypotheses`, and `row` that of `claims`."""

    results: Results
    experiment: Any
    stated: Any
    row: Any

    @property
    def _names(self) -> tuple[str, str]:
        return self.row.variant, self.row.baseline

    @property
    def pair(self) -> tuple[str, str]:
        labels = labels_of(self.experiment)
        return labels[self.row.variant], labels[self.row.baseline]

    @property
    def conditions(self) -> str:
        stated, level_name = self.stated, self.experiment.level_name
        parts = []
        if pd.notna(stated.shift):
            level_name = self.experiment.shift_level_names[list(self.experiment.shifts).index(stated.shift)]
            parts.append(f"under the shift “{words(stated.shift)}”")
        if len(stated.levels):
            parts.append(f"at {level_name} {listing(stated.levels)}")
        elif not parts:
            parts.append(f"at the {stated.scope} levels")
        if pd.notna(stated.budget):
            parts.append(f"within {stated.budget:.0f} iterations")
        if stated.probe != "native":
            parts.append(f"with {SOLVERS.get(stated.probe, f'the probe {stated.probe}')}")
        return ", ".join(parts)

    @property
    def wording(self) -> Wording:
        if self.stated.metric.endswith("accuracy"):
            return Wording("a gain", "a drop", "points")
        return Wording("a rise", "a fall", "points" if self.stated.percent else f"in {words(self.stated.metric)}")

    def claim(self) -> Claim:
        stated, (ours, theirs), metric = self.stated, self.pair, words(self.stated.metric)
        bounds = self.row.holds_above, self.row.holds_below
        effect = f"{metric} of {ours} minus that of {theirs}, {self.conditions}{', in points' * stated.percent}"
        bare = Claim(stated.claim, "", effect, "", (), None, *bounds, stated.percent)
        if stated.statement != stated.claim:
            statement = stated.statement
        elif side := {(0, math.inf): "higher", (-math.inf, 0): "lower"}.get(bounds):
            statement = f"Is {metric} {side} for {ours} than for {theirs}, {self.conditions}?"
        else:
            limits = holds_if(bare) + " points" * stated.percent
            statement = f"Is the {metric} of {ours} minus that of {theirs} {limits}, {self.conditions}?"
        return Claim(stated.claim, statement, effect, self._figure(), (), None, *bounds, stated.percent)

    def _figure(self) -> str:
        stated = self.stated
        if pd.notna(stated.shift):
            return "shifts"
        if stated.metric == self.experiment.headline:
            return "budgets" if pd.notna(stated.budget) else "accuracy" if stated.probe == "native" else "probes"
        return "metrics" if stated.metric in self.experiment.own_metrics else ""

    def scores(self) -> str:
        """Give both models' scores, which the effect is the difference of."""
        pair = (f"{self._score(name)} for {label}" for name, label in zip(self._names, self.pair, strict=True))
        return f"The mean {words(self.stated.metric)} there is {listing(pair)}."

    def unequal_sizes(self) -> str:
        runs = self.results.table("runs", experiment=self.experiment.experiment)
        ours, theirs = (select(runs, variant=name).n_params.max() for name in self._names)
        return f"The two differ in size: {ours:,.0f} weights against {theirs:,.0f}." if abs(ours - theirs) > 0 else ""

    def controls(self) -> list[str]:
        """Say what a single layer scores there, and what remains of the effect if both may iterate as long."""
        found, control, pair = [], self.experiment.depth_one, self._names
        if pd.notna(control) and control not in pair and len(select(self._measured(), variant=control)):
            single, ours = (self._score(name).partition(" [")[0] for name in (control, self.row.variant))
            found.append(f"Applying the layer only once scores {single}, against {ours} for {self.pair[0]}.")
        budgets = self._at_its_levels("budgets")
        if pd.isna(self.stated.shift) and pd.isna(self.stated.budget) and set(pair) <= set(budgets.variant):
            probe, budget = solvers_of(budgets)[0], budgets.budget.max()
            rows = select(budgets, probe=probe, budget=budget)
            ours, theirs = (seed_means(select(rows, variant=name)) for name in pair)
            effect = Interval.of((100 if self.stated.percent else 1) * (ours - theirs))
            if effect.count:
                found.append(
                    f"If both may iterate {budget:,} times ({SOLVERS[probe]}), the difference is "
                    f"{estimate(effect.mean, effect.low, effect.high)}{' points' * self.stated.percent}."
                )
        return found

    def _score(self, variant: str) -> str:
        interval = over_seeds(select(self._measured(), variant=variant))
        mean, _, rest = score_text(interval, self.stated.metric).partition(" ")
        return f"{mean}{'%' * self.stated.percent} {rest}".rstrip() if interval.count else "missing"

    def _measured(self) -> pd.DataFrame:
        stated = self.stated
        if pd.notna(stated.shift):
            return select(self._at_its_levels("shifts"), shift=stated.shift)
        if pd.notna(stated.budget):
            return select(self._at_its_levels("budgets"), budget=stated.budget, probe=stated.probe)
        return select(self._at_its_levels("metrics"), probe=stated.probe)

    def _at_its_levels(self, table: str) -> pd.DataFrame:
        rows = self.results.table(table, experiment=self.experiment.experiment, metric=self.stated.metric)
        if not len(self.stated.levels):
            return select(rows, in_distribution=self.stated.scope == "training")
        names = [
            domain if pd.notna(domain) else shown(level) for domain, level in zip(rows.domain, rows.level, strict=True)
        ]
        return rows[pd.Series(names, rows.index).isin(self.stated.levels)]


def hypotheses(results: Results) -> list[Stated]:
    """Return the primary ones first."""
    found = [
        Stated(results, results.experiment(stated.experiment), stated, row)
        for stated in results.table("hypotheses").itertuples()
        for row in results.table("claims", claim=stated.claim, experiment=stated.experiment).itertuples()
    ]
    return sorted(found, key=lambda hypothesis: not hypothesis.row.primary)
