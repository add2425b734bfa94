"""The first paper's explanation of its result: a DEQ pulls shifted inputs towards the states of its training data.

Each of these claims on Gram deviations is judged under every reading and definition that was measured.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import pandas as pd

from deqlab.analysis.claims import Evidence, Reason
from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift.measured import MNIST, NO_SHIFT, Measured
from deqlab.experiments.shift.plan import ShiftPlan
from deqlab.reporting.captions import READINGS, estimate, label_of, percentage, reading_text
from deqlab.reporting.results import (
    MIN_CONVERGED_SAMPLES,
    Results,
    select,
)

# The empty one stands for the run's main definition.
_DEFINITIONS = ("", "row_sums", "triangle")
_UNIT = "in log deviation"
_CHANGE = "last-step − first-step mean log(1 + deviation)"
_MIN_AUROC, _RARE_SHARE, _NOTABLE_FALL = 0.6, 0.01, 0.05


@dataclass(frozen=True)
class Deviations:
    """One experiment's rows of `gram` and `detection` in one definition, and the `reading` that is judged."""

    plan: ShiftPlan
    deqs: list[str]
    reading: str
    gram: pd.DataFrame
    detection: pd.DataFrame

    def change(self, variant: str, is_shifted: bool) -> Evidence:
        by_step = self._by_step(variant, self.reading, is_shifted)
        effects = by_step.groupby("seed").last() - by_step.groupby("seed").first()
        obstacle = self._undetected(self.plan.claim_level, (variant, self.reading)) if is_shifted else None
        if len(by_step) and len(by_step) == len(effects):
            obstacle = Reason("single_step", "the network has a single step")
        return Evidence(effects, variant, obstacle=obstacle)

    def spurious_shares(self) -> Iterator[Evidence]:
        level, reading = self.plan.spurious_level, self.reading
        for deq in self.deqs:
            rows = select(self.detection, variant=deq, reading=reading, metric="spurious_share", level=level)
            enough, obstacle = rows[rows.n >= MIN_CONVERGED_SAMPLES], self._undetected(level, (deq, reading))
            if level is not None and enough.empty and len(self._by_step(deq, reading, is_shifted=True)):
                place = self.plan.domains[int(level)] if self.plan.domains else f"level {level:g}"
                template = "fewer than {needed} samples converge at {place}"
                obstacle = Reason("few_converge", template, needed=MIN_CONVERGED_SAMPLES, place=place)
            yield Evidence(enough.value, deq, obstacle=obstacle)

    def contrasts(self) -> Iterator[Evidence]:
        """The `unequal` reading pools the DEQ's iterates, as the paper says, and keeps its algorithm's layers."""
        of_deq, of_fixed = ("pooled", "per_step") if self.reading == "unequal" else (self.reading, self.reading)
        for deq in self.deqs:
            sides = (deq, of_deq), ("fixed", of_fixed)
            in_deq, in_fixed = (self._by_step(*side, is_shifted=True).groupby("seed").last() for side in sides)
            yield Evidence(in_fixed - in_deq, deq, "fixed", self._undetected(self.plan.claim_level, *sides))

    def _by_step(self, variant: str, reading: str, is_shifted: bool) -> pd.Series:
        rows = select(self.gram, variant=variant, reading=reading)
        chosen = rows.level == self.plan.claim_level if is_shifted else rows.in_distribution.astype(bool)
        return rows[chosen].groupby(["seed", "step"]).log_deviation.mean(skipna=False)

    def _undetected(self, level: float | None, *sides: tuple[str, str]) -> Reason | None:
        """Return a reason if the AUROC of every (variant, reading) is below 0.6: the deviations then miss the shift."""
        if level is None:
            return NO_SHIFT
        aurocs = select(self.detection, metric="gram_auroc", level=level)
        best = pd.Series([select(aurocs, variant=name, reading=reading).value.mean() for name, reading in sides]).max()
        if best < _MIN_AUROC:
            return Reason("shift_undetected", "the deviations do not detect the shift: AUROC {auroc:.2f}", auroc=best)
        return None


def _name(claim: str, reading: str, definition: str) -> str:
    """A claim's plain name stands for the pooled reading, in the run's main definition."""
    return "_".join(part for part in (claim, reading, definition) if part not in ("pooled", ""))


def _under_each_reading(claim: BuiltIn[Deviations]) -> Iterator[BuiltIn[Any]]:
    """Yield the claim's forms. Only the one with its plain name keeps its caveats."""
    readings = READINGS if claim.name == "gram_contrast" else ("pooled", "per_step")
    for reading, definition in product(readings, _DEFINITIONS):
        name, conditions = _name(claim.name, reading, definition), reading_text(reading, definition)
        evidence: Any = partial(_evidence, claim.evidence, reading, definition)
        yield replace(
            claim,
            name=name,
            statement=f"{claim.statement.removesuffix('.')} ({conditions}).",
            short=f"{claim.short} ({conditions})",
            caveats=[*(claim.caveats if name == claim.name else ()), _depends_on_the_reading],
            evidence=evidence,
            made_for=() if reading == "unequal" else MNIST,
            is_detail=bool(definition) or claim.name != "deq_deviation_falls",
            order=claim.order + 100 if definition else claim.order,
        )


def _evidence(
    evidence: Callable[[Deviations], Iterable[Evidence]], reading: str, definition: str, measured: Measured
) -> Iterator[Evidence]:
    if not measured.plan.has_gram:
        return
    gram, detection = (select(rows, other_definition=definition) for rows in measured.gram_readings)
    if definition and gram.empty:
        return
    # Results that were reused may have the pooled reading alone.
    if reading == "pooled" or gram.empty or "per_step" in set(gram.reading):
        yield from evidence(Deviations(measured.plan, measured.matched("equilibrium"), reading, gram, detection))


def _opposite_contrasts(results: Results) -> list[tuple[str, str, Any]]:
    """Return the reading, definition and row of each supported contrast that another reading contradicts."""
    forms = {_name("gram_contrast", *form): form for form in product(READINGS, _DEFINITIONS)}
    claims = results.table("claims")
    rows = list(claims[claims.claim.isin(forms)].itertuples())
    judged = [(*form, row) for name, form in forms.items() for row in rows if row.claim == name]
    contradicted = {(row.experiment, row.variant) for *_, row in judged if row.verdict == "contradicted"}
    return [
        (reading, definition, row)
        for reading, definition, row in judged
        if row.verdict == "supported" and (row.experiment, row.variant) in contradicted
    ]


def _depends_on_the_reading(results: Results, _: pd.DataFrame) -> Iterator[str]:
    opposite = _opposite_contrasts(results)
    if opposite:
        reading, definition, row = max(opposite, key=lambda contrast: contrast[2].effect)
        yield (
            f"Gram verdicts depend on the reading: {reading_text(reading, definition)}, the contrast of Liang et al. "
            "appears "
            f"on {results.experiment(row.experiment).title}, at {estimate(row.effect, row.ci_low, row.ci_high)}."
        )


def _rare(gram: pd.DataFrame) -> Iterator[str]:
    share = gram.share_deviating.mean()
    if share < _RARE_SHARE:
        yield f"Only {percentage(share)} of states have any pooled Gram deviation."


def _rare_under_shift(results: Results, rows: pd.DataFrame) -> Iterator[str]:
    for experiment in results.experiments(having=rows):
        yield from _rare(results.table("gram", experiment=experiment.experiment, level=experiment.claim_level))


def _rare_without_shift(results: Results, rows: pd.DataFrame) -> Iterator[str]:
    for name in rows.experiment.unique():
        yield from _rare(results.table("gram", experiment=name, in_distribution=True))


def _early_peak(results: Results, rows: pd.DataFrame) -> Iterator[str]:
    for experiment in results.experiments(having=rows):
        peaks = []
        for variant in select(rows, experiment=experiment.experiment, verdict="contradicted").variant:
            steps = results.table("gram", experiment=experiment.experiment, variant=variant, in_distribution=True)
            curve = steps.groupby("step").log_deviation.mean()
            fall = 1 - curve.iloc[-1] / curve.max()
            if fall > _NOTABLE_FALL:
                peaks.append(f"{label_of(experiment, variant)} by {fall:.0%} after step {curve.idxmax()}")
        if peaks:
            yield f"Without shift, the pooled deviation does fall from its peak: {', '.join(peaks)}."


_POOLED: list[BuiltIn[Deviations]] = [
    BuiltIn(
        name="deviation_falls_in_distribution",
        statement="In distribution, Gram deviations fall with depth in both models.",
        short="Without shift, Gram deviations fall with depth in {variant}",
        unit=_UNIT,
        effect=f"{_CHANGE}, at the training levels",
        evidence=lambda gram: [gram.change(variant, is_shifted=False) for variant in (*gram.deqs, "fixed")],
        caveats=[_rare_without_shift, _early_peak],
        below=0,
        figure="deviations",
        order=40,
    ),
    BuiltIn(
        name="deq_deviation_falls",
        statement="Under shift, a DEQ's Gram deviations fall as it converges.",
        short="Gram deviations fall as {variant} iterates",
        unit=_UNIT,
        effect=_CHANGE,
        evidence=lambda gram: [gram.change(deq, is_shifted=True) for deq in gram.deqs],
        caveats=[_rare_under_shift],
        below=0,
        figure="deviations",
        order=41,
    ),
    BuiltIn(
        name="fixed_deviation_rises",
        statement="Under shift, a fixed-depth network's Gram deviations rise with depth.",
        short="Gram deviations rise with depth in {variant}",
        unit=_UNIT,
        effect=_CHANGE,
        evidence=lambda gram: [gram.change("fixed", is_shifted=True)],
        caveats=[_rare_under_shift],
        above=0,
        figure="deviations",
        order=42,
    ),
    BuiltIn(
        name="few_spurious_equilibria",
        statement="Few shifted inputs converge to a spurious equilibrium.",
        short="Under 5% of the shifted equilibria of {variant} are spurious",
        unit="%",
        effect="share of converged samples beyond the in-distribution 99th percentile, in %",
        evidence=Deviations.spurious_shares,
        below=0.05,
        percent=True,
        figure="deviations",
        order=43,
    ),
    BuiltIn(
        name="gram_contrast",
        statement="Under shift, a fixed-depth network ends further from its training range than a DEQ.",
        short="Gram deviations end lower in {variant} than in {baseline}",
        unit=_UNIT,
        effect="fixed − DEQ mean log(1 + deviation) at the last step",
        evidence=Deviations.contrasts,
        above=0,
        figure="deviations",
        order=44,
    ),
]
CLAIMS = [form for claim in _POOLED for form in _under_each_reading(claim)]
