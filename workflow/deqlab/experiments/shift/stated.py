"""A user's hypothesis in words, and the controls that stand beside it."""

import math
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from deqlab.analysis.claims import Claim, Wording
from deqlab.analysis.intervals import Interval, seed_means
from deqlab.experiments.shift.levels import shown
from deqlab.experiments.shift.measured import SCORES_IF_DIVERGED
from deqlab.experiments.shift.scores import SOLVERS, score_text, solvers_of
from deqlab.reporting.captions import counted, estimate, labels_of, listing, words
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
    def _has_minus(self) -> bool:
        return bool(pd.notna(self.stated.minus_variant))

    @property
    def _names(self) -> list[str]:
        """The variant and its baseline, and then those of `minus`."""
        names = [self.row.variant, self.row.baseline]
        return [*names, self.stated.minus_variant, self.stated.minus_baseline] if self._has_minus else names

    @property
    def _labels(self) -> list[str]:
        return [labels_of(self.experiment)[name] for name in self._names]

    @property
    def difference(self) -> str:
        return ("({} − {}) − ({} − {})" if self._has_minus else "{} − {}").format(*self._labels)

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
        is_mean = self._measured().level.nunique() > 1
        if self.stated.metric.endswith("accuracy"):
            return Wording("a gain", "a drop", "points", is_mean)
        unit = "points" if self.stated.percent else f"in {words(self.stated.metric)}"
        return Wording("a rise", "a fall", unit, is_mean)

    def claim(self) -> Claim:
        stated, metric, bounds = self.stated, words(self.stated.metric), (self.row.holds_above, self.row.holds_below)
        ours, theirs = self._labels[:2]
        quantity = f"{metric} of {ours} minus that of {theirs}"
        if self._has_minus:
            ours, theirs = "{} − {}".format(*self._labels[:2]), "{} − {}".format(*self._labels[2:])
            quantity, metric = f"{metric} of {self.difference}", f"the difference in {metric}"
        effect = f"{quantity}, {self.conditions}{', in points' if stated.percent else ''}"
        claim = Claim(stated.claim, stated.statement, effect, self._figure(), (), None, *bounds, stated.percent)
        if stated.statement != stated.claim:
            return claim
        if side := {(0, math.inf): "higher", (-math.inf, 0): "lower"}.get(bounds):
            return replace(claim, statement=f"Is {metric} {side} for {ours} than for {theirs}, {self.conditions}?")
        limits = f"{holds_if(claim)} points" if stated.percent else holds_if(claim)
        return replace(claim, statement=f"Is the {quantity} {limits}, {self.conditions}?")

    def _figure(self) -> str:
        stated = self.stated
        if pd.notna(stated.shift):
            return "shifts"
        if stated.metric == self.experiment.headline:
            return "budgets" if pd.notna(stated.budget) else "accuracy" if stated.probe == "native" else "probes"
        return "metrics" if stated.metric in self.experiment.own_metrics else ""

    def scores(self) -> str:
        """Give the models' scores in the seeds that the effect comes from."""
        labels = dict(zip(self._names, self._labels, strict=True))
        scores = listing(f"{self._score(name)} for {label}" for name, label in labels.items())
        start = "The"
        if 0 < self.row.n_seeds < len(self.experiment.seeds):
            start = f"In the {counted(self.row.n_seeds, 'seed')} with a result, the"
        return f"{start} mean {words(self.stated.metric)} there is {scores}."

    def unequal_sizes(self) -> str:
        runs = self.results.table("runs", experiment=self.experiment.experiment)
        ours, theirs = (select(runs, variant=name).n_params.max() for name in self._names[:2])
        return f"The two differ in size: {ours:,.0f} weights against {theirs:,.0f}." if abs(ours - theirs) > 0 else ""

    def controls(self) -> list[str]:
        """Say what a single layer scores there, and what remains of the effect if both may iterate as long."""
        if self._has_minus:
            return []
        found, control, pair = [], self.experiment.depth_one, self._names
        if pd.notna(control) and control not in pair and len(select(self._measured(), variant=control)):
            single, ours = (self._score(name).partition(" [")[0] for name in (control, self.row.variant))
            found.append(f"Applying the layer only once scores {single}, against {ours} for {self._labels[0]}.")
        budgets = self._at_its_levels("budgets")
        if pd.isna(self.stated.shift) and pd.isna(self.stated.budget) and set(pair) <= set(budgets.variant):
            probe, budget = solvers_of(budgets)[0], budgets.budget.max()
            rows = select(budgets, probe=probe, budget=budget)
            ours, theirs = (seed_means(select(rows, variant=name)) for name in pair)
            effect = Interval.of((100 if self.stated.percent else 1) * (ours - theirs))
            if effect.count:
                unit = " points" if self.stated.percent else ""
                found.append(
                    f"If both may iterate {budget:,} times ({SOLVERS[probe]}), the difference is "
                    f"{estimate(effect.mean, effect.low, effect.high)}{unit}, over seeds alone."
                )
        return found

    def _score(self, variant: str) -> str:
        means = seed_means(select(self._measured(), variant=variant))
        interval = Interval.of(
            means.reindex(self.stated.seeds, fill_value=SCORES_IF_DIVERGED.get(self.stated.metric, math.nan))
        )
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
