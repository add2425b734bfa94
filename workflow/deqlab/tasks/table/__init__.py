"""A user's own table."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deqlab.core.errors import InputError
from deqlab.tasks.names import listed, name_key, value_key
from deqlab.tasks.rows.dates import order_of_dates
from deqlab.tasks.rows.dependence import Dependence, ask_for_split
from deqlab.tasks.rows.domains import DomainTask, Inputs, Rows
from deqlab.tasks.rows.splits import Indices
from deqlab.tasks.table.columns import Columns, TableOptions, as_names, blanked, read_columns
from deqlab.tasks.table.features import encode, usable_features
from deqlab.tasks.table.numbers import read_numbers


class Table(DomainTask, TableOptions):
    """`source` is a CSV or Parquet file, and `target` and `domain` name two of its columns.

    The inputs are the `features`, by default all other columns that neither `ignore` nor `split` names.
    `categorical` columns count as text even if they hold numbers, and `numeric` ones as numbers even if they look
    like dates. `spellings` says whether `Oslo` and `oslo` are two things or one.
    """

    kind: Literal["classification", "regression"] | None = None

    def read(self) -> Rows:
        kind = self.kind or ("classification" if self.classes else None)
        columns = read_columns(self, kind, self.split_column("group"), self.split_column("time"))
        targets, domains = _array(columns.target), None if columns.domain is None else _array(columns.domain)
        split_by = None if columns.split_by is None else self._numbered(columns.split_by, columns)
        cells = {name: _comparable(values) for name, values in columns.unused.items()}
        cells |= {name: values.mask(values == "") for name, values in columns.features.items()}
        dependence = Dependence(self.source, cells, targets, domains)
        # The user has vouched for these.
        named = {name_key(name) for name in (*self.numeric, *(self.features or ()))}
        guessed = [name for name in columns.features if name_key(name) not in named]
        columns = _without_row_numbers(columns, [name for name in guessed if dependence.numbers_the_rows(name)])
        inputs = usable_features(columns)
        if self.split is None:
            dependence.refuse_random_split(cells, inputs)
        for name in inputs:
            if name in guessed and not self.split_column("time") and dependence.gives_the_target_away(name, split_by):
                raise InputError(
                    f"{self.source}, column {name!r} may only number the rows, in an order that gives {self.target!r} "
                    "away. List it under `ignore` if so, and under `numeric` if it is a real input."
                )

        def encode_features(training: Indices) -> Inputs:
            encoded = encode(columns, training, self.source)
            # Only now, since a fault that `encode` finds is the likelier cause.
            if self.split is None and (suspect := dependence.first_that_settles_the_target(inputs)):
                sign = f"may say whose rows belong together: those that share a value nearly always share {self.target}"
                raise InputError(ask_for_split(self.source, suspect, sign, "group"))
            used = [
                name + ("" if columns.features[name].dtype.kind == "f" else " (categories)") for name in encoded.blocks
            ]
            left_out = [f"{name} ({reason})" for name, reason in encoded.left_out.items()]
            if unlabelled := columns.rows_without_target:
                left_out.insert(0, f"{len(unlabelled):,} rows without {self.target} (first: row {unlabelled[0]})")
            about = {
                "Columns:": used,
                "Read": columns.respelt,
                "Kept apart:": encoded.lookalikes,
                "Categories not seen in training:": [
                    f"{name} ({rows:,} rows)" for name, rows in encoded.unseen.items()
                ],
                "Left out:": left_out,
            }
            summary = " ".join(f"{words} {listed(found)}." for words, found in about.items() if found)
            fitted = self.model_dump(include={"missing", "spellings", "decimal", "encoding"})
            fitted |= {"columns": encoded.fitted, "usual_decimal": columns.decimal}
            return Inputs(np.hstack(list(encoded.blocks.values())), summary, "table", fitted)

        codes = [pd.factorize(columns.features[name])[0].tolist() for name in inputs]
        return Rows(targets, domains, encode_features, fingerprints=list(zip(*codes, strict=True)), split_by=split_by)

    def _numbered(self, cells: pd.Series, columns: Columns) -> Indices:
        """Return the number of each row's group, or the rank of its time."""
        if self.split_column("group"):
            names = as_names(cells, self.decimal or columns.decimal or ".")
            # To join two groups by mistake does no harm, and to part one does.
            return pd.factorize(names if self.spellings == "keep" else names.map(value_key), sort=True)[0]
        place = f"{self.source}, column {cells.name!r}"
        if cells.dtype.kind not in "iuf" and (order := order_of_dates(cells, place)) is not None:
            return order
        try:
            (times,) = read_numbers({place: cells}, self.decimal, None, self.source, columns.decimal)[0].values()
        except ValueError:
            raise InputError(f"{place} must hold numbers, or dates of one format such as 2024-01-31.") from None
        if len(unknown := cells[blanked(times, self.missing).isna()]):
            raise InputError(f"{place}, row {unknown.index[0]}: {unknown.iloc[0]} is no time. Fill it in.")
        return pd.factorize(times, sort=True)[0]


def _without_row_numbers(columns: Columns, names: list[str]) -> Columns:
    features = {name: cells for name, cells in columns.features.items() if name not in names}
    return replace(columns, features=features, left_out=columns.left_out | dict.fromkeys(names, "numbers the rows"))


def _comparable(cells: pd.Series) -> pd.Series:
    """Return a column that nobody asked for as numbers if it plainly holds them. No cell of it is an error."""
    if cells.dtype.kind in "iuf":
        return cells
    cells = cells.mask(cells == "")
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
    # Floats would round long identifiers together.
    return numbers.astype(float) if numbers.count() == cells.count() and (numbers.abs() < 2**53).all() else cells


def _array(cells: pd.Series) -> NDArray[np.generic]:
    return cells.to_numpy() if cells.dtype.kind in "iuf" else np.array(cells.tolist())
