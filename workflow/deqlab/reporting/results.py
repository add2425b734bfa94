"""A run's tables as data frames, and the selections of them that the claims, the page and the figures share."""

from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from deqlab.analysis.intervals import Interval, seed_means
from deqlab.config.solver import LONGER
from deqlab.migrations.tables import read_upgraded

# Below these, iteration counts measure the cap, and a share of the equilibria rests on too few of them.
MIN_CONVERGED_SHARE, MIN_CONVERGED_SAMPLES = 0.5, 100


class Results:
    """A folder of tables, each read when it is first asked for.

    Args:
        folder: The folder `tables` of a run or of a publication.
    """

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder)
        self._frames: dict[str, pd.DataFrame] = {}

    def table(self, name: str, **equal: Any) -> pd.DataFrame:
        """Return the rows of the table `name` whose columns have the values that are given by keyword."""
        if name not in self._frames:
            self._frames[name] = read_upgraded(self.folder / f"{name}.parquet")
        return select(self._frames[name], **equal)

    def experiments(self, having: pd.DataFrame | None = None) -> list[Any]:
        """Return the rows of the table `experiments` that have any seed so far, with their columns as attributes.

        Args:
            having: Rows of any table. Only the experiments that have some of them are returned.
        """
        started = [row for row in self._experiments.values() if len(row.seeds)]
        return [row for row in started if having is None or row.experiment in set(having.experiment)]

    def experiment(self, name: str) -> Any:
        """Return the row of the table `experiments` for the experiment `name`."""
        return self._experiments[name]

    @cached_property
    def _experiments(self) -> dict[str, Any]:
        return {row.experiment: row for row in self.table("experiments").itertuples()}


def select(rows: pd.DataFrame, **equal: Any) -> pd.DataFrame:
    """Return the `rows` whose columns have the values that are given by keyword."""
    matches = [(rows[column] == value).to_numpy(bool, na_value=False) for column, value in equal.items()]
    return rows[np.logical_and.reduce(matches)] if matches else rows


class _HasTables(Protocol):
    def table(self, name: str) -> pd.DataFrame: ...


def over_seeds(rows: pd.DataFrame) -> Interval:
    """Return the `mean` of the `rows`' values, first within each seed, with the `low` and `high` of its t interval."""
    return Interval.of(seed_means(rows))


def shifted_accuracy(results: Results, experiment: str) -> pd.DataFrame:
    """Return a column for each variant, by level and seed."""
    rows = results.table("metrics", experiment=experiment, metric="accuracy", probe="native", in_distribution=False)
    return rows.pivot(index=["level", "seed"], columns="variant", values="value")


def converged_shares(results: Results, experiment: str) -> pd.Series:
    """Return the share of each variant's solves that converge under shift."""
    rows = results.table("metrics", experiment=experiment, metric="converged", probe="native", in_distribution=False)
    return rows.groupby("variant").value.mean()


def solvers_of(budgets: pd.DataFrame) -> list[str]:
    """Return the probes in rows of `budgets`, plain iteration first. `native` counts only if there is no other."""
    return sorted(set(budgets.probe) - {"native"}, reverse=True) or ["native"]


def by_cap(metrics: pd.DataFrame, budgets: pd.DataFrame, cap: int) -> dict[int, pd.DataFrame]:
    """Return a DEQ's rows of `metrics` and `budgets` by iteration cap: its own `cap`, and then each larger one."""
    larger = dict(list(budgets[budgets.probe == "native"].groupby("budget")))
    larger[LONGER * cap] = metrics[metrics.probe == "long"]
    sizes = [size for size in sorted(larger) if size > cap and "converged" in set(larger[size].metric)]
    return {cap: metrics[metrics.probe == "native"]} | {size: larger[size] for size in sizes}


def sufficient_cap(caps: dict[int, pd.DataFrame], shifted_only: bool) -> tuple[int, float]:
    """Return the smallest cap at which most solves converge, or else the largest, with the share that do.

    Args:
        caps: What `by_cap` returns.
        shifted_only: Count only the solves at shifted levels.
    """
    shares = [
        (cap, rows[(rows.metric == "converged") & ~(rows.in_distribution.astype(bool) & shifted_only)].value.mean())
        for cap, rows in caps.items()
    ]
    return next(((cap, share) for cap, share in shares if not share < MIN_CONVERGED_SHARE), shares[-1])


def all_readings(results: _HasTables) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the tables `gram` and `detection` of `results`, each joined to that of its other readings.

    Both get the columns `reading` and `other_definition`, which is empty for the experiment's main definition.
    """
    main = results.table("gram").groupby("experiment").definition.first()

    def joined(name: str) -> pd.DataFrame:
        pooled, more = results.table(name).assign(reading="pooled"), results.table(f"{name}_readings")
        other = more.definition.where(more.definition != more.experiment.map(main).astype(object)).fillna("")
        return pd.concat([pooled.assign(other_definition=""), more.assign(other_definition=other)], ignore_index=True)

    return joined("gram"), joined("detection")


def guarantees(bounds: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `bounds` that are proven for the networks as built: certified, corrected, at the true p."""
    return bounds[(bounds.constants == "certified") & (bounds.form == "corrected") & bounds.actual_params]


def trained_gaps(results: Results) -> pd.DataFrame:
    """Return each seed's gap after training in `results`, on stored and on streamed samples."""
    columns = ["dataset", "architecture", "n_samples", "gap"]
    stored, streamed = results.table("gaps", weights="trained"), results.table("risks")
    return pd.concat([stored[columns], streamed[columns]]) if len(streamed) else stored[columns]
