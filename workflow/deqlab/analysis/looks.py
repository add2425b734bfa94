"""The record that gives a primary claim one look. Judging again until it succeeds would establish anything.

The record is a file in the run's folder and in its publication. No job owns it, so no rerun deletes it.
"""

import math
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, PrivateAttr

from deqlab.core.errors import InputError
from deqlab.io.files import write_text

RECORD = "looks.json"


class Look(BaseModel):
    """A primary claim as one run had it. A built-in claim's `name` ends in its variant.

    `seeds` are those of the `n_planned` that are known. `effects` go by seed, and their mean `effect` is given once
    all have run. It `is_judged` if it got a p-value, and else only shows that the claim had been chosen.
    """

    experiment: str
    name: str
    definition: dict[str, Any]
    n_planned: int
    seeds: list[int]
    is_judged: bool
    covers_examples: bool = False
    effect: float | None = None
    effects: dict[int, float] = {}

    @property
    def key(self) -> tuple[str, str]:
        return self.experiment, self.name

    def redefines(self, earlier: "Look") -> list[str]:
        """Return the keys of the definition that differ. Tables from before the record give only some keys."""
        return [key for key, value in earlier.definition.items() if self.definition.get(key) != value]

    def change_from(self, earlier: "Look") -> str | None:
        if self.n_planned != earlier.n_planned or not set(earlier.seeds) <= set(self.seeds):
            return f"its seeds changed after it was judged with {earlier.n_planned} planned"
        if keys := self.redefines(earlier):
            return f"its definition changed after it was judged, in {', '.join(keys)}"
        pairs = [(self.effects[seed], earlier.effects[seed]) for seed in self.effects.keys() & earlier.effects.keys()]
        if self.effect is not None and earlier.effect is not None:
            pairs.append((self.effect, earlier.effect))
        if not all(math.isclose(*pair, rel_tol=1e-6, abs_tol=1e-12) for pair in pairs):
            return "its models, test data or metric changed after it was judged"
        if earlier.covers_examples and not self.covers_examples:
            return "it was judged with each example's score, and some of those are gone"
        return None


class Shown(BaseModel):
    """The seeds at which a run has reported a variant's scores: at the test levels, or under a further `shift`."""

    experiment: str
    variant: str
    shift: str | None
    seeds: list[int]


class Looks(BaseModel):
    format_version: int = 1
    looks: list[Look] = []
    shown: list[Shown] = []
    _current: set[tuple[str, str]] = PrivateAttr(default_factory=set)

    def take(self, look: Look, is_seen: bool) -> str | None:
        """Record a look, or say why it can establish nothing. `is_seen` says that its models' scores were shown."""
        self._current.add(look.key)
        earlier = [other for other in self.looks if other.key == look.key]
        for other in earlier:
            if other.is_judged and (change := look.change_from(other)):
                return change
        if is_seen and all(look.redefines(other) for other in earlier):
            return "it became primary after its models' scores had been reported"
        if look not in earlier:
            self.looks.append(look)
        return None

    def seen_seeds(self, experiment: str, variant: str, shift: str | None) -> set[int]:
        found = (own for own in self.shown if (own.experiment, own.variant, own.shift) == (experiment, variant, shift))
        return {seed for own in found for seed in own.seeds}

    def show(self, shown: Shown) -> None:
        if not set(shown.seeds) <= self.seen_seeds(shown.experiment, shown.variant, shown.shift):
            self.shown.append(shown)

    def n_dropped(self) -> int:
        """Count the claims that were judged as primary and are so no longer. Each still had its chance."""
        return len({look.key for look in self.looks if look.is_judged} - self._current)

    def write(self, folder: Path) -> None:
        write_text(folder / RECORD, self.model_dump_json() + "\n")


def read_looks(folder: Path, sources: Iterable[Path] = (), experiments: Collection[str] = ()) -> Looks:
    """Return a run's record, joined with that of each source which has one of the run's `experiments`."""
    record = _read(folder) if (folder / RECORD).exists() else Looks()
    for source in sources:
        theirs = _read(source) if (source / RECORD).exists() else _from_tables(source / "tables")
        if any(shown.experiment in experiments for shown in theirs.shown):
            record.looks += [look for look in theirs.looks if look not in record.looks]
            for shown in theirs.shown:
                record.show(shown)
    return record


def adopt(folder: Path) -> None:
    """Give a run's folder that predates the record its own, before the run replaces the tables that tell it."""
    if not (folder / RECORD).exists() and (folder / "tables/claims.parquet").exists():
        _from_tables(folder / "tables").write(folder)


def _read(folder: Path) -> Looks:
    try:
        record = Looks.model_validate_json((folder / RECORD).read_bytes())
    except ValueError:
        raise InputError(
            f"{folder / RECORD} is damaged. Restore it, or delete it to keep only what the tables beside it tell."
        ) from None
    if record.format_version > Looks().format_version:
        raise InputError(f"{folder / RECORD} has format version {record.format_version}: upgrade deqlab to read it")
    return record


def _from_tables(folder: Path) -> Looks:
    # The Snakefile imports this module, and a dry run should not wait for pyarrow.
    from deqlab.io.tables import read_table

    def rows(name: str) -> list[dict[str, Any]]:
        path = folder / f"{name}.parquet"
        return read_table(path).to_pylist() if path.exists() else []

    record, experiments = Looks(), {row["experiment"]: row for row in rows("experiments")}
    for shown in shown_in(experiments.values(), rows("runs")):
        record.show(shown)
    hypotheses = {(row["experiment"], row["claim"]): row for row in rows("hypotheses")}
    for row in rows("claims"):
        was_withheld = row.get("withheld") and not row["interim"]
        if row.get("primary") and not was_withheld:
            experiment = experiments[row["experiment"]]
            n_planned = experiment.get("planned_seeds") or len(experiment["seeds"])
            stated = hypotheses.get((row["experiment"], row["claim"]))
            measure = {key: stated[key] for key in ("metric", "shift", "budget", "probe")} if stated else {}
            is_complete = row["n_seeds"] == n_planned
            record.looks.append(look_at(row, bool(stated), measure, n_planned, experiment["seeds"], is_complete))
    return record


def look_at(
    row: dict[str, Any], is_own: bool, measure: dict[str, Any], n_planned: int, seeds: list[int], is_complete: bool
) -> Look:
    """Describe a row of the table `claims`. `measure` says what it compares, and `is_own` that it is a hypothesis."""
    bounds = {side: row[f"holds_{side}"] for side in ("above", "below")}
    # JSON has no infinity.
    definition = {side: bound if math.isfinite(bound) else None for side, bound in bounds.items()}
    return Look(
        experiment=row["experiment"],
        name=row["claim"] if is_own else f"{row['claim']}/{row['variant']}",
        definition=measure | definition | {"variant": row["variant"], "baseline": row["baseline"]},
        n_planned=n_planned,
        seeds=seeds,
        is_judged=row["p_value"] is not None,
        covers_examples=row.get("covers", "seeds") != "seeds",
        effect=row["effect"] if is_complete and math.isfinite(row["effect"]) else None,
    )


def shown_in(experiments: Iterable[dict[str, Any]], runs: list[dict[str, Any]]) -> Iterable[Shown]:
    """Say what a run reports, from its tables `experiments` and `runs`."""
    for experiment in experiments:
        name = experiment["experiment"]
        finished = [run for run in runs if run["experiment"] == name and run["status"] != "missing"]
        for variant in experiment["variants"]:
            seeds = [run["seed"] for run in finished if run["variant"] == variant]
            for shift in (None, *(experiment.get("shifts") or ())):
                yield Shown(experiment=name, variant=variant, shift=shift, seeds=seeds)
