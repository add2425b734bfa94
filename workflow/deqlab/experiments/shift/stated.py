"""A user's hypothesis in words, and the controls that stand beside it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from deqlab.analysis.claims import Claim
from deqlab.analysis.intervals import Interval, seed_means
from deqlab.experiments.shift.findings import finding
from deqlab.experiments.shift.levels import shown
from deqlab.experiments.shift.measured import SCORES_IF_DIVERGED
from deqlab.experiments.shift.scores import SOLVERS, score_text, solvers_of
from deqlab.reporting.captions import counted, estimate, label_of, listing, number, words
from deqlab.reporting.results import Results, select
from deqlab.reporting.verdicts import Finding


@dataclass(frozen=True)
class Stated:
    """`stated` is its row of the table `hypotheses`, and `row` that of `claims`."""

    results: Results
    experiment: Any
    stated: Any
    row: Any

    @property
    def _names(self) -> list[str]:
        """The variant and its baseline, and then those of `minus`."""
        names = [self.row.variant, self.row.baseline, self.stated.minus_variant, self.stated.minus_baseline]
        return list(filter(pd.notna, names))

    @property
    def _labels(self) -> list[str]:
        return [label_of(self.experiment, name) for name in self._names]

    @property
    def _probes(self) -> list[str]:
        """That of each of `_names`."""
        own: Any = getattr(self.stated, "minus_probe", None)  # older tables lack it
        second = own if pd.notna(own) else self.stated.probe
        return [self.stated.probe, self.stated.probe, second, second][: len(self._names)]

    @property
    def difference(self) -> str:
        return ("{} − {}" if len(self._names) == 2 else "({} − {}) − ({} − {})").format(*self._labels)

    @property
    def conditions(self) -> str:
        """What sets it apart from the usual comparison: the headline score, over the shifted levels."""
        metric = f" in {words(self.stated.metric)}" if self.stated.metric != self.experiment.headline else ""
        ways = " and then with ".join(SOLVERS[probe] for probe in dict.fromkeys(self._probes))
        return metric + self._scope + (f" with {ways}" if set(self._probes) != {"native"} else "")

    @property
    def _scope(self) -> str:
        """Where it is tested, unless that is over the shifted levels and as trained."""
        stated, level_name, parts = self.stated, self.experiment.level_name, []
        if pd.notna(stated.shift):
            level_name = self.experiment.shift_level_names[list(self.experiment.shifts).index(stated.shift)]
            parts.append(f"({words(stated.shift)})")
        if len(stated.levels):
            parts.append(f"at {level_name} {listing(stated.levels)}")
        elif stated.scope == "training":
            parts.append("without shift")
        if pd.notna(stated.budget):
            parts.append(f"within {stated.budget:,.0f} iterations")
        return "".join(f" {part}" for part in parts)

    def finding(self) -> Finding:
        stated, bounds = self.stated, (self.row.holds_above, self.row.holds_below)
        unit = "points" if stated.percent else f"in {words(stated.metric)}"
        effect = f"{words(stated.metric)} of {self.difference}{self.conditions}"
        claim = Claim(stated.claim, stated.statement, effect, "", (), None, *bounds, stated.percent)
        text = f"{self.difference}{self.conditions} is {claim.holds_if}"
        if stated.statement != stated.claim:
            # A statement may claim more than was tested.
            scope = self._scope if pd.notna(stated.shift) else f",{self._scope}"
            text = stated.statement.rstrip(".?") + scope if self._scope else stated.statement
        elif len(self._names) == 2 and bounds == (0, math.inf) and stated.metric.endswith("accuracy"):
            text = "{} beats {}".format(*self._labels) + self.conditions
        judged = finding(self.results, claim, self.row, text, unit, self._figure(), self._names)
        return replace(judged, rival=self._rival()) if self.row.primary and self.row.verdict == "supported" else judged

    def _rival(self) -> str:
        """Name the baseline against which the same claim fails by most: beating a weak one says little."""
        rivals = [
            other
            for other in hypotheses(self.results, experiment=self.row.experiment)
            if other.row.verdict == "contradicted" and other._but_for_its_baseline == self._but_for_its_baseline
        ]
        if not rivals:
            return ""
        rival = max(rivals, key=lambda other: abs(other.row.effect)).finding()
        word = "not" if rival.row.established else "probably not"
        return f"but {word} against {label_of(self.experiment, rival.row.baseline)}: {rival.effect}"

    @property
    def _but_for_its_baseline(self) -> tuple[Any, ...]:
        row = self.row
        return row.variant, self._names[2:], self.conditions, row.holds_above, row.holds_below

    def at_other_budgets(self) -> Iterator[str]:
        """A difference at one budget may only say which model gets there sooner."""
        budgets, stated = self._at_its_levels("budgets"), self.stated
        if pd.isna(stated.budget) or len(self._names) > 2:
            return
        scores = select(budgets, probe=stated.probe).groupby(["budget", "variant"]).value.mean().unstack()
        scores = scores.reindex(columns=self._names).drop(stated.budget, errors="ignore").dropna()
        if len(scores):
            effects = (100 if stated.percent else 1) * (scores[self.row.variant] - scores[self.row.baseline])
            sizes = listing(number(effect, 2) for effect in effects) + (" points" if stated.percent else "")
            yield f"Within {listing(map('{:,}'.format, scores.index))} iterations, {self.difference} is {sizes}."

    def _figure(self) -> str:
        """Name a figure only if it draws the very scores that are compared."""
        stated, is_headline = self.stated, self.stated.metric == self.experiment.headline
        if pd.notna(stated.budget):
            return "budgets" if is_headline else ""
        if set(self._probes) != {"native"} or not (is_headline or stated.metric in self.experiment.own_metrics):
            return ""
        return "shifts" if pd.notna(stated.shift) else "scores" if is_headline else "metrics"

    def controls(self) -> str:
        """Give the scores behind the effect and a single layer's, and what remains if both may iterate as long."""
        sides, single = list(zip(self._names, self._probes, strict=True)), self.experiment.depth_one
        if pd.notna(single) and len(select(self._measured(self.stated.probe), variant=single)):
            sides.append((single, self.stated.probe))
        ways = {probe: f" with {SOLVERS[probe]}" if len(set(self._probes)) > 1 else "" for probe in self._probes}
        scores = listing(
            f"{self._score(name, probe)} for {label_of(self.experiment, name)}{ways[probe]}"
            for name, probe in dict.fromkeys(sides)
        )
        if 0 < self.row.n_seeds < len(self.experiment.seeds):
            scores += f", in the {counted(self.row.n_seeds, 'seed')} with a result"
        return "; ".join([scores, *self._at_an_equal_budget()])

    def _at_an_equal_budget(self) -> Iterator[str]:
        budgets, stated, pair = self._at_its_levels("budgets"), self.stated, self._names
        if len(pair) == 2 and pd.isna(stated.shift) and pd.isna(stated.budget) and set(pair) <= set(budgets.variant):
            rows = select(budgets, probe=solvers_of(budgets)[0], budget=budgets.budget.max())
            ours, theirs = (seed_means(select(rows, variant=name)) for name in pair)
            effect = Interval.of((100 if stated.percent else 1) * (ours - theirs))
            size = estimate(effect.mean, effect.low, effect.high) + (" points" if stated.percent else "")
            yield f"if both may iterate {budgets.budget.max():,} times, they differ by {size}, over seeds alone"

    def _score(self, variant: str, probe: str) -> str:
        means = seed_means(select(self._measured(probe), variant=variant))
        lost = SCORES_IF_DIVERGED.get(self.stated.metric, math.nan)
        interval = Interval.of(means.reindex(self.stated.seeds, fill_value=lost))
        mean = score_text(interval, self.stated.metric).partition(" ")[0]
        return mean + ("%" if self.stated.percent else "") if interval.count else "none"

    def _measured(self, probe: str) -> pd.DataFrame:
        stated = self.stated
        if pd.notna(stated.shift):
            return select(self._at_its_levels("shifts"), shift=stated.shift)
        if pd.notna(stated.budget):
            return select(self._at_its_levels("budgets"), budget=stated.budget, probe=probe)
        return select(self._at_its_levels("metrics"), probe=probe)

    def _at_its_levels(self, table: str) -> pd.DataFrame:
        rows = self.results.table(table, experiment=self.experiment.experiment, metric=self.stated.metric)
        if not len(self.stated.levels):
            return select(rows, in_distribution=self.stated.scope == "training")
        names = [
            domain if pd.notna(domain) else shown(level) for domain, level in zip(rows.domain, rows.level, strict=True)
        ]
        return rows[pd.Series(names, rows.index).isin(self.stated.levels)]


def hypotheses(results: Results, **equal: Any) -> list[Stated]:
    """Return those whose columns have the given values, the primary ones first."""
    found = [
        Stated(results, results.experiment(stated.experiment), stated, row)
        for stated in results.table("hypotheses", **equal).itertuples()
        for row in results.table("claims", claim=stated.claim, experiment=stated.experiment).itertuples()
    ]
    return sorted(found, key=lambda hypothesis: not hypothesis.row.primary)
