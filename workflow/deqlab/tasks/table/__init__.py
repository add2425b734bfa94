"""A task made from a user's table, and its columns as a model's inputs. All that is fitted comes from training rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deqlab.core.errors import InputError
from deqlab.tasks.names import listed, lookalikes, name_key, value_key
from deqlab.tasks.rows import DomainTask, EncodedInputs, SourceRows
from deqlab.tasks.rows.dependence import DependenceCheck, ask_for_split, order_of_dates
from deqlab.tasks.rows.encoding import TOO_EXTREME, first_extreme, varies
from deqlab.tasks.rows.splits import Indices
from deqlab.tasks.table.columns import Columns, TableOptions, as_names, mask_missing, read_columns
from deqlab.tasks.table.numbers import are_measurements, read_numbers
from deqlab.tasks.task import check_volume

_MAX_CATEGORIES = 1_000
# So many values that occur once each are notes, however often a filler such as "none" stands between them.
_MIN_NOTES = 20
_BLANK_TO_PANDAS = {"None", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan"}
_CONSTANT = "constant in training"
_FREE_TEXT = "text that differs in most rows"


@dataclass
class EncodedColumns:
    """Each column's inputs, why the others are `left_out`, and what the user should know about the categories."""

    blocks: dict[str, NDArray[np.float32]] = field(default_factory=dict)
    # What `column_inputs` needs for each block.
    fitted: list[dict[str, Any]] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    lookalikes: list[str] = field(default_factory=list)
    # The number of rows whose category does not occur in training.
    unseen: dict[str, int] = field(default_factory=dict)


class Table(DomainTask, TableOptions):
    """Learn one column of a CSV or Parquet file from the others. It also has the options of `DomainTask`.

    Numbers are standardised, and text is one-hot encoded. Columns are named whatever their letter case.

    Attributes:
        features: The input columns, in order. By default, all that no other option names, sorted by name.
        ignore: Columns to leave out.
        categorical: Columns that count as text even if they hold numbers.
        numeric: Columns that count as quantities even if they look like dates, codes or row numbers.
        missing: What stands for a blank cell, in any letter case.
        spellings: `keep` names such as `Oslo` and `oslo.` apart, or `merge` them. By default they are kept apart in an
            input. In the target or the domain a rare slip is merged, and a frequent one refused.
        decimal: The decimal mark, "." or ",". By default the numbers show it.
        encoding: A CSV file's text encoding.
    """

    kind: Literal["classification", "regression"] | None = None

    def read(self) -> SourceRows:
        kind = self.kind or ("classification" if self.classes else None)
        columns = read_columns(self, kind, self.split_column("group"), self.split_column("time"))
        targets, domains = _array(columns.target), None if columns.domain is None else _array(columns.domain)
        split_by = None if columns.split_by is None else self._split_keys(columns.split_by, columns)
        cells = {name: _comparable(values) for name, values in columns.unused.items()}
        cells |= {name: values.mask(values == "") for name, values in columns.features.items()}
        dependence = DependenceCheck(self.source, cells, targets, domains)
        # The user has said that these are real inputs.
        named = {name_key(name) for name in (*self.numeric, *(self.features or ()))}
        guessed = [name for name in columns.features if name_key(name) not in named]
        columns = _without_row_numbers(columns, [name for name in guessed if dependence.is_row_number(name)])
        # Those that `encode` would take if all rows were for training.
        inputs = [
            name
            for name in columns.features
            if not _reason_to_leave_out(cells[name].dropna(), len(targets), name in columns.categorical)
        ]
        if self.split is None:
            dependence.refuse_random_split(cells, inputs)
        for name in inputs:
            if name in guessed and not self.split_column("time") and dependence.leaks_target(name, split_by):
                raise InputError(
                    f"{self.source}, column {name!r} may only number the rows, in an order that gives {self.target!r} "
                    "away. List it under `ignore` if so, and under `numeric` if it is a real input."
                )

        def encode_features(training: Indices) -> EncodedInputs:
            encoded = encode(columns, training, self.source)
            # Only now, since a fault that `encode` finds is the likelier cause.
            suspect = dependence.first_that_determines_target(inputs) if self.split is None else None
            if suspect:
                sign = f"may say whose rows belong together: those that share a value nearly always share {self.target}"
                raise InputError(ask_for_split(self.source, suspect, sign, "group"))
            fitted = self.model_dump(include={"missing", "spellings", "decimal", "encoding"})
            fitted |= {"columns": encoded.fitted, "usual_decimal": columns.decimal}
            summary = _summary(columns, encoded, self.target)
            return EncodedInputs(np.hstack(list(encoded.blocks.values())), summary, "table", fitted)

        codes = [pd.factorize(columns.features[name])[0].tolist() for name in inputs]
        fingerprints = list(zip(*codes, strict=True))
        return SourceRows(targets, domains, encode_features, fingerprints=fingerprints, split_by=split_by)

    def _split_keys(self, cells: pd.Series, columns: Columns) -> Indices:
        """Return the number of each row's group, or the rank of its time."""
        if self.split_column("group"):
            names = as_names(cells, self.decimal or columns.decimal or ".")
            # To join two groups by mistake does no harm, and to part one does.
            return pd.factorize(names if self.spellings == "keep" else names.map(value_key), sort=True)[0]
        place = f"{self.source}, column {cells.name!r}"
        order = None if cells.dtype.kind in "iuf" else order_of_dates(cells, place)
        if order is not None:
            return order
        try:
            (times,) = read_numbers({place: cells}, self.decimal, None, self.source, columns.decimal)[0].values()
        except ValueError:
            raise InputError(f"{place} must hold numbers, or dates of one format such as 2024-01-31.") from None
        unknown = cells[mask_missing(times, self.missing).isna()]
        if len(unknown):
            raise InputError(f"{place}, row {unknown.index[0]}: {unknown.iloc[0]} is no time. Fill it in.")
        return pd.factorize(times, sort=True)[0]


def _summary(columns: Columns, encoded: EncodedColumns, target: str) -> str:
    used = [name + ("" if columns.features[name].dtype.kind == "f" else " (categories)") for name in encoded.blocks]
    left_out = [f"{name} ({reason})" for name, reason in encoded.left_out.items()]
    unlabelled = columns.rows_without_target
    if unlabelled:
        left_out.insert(0, f"{len(unlabelled):,} rows without {target} (first: row {unlabelled[0]})")
    about = {
        "Columns:": used,
        "Read": columns.respelt,
        "Kept apart:": encoded.lookalikes,
        "Categories not seen in training:": [
            f"{name} ({rows:,} rows)" for name, rows in encoded.unseen.items() if rows
        ],
        "Left out:": left_out,
    }
    return " ".join(f"{words} {listed(items)}." for words, items in about.items() if items)


def _without_row_numbers(columns: Columns, names: list[str]) -> Columns:
    features = {name: cells for name, cells in columns.features.items() if name not in names}
    return replace(columns, features=features, left_out=columns.left_out | dict.fromkeys(names, "numbers the rows"))


def _comparable(cells: pd.Series) -> pd.Series:
    """Return an unused column as numbers if it plainly holds them, and else as text. It never raises."""
    if cells.dtype.kind in "iuf":
        return cells
    cells = cells.mask(cells == "")
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
    # Floats would round long identifiers together.
    return numbers.astype(float) if numbers.count() == cells.count() and (numbers.abs() < 2**53).all() else cells


def _array(cells: pd.Series) -> NDArray[np.generic]:
    return cells.to_numpy() if cells.dtype.kind in "iuf" else np.array(cells.tolist())


def encode(columns: Columns, training: NDArray[np.intp], source: str) -> EncodedColumns:
    """Standardise float columns and one-hot encode text columns.

    A missing number becomes the training mean, and a blank or unseen category all zeros.
    """
    encoded = EncodedColumns(left_out=dict(columns.left_out))
    width = 0
    for name, cells in columns.features.items():
        numeric, place = cells.dtype.kind == "f", f"{source}, column {name!r}"
        values = cells if numeric else cells.mask(cells == "")
        known = values.iloc[training].dropna()
        reason = _reason_to_leave_out(known, len(training), name in columns.categorical)
        if reason == _FREE_TEXT and name in columns.chosen | columns.categorical:
            raise InputError(
                f"{place} is {_FREE_TEXT}, so as categories it would only tell the training rows apart. "
                "Group its values or leave it out. If values do repeat, `categorical` takes it as it is."
            )
        if reason:
            encoded.left_out[name] = reason
            continue
        if name in columns.ambiguities:
            raise InputError(columns.ambiguities[name])
        if numeric:
            fitted = _fit_scale(values, known, place)
        else:
            _check_categories(known, name in columns.categorical, place)
            fitted = _fit_categories(known, columns.dates.get(name, {}), had_blanks=len(known) < len(training))
            encoded.lookalikes += [f"{group} in {name}" for group in lookalikes(values.dropna().unique())]
            encoded.unseen[name] = int((~values.dropna().isin(known.unique())).sum())
        width += 1 if numeric else known.nunique()
        check_volume("the number of rows, `features` or categories", len(cells), width)
        encoded.fitted.append({"name": name, **fitted})
        encoded.blocks[name] = column_inputs(values, fitted)
    if not encoded.blocks:
        reasons = "".join(f" {name!r} is {reason}." for name, reason in encoded.left_out.items())
        raise InputError(f"{source} has no column to learn from.{reasons}")
    return encoded


def _reason_to_leave_out(known: pd.Series, rows: int, categorical: bool) -> str | None:
    """Judge a column by the `known` values among so many `rows`.

    A constant column's weights would stay untrained, and add noise wherever it does vary.
    """
    if known.empty or known.dtype.kind == "f":
        return None if len(known) and varies(known.min(), known.max()) else _CONSTANT
    counts = known.value_counts()
    # One category beside blanks is a tick box.
    if len(counts) == 1 and len(known) == rows:
        return _CONSTANT
    single = int((counts == 1).sum())
    if categorical:
        return _FREE_TEXT if single == len(known) and single >= _MIN_NOTES else None
    are_notes = single >= _MIN_NOTES and single >= 0.9 * (len(known) - counts.max())
    return _FREE_TEXT if are_notes or 2 * len(counts) > len(known) else None


def _check_categories(known: pd.Series, categorical: bool, place: str) -> None:
    if not categorical and are_measurements(known):
        raise InputError(
            f"{place} holds many numbers beside words, most often {known.mode().iloc[0]!r}, so each number would be a "
            "category. List the words under `missing`, or the column under `categorical` or `ignore`."
        )
    if known.nunique() > _MAX_CATEGORIES:
        raise InputError(
            f"{place}: {known.nunique():,} categories exceed the limit of {_MAX_CATEGORIES:,}. "
            "Group them, or list the column under `ignore`."
        )


def _fit_scale(values: pd.Series, known: pd.Series, place: str) -> dict[str, Any]:
    extreme = first_extreme(values.to_numpy(), known.to_numpy())
    if extreme:
        raise InputError(f"{place}, row {values.index[extreme[0]]}: {values.iloc[extreme[0]]:g} {TOO_EXTREME}")
    return {"mean": float(known.mean()), "scale": float(known.std(ddof=0))}


def _fit_categories(known: pd.Series, dates: Mapping[str, str], had_blanks: bool) -> dict[str, Any]:
    names = set(known.unique())
    categories = sorted(names, key=lambda name: (value_key(name), name))
    fitted = {"categories": categories, "dates": {saved: date for saved, date in dates.items() if date in names}}
    # pandas reads a category such as None as blank. `predict` undoes that if training had no blank.
    words = names & _BLANK_TO_PANDAS
    return fitted | {"blank": words.pop()} if len(words) == 1 and not had_blanks else fitted


def column_inputs(values: pd.Series, fitted: Mapping[str, Any]) -> NDArray[np.float32]:
    """Return one column's inputs: standardised if it holds numbers, and one-hot if it holds categories."""
    if "categories" in fitted:
        categories = pd.Index(fitted["categories"])
        return (categories.get_indexer(values)[:, None] == np.arange(len(categories))).astype(np.float32)
    return ((values - fitted["mean"]) / fitted["scale"]).fillna(0).to_numpy(np.float32)[:, None]
