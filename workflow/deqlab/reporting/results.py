"""A run's tables as data frames."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from deqlab.io.tables import read_table

# A page with more than this many in full takes over ten screens.
_MOST_EXPERIMENTS = 6


class Results:
    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder)
        self._frames: dict[str, pd.DataFrame] = {}

    def table(self, name: str, **equal: Any) -> pd.DataFrame:
        """Return the rows of a table whose columns have the given values."""
        if name not in self._frames:
            self._frames[name] = read_table(self.folder / f"{name}.parquet").to_pandas()
        return select(self._frames[name], **equal)

    def experiments(self, having: pd.DataFrame | None = None) -> list[Any]:
        """Return the rows of the table `experiments`, with their columns as attributes.

        With `having`, return those that have some of its rows.
        """
        every = self.table("experiments").itertuples()
        return [row for row in every if having is None or row.experiment in set(having.experiment)]

    def experiment(self, name: str) -> Any:
        return next(self.table("experiments", experiment=name).itertuples())

    def hypotheses_lead(self) -> bool:
        """Say whether the run is about its own hypotheses: it has some, and no other claim is primary."""
        own, primary = self.table("hypotheses"), self.table("claims", primary=True)
        return not own.empty and len(primary) == len(primary.merge(own, on=["experiment", "claim"]))

    def keeps_to_primary(self) -> bool:
        """Say whether the study is so large that its page leaves most secondary claims to the appendix."""
        is_large = len(self.experiments()) > _MOST_EXPERIMENTS
        return is_large and not self.hypotheses_lead() and self.table("claims").primary.any()


def select(rows: pd.DataFrame, **equal: Any) -> pd.DataFrame:
    for column, value in equal.items():
        rows = rows[rows[column] == value]
    return rows
