"""The record that gives a primary claim one look. Judging again until it succeeds would establish anything.

The record is a file in the run's folder and in its publication. No job owns it, so no rerun deletes it.
"""

import math
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, PrivateAttr

from deqlab.analysis.intervals import MIN_SEEDS, SEEDS_TO_ESTABLISH
from deqlab.core.errors import InputError
from deqlab.io.files import write_text

RECORD = "looks.json"


class Look(BaseModel):
    """A primary claim as one run had it. A built-in claim's `name` ends in its variant.

    `seeds` are those of the `n_planned` that are known. `effects` go by seed, and their mean `effect` is given once
    all have run. It `is_judged` if it got a p-value, and else only shows that the claim had been chosen.
    `models` has the digest of each variant's settings, by which another run knows them under any name.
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
    models: list[str] = []

    @property
    def key(self) -> tuple[str, str]:
        return self.experiment, self.name

    @property
    def is_pilot(self) -> bool:
        """It could not have established anything, so it uses up only its own seeds."""
        return self.n_planned < SEEDS_TO_ESTABLISH

    def redefines(self, earlier: "Look") -> list[str]:
        """Return the keys of the definition that differ. Tables from before the record give only some keys."""
        return [key for key, value in earlier.definition.items() if self.definition.get(key) != value]

    def change_from(self, earlier: "Look") -> str | None:
        if self.n_planned != earlier.n_planned or not set(earlier.seeds) <= set(self.seeds):
            if earlier.is_pilot:
                return f"it needs fresh seeds, and shares some with a pilot of {earlier.n_planned}"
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
    """The seeds at which a run has reported a variant's scores: at the test levels, or under a further `shift`.

    `model` is the digest of the variant's settings.
    """

    experiment: str
    variant: str
    shift: str | None
    seeds: list[int]
    model: str = ""

    @property
    def key(self) -> tuple[str, str, str | None, str]:
        return self.experiment, self.variant, self.shift, self.model


class Planned(NamedTuple):
    """An experiment's `models`, as the digest of each variant's settings, and its planned `seeds`."""

    models: Mapping[str, str]
    seeds: Collection[int]


class Looks(BaseModel):
    format_version: int = 1
    looks: list[Look] = []
    shown: list[Shown] = []
    _current: set[tuple[str, str]] = PrivateAttr(default_factory=set)

    def take(self, look: Look, is_seen: bool) -> str | None:
        """Record a look, or say why it can establish nothing. `is_seen` says that its models' scores were shown."""
        self._current.add(look.key)
        earlier = [other for other in self.looks if other.key == look.key]
        earlier = [other for other in earlier if not other.is_pilot or set(other.seeds) & set(look.seeds)]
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
        if not set(shown.seeds) <= {seed for other in self.shown if other.key == shown.key for seed in other.seeds}:
            self.shown.append(shown)

    def add_same_models(self, other: "Looks", experiments: Mapping[str, Planned]) -> None:
        """Take over what another record knows of the `experiments`' models, whatever it calls them."""
        for name, (models, seeds) in experiments.items():
            for variant, model in models.items():
                for shown in [shown for shown in other.shown if shown.model == model]:
                    self.show(shown.model_copy(update={"experiment": name, "variant": variant}))
            for look in [look for look in other.looks if look.experiment == name or look.experiment not in experiments]:
                has_our_models = look.models and set(look.models) <= set(models.values())
                renamed = look.model_copy(update={"experiment": name})
                if has_our_models and len(set(look.seeds) & set(seeds)) >= MIN_SEEDS and renamed not in self.looks:
                    self.looks.append(renamed)

    def n_dropped(self) -> int:
        """Count the claims that were judged as primary and are so no longer. Each still had its chance."""
        return len({look.key for look in self.looks if look.is_judged and not look.is_pilot} - self._current)

    def write(self, folder: Path) -> None:
        write_text(folder / RECORD, self.model_dump_json() + "\n")


def read_looks(folder: Path, sources: Iterable[Path], experiments: Mapping[str, Planned]) -> Looks:
    """Return a run's record, with what others know of its `experiments`.

    A source under `reuse` counts whole if it has one of them. The runs beside it count for the very same models.
    """
    record = _read(folder) if (folder / RECORD).exists() else Looks()
    for source in sources:
        theirs = _read(source) if (source / RECORD).exists() else _from_tables(source / "tables")
        if any(shown.experiment in experiments for shown in theirs.shown):
            record.looks += [look for look in theirs.looks if look not in record.looks]
            for shown in theirs.shown:
                record.show(shown)
    for path in sorted(folder.parent.glob(f"*/{RECORD}")) if experiments else ():
        # A publication may be someone else's, whose study the user repeats.
        if path.with_name("jobs").is_dir():
            record.add_same_models(_read(path.parent), experiments)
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
