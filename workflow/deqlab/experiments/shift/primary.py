"""A test of one claim, and what keeps a primary one from being established, whatever its p-value."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from deqlab.analysis.claims import Claim, Evidence
from deqlab.analysis.intervals import MIN_SEEDS
from deqlab.analysis.primary_tests import Look, Looks, Planned, look_at, read_looks
from deqlab.experiments.shift.hypotheses import Hypothesis
from deqlab.experiments.shift.levels import shown
from deqlab.experiments.shift.measured import Measured, variants_in
from deqlab.io.tables import Row


class ClaimTest(NamedTuple):
    """One row of the table `claims`, before it is judged. Only a user's own claim has a `hypothesis`."""

    measured: Measured
    claim: Claim
    evidence: Evidence
    hypothesis: Hypothesis | None = None

    def names(self) -> set[str]:
        """Return the entries of an experiment's `primary` that stand for this test."""
        return {self.claim.name, f"{self.claim.name}/{self.evidence.variant}"}

    def labels(self) -> Row:
        experiment, is_listed = self.measured.experiment, bool(self.names() & set(self.measured.plan["primary"]))
        return {
            "experiment": self.measured.name,
            "primary": is_listed or bool(self.hypothesis and self.hypothesis.primary),
            "interim": len(experiment["seeds"]) < experiment["planned_seeds"],
        }

    def leak(self) -> str | None:
        """Say so if it rests on test examples that were trained on. A claim that names no levels rests on all."""
        shift, levels = self.evidence.measure.get("shift"), self.evidence.measure.get("levels")
        leaks = [
            overlap
            for overlap in self.measured.plan["overlaps"]
            if overlap["shift"] == shift
            and (overlap["level"] in levels if isinstance(levels, list) else levels in (None, overlap["scope"]))
        ]
        if not leaks:
            return None
        count, places = sum(leak["count"] for leak in leaks), ", ".join(shown(leak["level"]) for leak in leaks)
        return f"training has seen {count:,} of its test examples (at {places})"

    def look(self, row: Row, is_partial: bool = False) -> Look:
        """Return what the record of looks keeps of its judged `row`."""
        plan, is_complete = self.measured.plan, not row["interim"] and not is_partial
        planned, measure = plan["planned_seeds"], dict(self.evidence.measure)
        look = look_at(row, self.hypothesis is not None, measure, len(planned), planned, is_complete)
        look.models = [plan["models"][name] for name in variants_in(self.evidence) if name in plan["models"]]
        if measure:
            # Other claims may choose their rows by all the seeds so far, so that a seed's effect can still change.
            look.effects = effects_by_seed(self.evidence)
        return look

    def objection(self, look: Look, looks: Looks) -> str | None:
        """Record its `look`, and say why it can establish nothing, if that is so."""
        seen = set(look.seeds)
        for variant in variants_in(self.evidence):
            seen &= looks.seen_seeds(self.measured.name, variant, self.evidence.measure.get("shift"))
        return looks.take(look, is_seen=len(seen) >= MIN_SEEDS) or self.leak()


def looks_before(folder: Path, reuse: Iterable[str], plans: Sequence[Mapping[str, Any]]) -> Looks:
    """Return all that is recorded of the models in `plans`: in the run's `folder`, beside it, and under `reuse`."""
    has_primary = any(plan["primary"] or any(each["primary"] for each in plan["hypotheses"].values()) for plan in plans)
    planned = {plan["row"]["experiment"]: Planned(plan["models"], plan["planned_seeds"]) for plan in plans}
    return read_looks(folder, (Path(name).expanduser() for name in reuse), planned if has_primary else {})


def effects_by_seed(comparison: Evidence) -> dict[int, float]:
    effects = pd.Series(comparison.effects, dtype=float)
    return effects[np.isfinite(effects)].to_dict()
