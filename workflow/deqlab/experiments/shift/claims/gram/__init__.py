"""What the claims on Gram deviations share. Each is judged under every reading and definition that was measured."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from deqlab.analysis.claims import Evidence
from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift.caveats import caveat
from deqlab.experiments.shift.iterations import MIN_CONVERGED_SHARE
from deqlab.experiments.shift.measured import MNIST, NO_SHIFT, Measured
from deqlab.experiments.shift.readings import DEFINITION_WORDS, claim_name, every_reading
from deqlab.reporting.captions import percentage
from deqlab.reporting.results import Results, select

CHANGE = "last-step − first-step mean log(1 + deviation)"
RARE_DEVIATIONS = "Few states deviate at all, so the effect rests on few examples"
_RARE = 0.01
_BLIND_AUROC = 0.6
_READING_WORDS = {
    "pooled": "one range for all steps",
    "per_step": "a range for each step",
    "unequal": "one range for the DEQ, and one for each layer of the other",
}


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
        return rows[chosen].groupby(["seed", "step"]).log_deviation.mean()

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
    """Return the claim's forms. The plain one is pooled, in the main definition, and alone has the caveats."""
    forms: list[BuiltIn[Any]] = []
    for reading in readings:
        for definition in ("", *DEFINITION_WORDS):
            name = claim_name(claim.name, reading, definition)
            conditions = "; ".join(filter(None, [_READING_WORDS[reading], DEFINITION_WORDS.get(definition)]))
            form = claim if name == claim.name else replace(claim, question="", caveats=())
            if claim.question and reading == "per_step" and not definition:
                form = replace(form, question="And if each step is compared with its own range?", control_of=claim.name)
            form = replace(
                form,
                name=name,
                statement=f"{claim.statement.removesuffix('.')} ({conditions}).",
                evidence=partial(_evidence, claim.evidence, reading, definition),
                made_for=() if reading == "unequal" else MNIST,
                section="other_definition" if definition else "gram",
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


def rare_share(rows: pd.DataFrame) -> str | None:
    share = rows.share_deviating.mean()
    return percentage(share) if share < _RARE else None


@caveat("Few shifted solves converge, so this describes the solver at its cap and may not describe the equilibria")
def unconverged(results: Results, experiment: Any, rows: pd.DataFrame) -> str | None:
    labels = {"experiment": experiment.experiment, "probe": "native", "in_distribution": False}
    solves = results.table("metrics", metric="converged", **labels)
    share = solves[solves.variant.isin(rows.variant[rows.verdict != "untestable"])].value.mean()
    return f"{share:.0%}" if share < MIN_CONVERGED_SHARE else None


@caveat(RARE_DEVIATIONS)
def rare_under_shift(results: Results, experiment: Any, _: pd.DataFrame) -> str | None:
    return rare_share(results.table("gram", experiment=experiment.experiment, level=experiment.claim_level))
