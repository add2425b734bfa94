"""What the claims on Gram deviations share. Each is judged under every reading and definition that was measured."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from deqlab.analysis.claims import Evidence
from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift.caveats import caveat, converged_shares
from deqlab.experiments.shift.iterations import MIN_CONVERGED_SHARE
from deqlab.experiments.shift.measured import MNIST, NO_SHIFT, Measured
from deqlab.experiments.shift.readings import DEFINITIONS, READINGS, claim_name, every_reading, reading_text
from deqlab.reporting.captions import estimate, percent, percentage
from deqlab.reporting.results import Results, select

UNIT = "in log deviation"
CHANGE = "last-step − first-step mean log(1 + deviation)"
RARE_DEVIATIONS = "Only {} of states have any pooled Gram deviation."
_RARE = 0.01
_BLIND_AUROC = 0.6


@dataclass(frozen=True)
class Deviations:
    """One experiment's rows of `gram` and `detection` in one definition, and the `reading` that is judged."""

    experiment: dict[str, Any]
    deqs: list[str]
    reading: str
    gram: pd.DataFrame
    detection: pd.DataFrame

    def change(self, variant: str, is_shifted: bool) -> Evidence:
        by_step = self.by_step(variant, self.reading, is_shifted)
        effects = by_step.groupby("seed").last() - by_step.groupby("seed").first()
        obstacle = self.blind(self.experiment["claim_level"], (variant, self.reading)) if is_shifted else None
        if len(by_step) and len(by_step) == len(effects):
            obstacle = "the network has a single step"
        return Evidence(effects, variant, obstacle=obstacle)

    def by_step(self, variant: str, reading: str, is_shifted: bool) -> pd.Series:
        rows = select(self.gram, variant=variant, reading=reading)
        chosen = rows.level == self.experiment["claim_level"] if is_shifted else rows.in_distribution.astype(bool)
        return rows[chosen].groupby(["seed", "step"]).log_deviation.mean(skipna=False)

    def blind(self, level: float | None, *sides: tuple[str, str]) -> str | None:
        """Say so if no side, a variant under a reading, notices the shift: nothing then follows from its course."""
        if level is None:
            return NO_SHIFT
        aurocs = select(self.detection, metric="gram_auroc", level=level)
        best = pd.Series([select(aurocs, variant=name, reading=reading).value.mean() for name, reading in sides]).max()
        return f"the deviations do not detect the shift: AUROC {best:.2f}" if best < _BLIND_AUROC else None


def under_each_reading(
    claim: BuiltIn[Deviations], readings: Iterable[str] = ("pooled", "per_step")
) -> list[BuiltIn[Measured]]:
    """Return the claim's forms. The plain one is pooled, in the main definition, and alone has its own caveats."""
    forms: list[BuiltIn[Any]] = []
    for reading in readings:
        for definition in ("", *DEFINITIONS):
            name, conditions = claim_name(claim.name, reading, definition), reading_text(reading, definition)
            form = replace(
                claim,
                question=claim.question if name == claim.name else "",
                caveats=[*(claim.caveats if name == claim.name else ()), _depends_on_the_reading],
                name=name,
                statement=f"{claim.statement.removesuffix('.')} ({conditions}).",
                short=f"{claim.short} ({conditions})",
                evidence=partial(_evidence, claim.evidence, reading, definition),
                made_for=() if reading == "unequal" else MNIST,
                is_detail=bool(definition) or not claim.question,
                control_of="" if definition else claim.name,
                condition="with pooled ranges, " if reading == "pooled" else "per step, ",
                order=claim.order + 100 if definition else claim.order,
            )
            forms.append(form)
    return forms


def _evidence(
    evidence: Callable[[Deviations], Iterable[Evidence]], reading: str, definition: str, measured: Measured
) -> Iterator[Evidence]:
    """An empty `definition` is the run's main one."""
    if not measured.plan["has_gram"]:
        return
    gram, detection = (select(rows, other_definition=definition) for rows in every_reading(measured.table))
    if definition and gram.empty:
        return
    # Results that were reused may have the pooled reading alone.
    if reading == "pooled" or gram.empty or "per_step" in set(gram.reading):
        yield from evidence(Deviations(measured.experiment, measured.twins("equilibrium"), reading, gram, detection))


def opposite_contrasts(results: Results) -> list[tuple[str, str, Any]]:
    """Return the reading, definition and row of each supported contrast that another reading contradicts."""
    judged = [
        (reading, definition, row)
        for reading in READINGS
        for definition in ("", *DEFINITIONS)
        for row in results.table("claims", claim=claim_name("gram_contrast", reading, definition)).itertuples()
    ]
    contradicted = {(row.experiment, row.variant) for *_, row in judged if row.verdict == "contradicted"}
    return [
        own for own in judged if own[2].verdict == "supported" and (own[2].experiment, own[2].variant) in contradicted
    ]


def _depends_on_the_reading(results: Results, _: pd.DataFrame) -> Iterator[str]:
    if opposite := opposite_contrasts(results):
        reading, definition, row = max(opposite, key=lambda own: own[2].effect)
        yield (
            f"Gram verdicts depend on the reading: {reading_text(reading, definition)}, the paper's contrast appears "
            f"on {results.experiment(row.experiment).title}, at {estimate(row.effect, row.ci_low, row.ci_high)}."
        )


def rare_share(rows: pd.DataFrame) -> str | None:
    share = rows.share_deviating.mean()
    return percentage(share) if share < _RARE else None


def unconverged(results: Results, rows: pd.DataFrame) -> Iterator[str]:
    """The deviations then describe the solver at its cap, and may not describe the equilibria."""
    rows = rows[rows.primary] if rows.primary.any() else rows
    for row in rows[rows.verdict != "untestable"].itertuples():
        experiment = results.experiment(row.experiment)
        if (share := converged_shares(results, experiment).get(row.variant, 1)) < MIN_CONVERGED_SHARE:
            yield f"on {experiment.title} only {percent(share, 0)}% of those solves converge"


@caveat(RARE_DEVIATIONS)
def rare_under_shift(results: Results, experiment: Any, _: pd.DataFrame) -> str | None:
    return rare_share(results.table("gram", experiment=experiment.experiment, level=experiment.claim_level))
