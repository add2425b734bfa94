"""The comparisons that open the report: a user's hypotheses, or else what depth and the equilibrium add."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from deqlab.analysis.claims import ClaimResult
from deqlab.reporting.captions import PROBES, counted, is_share, label_of, labels_of, listing, rounded, words
from deqlab.reporting.findings import Finding, bounds_text, claim_results
from deqlab.reporting.results import Results, over_seeds, select
from deqlab.reporting.superseding import superseded

# The values of the column `contrast`. The spaces keep them apart from any name in a config's `primary`.
DEPTH, EQUILIBRIUM = "what depth adds", "what the equilibrium adds"
_MEASURES = {DEPTH: "deep − depth-1 accuracy, in points", EQUILIBRIUM: "DEQ − fixed-depth accuracy, in points"}


def hypotheses_lead(results: Results) -> bool:
    """Say whether the run is about a user's hypotheses: it has some, and no other claim is primary."""
    stated, primary = results.table("hypotheses"), results.table("claims", primary=True)
    return not stated.empty and len(primary) == len(primary.merge(stated, on=["experiment", "claim"]))


@dataclass(frozen=True)
class Comparison:
    """A hypothesis as the tables have it: its `row` of `hypotheses`, its `result`, and its row of `experiments`."""

    row: Any
    result: ClaimResult
    experiment: Any

    @property
    def variants(self) -> list[str]:
        """The variant and its baseline, and then those of `minus`."""
        names = [self.result.variant, self.result.baseline, self.row.minus_variant, self.row.minus_baseline]
        return [str(name) for name in names if pd.notna(name)]

    @property
    def probes(self) -> list[str]:
        """That of each of the `variants`."""
        second = self.row.minus_probe if pd.notna(self.row.minus_probe) else self.row.probe
        return [self.row.probe, self.row.probe, second, second][: len(self.variants)]

    @property
    def budgets(self) -> list[int | None]:
        """That of each of the `variants`."""
        budget = int(self.row.budget) if pd.notna(self.row.budget) else None
        second = int(self.row.baseline_budget) if pd.notna(self.row.baseline_budget) else budget
        return [budget, second, budget, budget][: len(self.variants)]

    @property
    def difference(self) -> str:
        labels = [label_of(self.experiment, name) for name in self.variants]
        return ("{} − {}" if len(labels) == 2 else "({} − {}) − ({} − {})").format(*labels)

    @property
    def conditions(self) -> str:
        """What sets it apart from the usual comparison: the headline score, over the shifted levels."""
        metric = f" in {words(self.row.metric)}" if self.row.metric != self.experiment.headline else ""
        ways = " and then with ".join(PROBES[probe] for probe in dict.fromkeys(self.probes))
        return metric + self._scope + (f" with {ways}" if set(self.probes) != {"native"} else "")

    @property
    def _scope(self) -> str:
        """Where it is tested, unless that is over the shifted levels and as trained."""
        row, level_name, parts = self.row, self.experiment.level_name, []
        if pd.notna(row.shift):
            level_name = self.experiment.shift_level_names[list(self.experiment.shifts).index(row.shift)]
            parts.append(f"({words(row.shift)})")
        if len(row.levels):
            parts.append(f"at {level_name} {listing(row.levels)}")
        elif row.scope == "training":
            parts.append("without shift")
        if pd.notna(row.budget):
            budgets = " against ".join(map("{:,}".format, dict.fromkeys(self.budgets)))
            parts.append(f"within {budgets} iterations")
        return "".join(f" {part}" for part in parts)

    @property
    def text(self) -> str:
        row, result = self.row, self.result
        if row.statement != row.claim:
            # A statement may claim more than was tested.
            scope = self._scope if pd.notna(row.shift) else f",{self._scope}"
            return row.statement.rstrip(".?") + scope if self._scope else row.statement
        is_gain = (result.holds_above, result.holds_below) == (0, math.inf) and row.metric.endswith("accuracy")
        if is_gain and len(self.variants) == 2:
            return " beats ".join(label_of(self.experiment, name) for name in self.variants) + self.conditions
        return f"{self.difference}{self.conditions} is {bounds_text(result, row.percent)}"

    def finding(self) -> Finding:
        return Finding(
            result=self.result,
            text=self.text,
            place=self.experiment.title,
            measure=f"{words(self.row.metric)} of {self.difference}{self.conditions}",
            unit="points" if self.row.percent else f"in {words(self.row.metric)}",
            percent=self.row.percent,
            reason=self.result.reason(partial(label_of, self.experiment)),
            figure=self._figure(),
        )

    def _figure(self) -> str:
        """Name the figure that draws the very scores that are compared."""
        row = self.row
        is_plain = pd.isna(row.budget) and pd.isna(row.shift) and set(self.probes) == {"native"}
        return f"{'scores' if is_plain and row.metric == self.experiment.headline else 'conditions'}/{row.experiment}"


def hypotheses(results: Results, **equal: Any) -> list[Comparison]:
    """Return those whose columns have the given values, the primary ones first."""
    comparisons = [
        Comparison(row, result, results.experiment(row.experiment))
        for row in results.table("hypotheses", **equal).itertuples()
        for result in claim_results(results, claim=row.claim, experiment=row.experiment)
    ]
    return sorted(comparisons, key=lambda comparison: not comparison.result.primary)


def standing_hypotheses(results: Results) -> list[Comparison]:
    """Return those of the experiments that have started, and that no other has superseded."""
    standing = {each.experiment for each in results.experiments()} - superseded(results).keys()
    return [each for each in hypotheses(results) if each.result.experiment in standing]


def contrasts(results: Results, main_only: bool = False) -> list[tuple[str, Finding]]:
    """Return each row of `contrasts` by name. The main ones have no further shift, and have not been superseded."""
    findings, rows = [], results.table("contrasts")
    if main_only:
        rows = rows[rows["shift"].isna() & ~rows.experiment.isin(superseded(results).keys())]
    for row in rows.itertuples():
        experiment, result = results.experiment(row.experiment), ClaimResult.from_row(row._asdict())
        label = partial(label_of, experiment)
        text = f"{label(row.variant)} beats {label(row.baseline)}"
        if pd.notna(row.budget):
            text += f" within {row.budget:,.0f} {'plain ' * (row.contrast == EQUILIBRIUM)}iterations"
        if result.verdict == "untestable":
            # The pair's difference is no measure of this, and a hypothesis may judge it for what it is.
            text, result = f"{row.contrast.capitalize()} is a gain", replace(result, n_seeds=0, ci_low=math.nan)
        elif result.claim:
            # The claim that makes the same comparison stands for it, since only that can be established.
            result = claim_results(results, experiment=row.experiment, claim=row.claim, variant=row.variant)[0]
        is_in_scores = pd.isna(row.shift) and (pd.isna(row.budget) or row.contrast == EQUILIBRIUM)
        finding = Finding(
            result=replace(result, holds_above=0),
            text=text,
            place=_place(results, row),
            measure=_MEASURES[row.contrast],
            unit="points",
            percent=True,
            reason=result.reason(label),
            figure=f"{'scores' if is_in_scores else 'conditions'}/{row.experiment}",
        )
        findings.append((row.contrast, finding))
    return findings


def _place(results: Results, contrast: Any) -> str:
    """Say where a contrast was measured, with its conditions."""
    experiment = results.experiment(contrast.experiment)
    title, conditions = experiment.title, []
    if pd.notna(experiment.same_data_as) and set(experiment.differences) <= {"models", "seeds"}:
        # Its title is about the models that it adds, which a contrast leaves out.
        title = results.experiment(experiment.same_data_as).title
        conditions.append(f"{label_of(experiment, contrast.variant)}, {counted(len(experiment.seeds), 'seed')}")
    if pd.notna(contrast.shift):
        conditions.append(words(contrast.shift))
    if pd.notna(contrast.budget):
        conditions.append(f"{contrast.budget:,.0f} iterations")
    return f"{title} ({', '.join(conditions)})" if conditions else title


class Bar(NamedTuple):
    """An interval in the first figure.

    Attributes:
        variant: The variant that it is about.
        label: Bars with one label stand together.
        mean, low, high: In the unit of its panel.
        decided: Whether it decides its claim.
        contrast: Its value in the table `contrasts`, if it comes from there.
    """

    variant: str
    label: str
    mean: float
    low: float
    high: float
    decided: bool
    contrast: str = ""

    @property
    def text(self) -> str:
        """The mean, rounded as the page rounds it."""
        return rounded(self.mean, self.low, self.high)[0]


def main_comparisons(results: Results) -> dict[str, list[Bar]]:
    """Return the comparisons that open the report of `results`, by the title of their panel, which has one unit."""

    def bar(finding: Finding, label: str, contrast: str = "") -> Bar:
        result = finding.result
        return Bar(str(result.variant), label, *finding.values, result.is_decided and not result.interim, contrast)

    if not hypotheses_lead(results):
        shown = contrasts(results, main_only=True)
        bars = [bar(each, each.place, name) for name, each in shown if each.result.verdict != "untestable"]
        return {"gain in accuracy under shift, in points": bars} if bars else {}
    panels: dict[str, list[Bar]] = {}
    has_places = results.table("hypotheses").experiment.nunique() > 1
    for each in standing_hypotheses(results):
        label = (f"{each.experiment.title}: " if has_places else "") + each.difference + each.conditions
        if each.result.n_seeds:
            unit = "points" if each.row.percent else words(each.row.metric)
            panels.setdefault(f"difference in {unit}", []).append(bar(each.finding(), label))
    return panels


def mean_scores(results: Results) -> dict[str, list[Bar]]:
    """Return each variant's mean score in `results`, without and under shift, by the title of its panel."""
    panels: dict[str, list[Bar]] = {}
    for experiment in results.experiments():
        rows = results.table("metrics", experiment=experiment.experiment, probe="native", metric=experiment.headline)
        scale, unit = (100, " (%)") if is_share(experiment.headline) else (1, "")
        for variant, label in labels_of(experiment).items():
            for where, in_distribution in (("without shift", True), ("under shift", False)):
                score = over_seeds(select(rows, variant=variant, in_distribution=in_distribution))
                if score.count:
                    bar = Bar(
                        variant, f"{label} {where}", scale * score.mean, scale * score.low, scale * score.high, True
                    )
                    panels.setdefault(f"{experiment.title}: {words(experiment.headline)}{unit}", []).append(bar)
    return panels
