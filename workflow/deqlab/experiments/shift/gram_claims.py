"""The evidence for the first paper's claims on Gram deviations, under each reading and definition."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from deqlab.analysis.claims import Evidence
from deqlab.experiments.shift.paper import gram_claim

NO_SHIFT = "no test level lies outside the training levels"
_BLIND_AUROC = 0.6
_MIN_CONVERGED_SAMPLES = 100
_READINGS = ("pooled", "per_step")


def every_reading(tables: Mapping[str, pd.DataFrame]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Join `gram` and `detection` to the tables of their other readings. The main definition has no name there."""
    main = tables["gram"].groupby("experiment").definition.first()

    def joined(name: str) -> pd.DataFrame:
        more = tables[f"{name}_readings"]
        other = more.definition.where(more.definition != more.experiment.map(main).astype(object)).fillna("")
        parts = [tables[name].assign(reading="pooled", other_definition=""), more.assign(other_definition=other)]
        return pd.concat(parts, ignore_index=True)

    return joined("gram"), joined("detection")


def gram_evidence(
    experiment: Mapping[str, Any], deqs: Sequence[str], tables: Mapping[str, pd.DataFrame]
) -> Iterator[Evidence]:
    """`tables` hold this experiment's rows."""
    gram, detection = every_reading(tables)
    for other in sorted({"", *gram.other_definition}):
        deviations, detected = (table[table.other_definition == other] for table in (gram, detection))
        own = _Definition(experiment, other or None, deviations, detected)
        # Results that were reused may have the pooled reading alone.
        readings = _READINGS if deviations.empty or "per_step" in set(deviations.reading) else _READINGS[:1]
        for reading, deq in itertools.product(readings, deqs):
            yield own.change("deviation_falls_in_distribution", deq, reading)
            yield own.change("deq_deviation_falls", deq, reading)
            yield own.few_spurious_equilibria(deq, reading)
            yield own.contrast(deq, reading)
        for reading in readings:
            yield own.change("deviation_falls_in_distribution", "fixed", reading)
            yield own.change("fixed_deviation_rises", "fixed", reading)
        yield from (own.contrast(deq, "unequal") for deq in deqs if "per_step" in readings)


@dataclass(frozen=True)
class _Definition:
    experiment: Mapping[str, Any]
    other: str | None
    gram: pd.DataFrame
    detection: pd.DataFrame

    def change(self, name: str, variant: str, reading: str) -> Evidence:
        is_shifted = name != "deviation_falls_in_distribution"
        by_step = self._by_step(variant, reading, is_shifted)
        effects = by_step.groupby("seed").last() - by_step.groupby("seed").first()
        obstacle = self._blind(self.experiment["claim_level"], (variant, reading)) if is_shifted else None
        if len(by_step) and len(by_step) == len(effects):
            obstacle = "the network has a single step"
        return Evidence(gram_claim(name, reading, self.other), variant, effects, obstacle)

    def contrast(self, deq: str, reading: str) -> Evidence:
        """The `unequal` reading pools the DEQ's iterates, as the paper says, and keeps its algorithm's layers."""
        sides = list(zip((deq, "fixed"), _READINGS if reading == "unequal" else (reading, reading), strict=True))
        ours, theirs = (self._by_step(*side, is_shifted=True).groupby("seed").last() for side in sides)
        obstacle = self._blind(self.experiment["claim_level"], *sides)
        return Evidence(gram_claim("gram_contrast", reading, self.other), deq, theirs - ours, obstacle, "fixed")

    def few_spurious_equilibria(self, variant: str, reading: str) -> Evidence:
        level = self.experiment["spurious_level"]
        rows = self._detected("spurious_share", level, variant, reading)
        enough, obstacle = rows[rows.n >= _MIN_CONVERGED_SAMPLES], self._blind(level, (variant, reading))
        if level is not None and enough.empty and len(self._by_step(variant, reading, is_shifted=True)):
            obstacle = f"fewer than {_MIN_CONVERGED_SAMPLES} samples converge at level {level:g}"
        return Evidence(gram_claim("few_spurious_equilibria", reading, self.other), variant, enough.value, obstacle)

    def _by_step(self, variant: str, reading: str, is_shifted: bool) -> pd.Series:
        rows = self.gram[(self.gram.variant == variant) & (self.gram.reading == reading)]
        chosen = rows.level == self.experiment["claim_level"] if is_shifted else rows.in_distribution.astype(bool)
        return rows[chosen].groupby(["seed", "step"]).log_deviation.mean()

    def _detected(self, metric: str, level: float | None, variant: str, reading: str) -> pd.DataFrame:
        rows = self.detection[(self.detection.variant == variant) & (self.detection.reading == reading)]
        return rows[(rows.metric == metric) & (rows.level == level)]

    def _blind(self, level: float | None, *sides: tuple[str, str]) -> str | None:
        """Say so if no side's deviations notice the shift: nothing then follows from their course."""
        if level is None:
            return NO_SHIFT
        best = pd.Series([self._detected("gram_auroc", level, *side).value.mean() for side in sides]).max()
        return f"the deviations do not detect the shift: AUROC {best:.2f}" if best < _BLIND_AUROC else None
