"""A user's own table."""

from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deqlab.tasks.domains import DomainTask, Indices, Inputs, Rows
from deqlab.tasks.names import listed
from deqlab.tasks.table_columns import TableOptions, read_columns
from deqlab.tasks.table_features import encode


class Table(DomainTask, TableOptions):
    """`source` is a CSV or Parquet file, and `target` and `domain` name two of its columns.

    The inputs are the `features`, by default all other columns that are not under `ignore`.
    `categorical` columns count as text even if they hold numbers, and `numeric` ones as numbers even if they look
    like dates. `spellings` says whether `Oslo` and `oslo` are two things or one.
    """

    kind: Literal["classification", "regression"] | None = None

    def read(self) -> Rows:
        columns = read_columns(self)

        def encode_features(training: Indices) -> Inputs:
            encoded = encode(columns, training, self.source)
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

        domains = None if columns.domain is None else _array(columns.domain)
        return Rows(_array(columns.target), domains, encode_features)


def _array(cells: pd.Series) -> NDArray[np.generic]:
    return cells.to_numpy() if cells.dtype.kind in "iuf" else np.array(cells.tolist())
