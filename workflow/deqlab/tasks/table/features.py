"""A table's columns as a model's inputs. All that is fitted comes from the training rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deqlab.core.errors import InputError
from deqlab.tasks.names import lookalikes, value_key
from deqlab.tasks.rows.extremes import TOO_EXTREME, first_extreme, varies
from deqlab.tasks.table.columns import Columns
from deqlab.tasks.table.numbers import are_measurements
from deqlab.tasks.task import check_volume

_MAX_CATEGORIES = 1_000
# So many values that occur once each are notes, however often a filler such as "none" stands between them.
_MIN_NOTES = 20
_BLANK_TO_PANDAS = {"None", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan"}
_CONSTANT = "constant in training"
_FREE_TEXT = "text that differs in most rows"


@dataclass
class Encoded:
    """Each column's inputs, why the others are `left_out`, and what the user should know about the categories."""

    blocks: dict[str, NDArray[np.float32]] = field(default_factory=dict)
    # What `column_inputs` needs for each block.
    fitted: list[dict[str, Any]] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    lookalikes: list[str] = field(default_factory=list)
    # The number of rows whose category does not occur in training.
    unseen: dict[str, int] = field(default_factory=dict)


def encode(columns: Columns, training: NDArray[np.intp], source: str) -> Encoded:
    """Standardise float columns and one-hot encode text columns.

    A missing number becomes the training mean, and a blank or unseen category all zeros.
    """
    encoded = Encoded(left_out=dict(columns.left_out))
    width = 0
    for name, cells in columns.features.items():
        numeric, place = cells.dtype.kind == "f", f"{source}, column {name!r}"
        values = cells if numeric else cells.mask(cells == "")
        known = values.iloc[training].dropna()
        if _is_constant(known, len(training)):
            # Its weights would stay untrained, and add noise wherever it does vary.
            encoded.left_out[name] = _CONSTANT
        elif not numeric and _is_free_text(known, name in columns.categorical):
            if name in columns.chosen | columns.categorical:
                raise InputError(
                    f"{place} is {_FREE_TEXT}, so as categories it would only tell the training rows apart. "
                    "Group its values or leave it out. If values do repeat, `categorical` takes it as it is."
                )
            encoded.left_out[name] = _FREE_TEXT
        else:
            if name in columns.doubts:
                raise InputError(columns.doubts[name])
            if not numeric:
                _check_categories(known, name in columns.categorical, place)
            width += 1 if numeric else known.nunique()
            check_volume("the number of rows, `features` or categories", len(cells), width)
            fitted = (
                _fit_scale(values, known, place) if numeric else _fit_categories(known, columns.dates.get(name, {}))
            )
            if not numeric and len(known) == len(training):
                fitted |= _stand_in_for_blank(fitted["categories"])
            encoded.fitted.append({"name": name, **fitted})
            encoded.blocks[name] = column_inputs(values, fitted)
            if not numeric:
                encoded.lookalikes += [f"{group} in {name}" for group in lookalikes(values.dropna().unique())]
                if unseen := int((~values.dropna().isin(known.unique())).sum()):
                    encoded.unseen[name] = unseen
    if not encoded.blocks:
        reasons = "".join(f" {name!r} is {reason}." for name, reason in encoded.left_out.items())
        raise InputError(f"{source} has no column to learn from.{reasons}")
    return encoded


def usable_features(columns: Columns) -> list[str]:
    """Return the features that `encode` would take if all rows were for training."""
    usable = []
    for name, cells in columns.features.items():
        numeric = cells.dtype.kind == "f"
        known = cells.dropna() if numeric else cells[cells != ""]
        if not _is_constant(known, len(cells)) and (numeric or not _is_free_text(known, name in columns.categorical)):
            usable.append(name)
    return usable


def _is_constant(known: pd.Series, rows: int) -> bool:
    if known.empty:
        return True
    if known.dtype.kind == "f":
        return not varies(known.min(), known.max())
    # One category beside blanks is a tick box.
    return known.nunique() == 1 and len(known) == rows


def _is_free_text(known: pd.Series, categorical: bool) -> bool:
    counts = known.value_counts()
    single = int((counts == 1).sum())
    if categorical:
        return single == len(known) and single >= _MIN_NOTES
    return 2 * len(counts) > len(known) or (single >= _MIN_NOTES and single >= 0.9 * (len(known) - counts.max()))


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
    if extreme := first_extreme(values.to_numpy(), known.to_numpy()):
        raise InputError(f"{place}, row {values.index[extreme[0]]}: {values.iloc[extreme[0]]:g} {TOO_EXTREME}")
    return {"mean": float(known.mean()), "scale": float(known.std(ddof=0))}


def _fit_categories(known: pd.Series, dates: Mapping[str, str]) -> dict[str, Any]:
    names = set(known.unique())
    categories = sorted(names, key=lambda name: (value_key(name), name))
    return {"categories": categories, "dates": {saved: date for saved, date in dates.items() if date in names}}


def _stand_in_for_blank(categories: list[str]) -> dict[str, str]:
    """pandas reads a category such as None as blank. In a column that had no blank in training, that is undone."""
    words = [name for name in categories if name in _BLANK_TO_PANDAS]
    return {"blank": words[0]} if len(words) == 1 else {}


def column_inputs(values: pd.Series, fitted: Mapping[str, Any]) -> NDArray[np.float32]:
    """Return one column's inputs: standardised if it holds numbers, and one-hot if it holds categories."""
    if "categories" in fitted:
        categories = pd.Index(fitted["categories"])
        return (categories.get_indexer(values)[:, None] == np.arange(len(categories))).astype(np.float32)
    return ((values - fitted["mean"]) / fitted["scale"]).fillna(0).to_numpy(np.float32)[:, None]
