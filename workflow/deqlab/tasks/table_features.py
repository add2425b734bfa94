"""A table's columns as a model's inputs. All that is fitted comes from the training rows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deqlab.core.errors import InputError
from deqlab.tasks.limits import check_volume
from deqlab.tasks.names import value_key

_MAX_CATEGORIES = 1_000


@dataclass(frozen=True)
class Encoded:
    inputs: NDArray[np.float32]
    used: list[str]
    # Each column's reason.
    left_out: dict[str, str]


def encode(
    columns: Mapping[str, pd.Series], training: NDArray[np.intp], chosen: Collection[str], source: str
) -> Encoded:
    """Standardise float columns and one-hot encode text columns.

    A missing number becomes the training mean, and a blank or unseen category all zeros. Text that
    is different in most rows identifies them, and is left out unless the column was `chosen`.
    """
    blocks: dict[str, NDArray[np.float32]] = {}
    left_out: dict[str, str] = {}
    width = 0
    for name, cells in columns.items():
        numeric = cells.dtype.kind == "f"
        values = cells if numeric else cells.map({cell: value_key(cell) for cell in cells.unique() if cell})
        known = values.iloc[training].dropna()
        distinct = known.nunique()
        if distinct == 0 or (distinct == 1 and (numeric or len(known) == len(training))):
            # Its weights would stay untrained, and add noise wherever it does vary.
            left_out[name] = "constant in training"
        elif not numeric and 2 * distinct > len(known) and name not in chosen:
            left_out[name] = "text that differs in most rows"
        elif not numeric and distinct > _MAX_CATEGORIES:
            raise InputError(
                f"{source}, column {name!r}: {distinct:,} categories exceed the limit of {_MAX_CATEGORIES:,}. "
                "Group them, or list the column under `ignore`."
            )
        else:
            width += 1 if numeric else distinct
            check_volume("the number of rows, `features` or categories", len(cells), width)
            blocks[name] = _standardised(values, known) if numeric else _one_hot(values, known)
    if not blocks:
        reasons = "".join(f" {name!r} is {reason}." for name, reason in left_out.items())
        raise InputError(f"{source} has no column to learn from.{reasons}")
    return Encoded(np.hstack(list(blocks.values())), list(blocks), left_out)


def _standardised(values: pd.Series, known: pd.Series) -> NDArray[np.float32]:
    return ((values - known.mean()) / known.std(ddof=0)).fillna(0).to_numpy(np.float32)[:, None]


def _one_hot(values: pd.Series, known: pd.Series) -> NDArray[np.float32]:
    categories = pd.Index(sorted(known.unique()))
    return (categories.get_indexer(values)[:, None] == np.arange(len(categories))).astype(np.float32)
