"""The examples' scores that the claims rest on, and what they add to an interval."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from deqlab.analysis.claims import is_share
from deqlab.analysis.intervals import Variance
from deqlab.analysis.sampling_variance import Term, example_variances
from deqlab.experiments.claims import Gathered
from deqlab.experiments.shift.tables import BY_EXAMPLE

_KEY = ("experiment", "variant", "seed", "probe", "level", "metric", "shift", "budget")


class ExampleScores:
    """The jobs' files are too large to join whole. `tables` keep the claims' rows, and those with predictions.

    `terms` are the rows of `metrics`, `shifts` or `budgets` behind each claim, with their `weight` in its effect.
    """

    def __init__(self, gathered: Gathered, terms: Iterable[pd.DataFrame]) -> None:
        wanted = {key for rows in terms for key in _keys(rows)}
        self.tables = {
            table.name: pa.concat_tables(
                [_kept(part, wanted) for part in gathered.parts(table.name)], promote_options="default"
            )
            for table in BY_EXAMPLE.values()
        }
        self._found = {
            key: tuple(table[column][index] for column in ("values", "test_set", "groups"))
            for table in self.tables.values()
            for index, key in enumerate(_keys(table))
            if key in wanted
        }

    def variances(self, rows: pd.DataFrame) -> list[Variance] | None:
        """Return what the luck of the examples adds to an effect's variance, or None if some scores were not kept."""
        keys = list(_keys(rows))
        if rows.seed.nunique() < 2 or not all(key in self._found for key in keys):
            return None
        values, test_sets, groups = zip(*(self._found[key] for key in keys), strict=True)
        # Other processors may round the targets differently, and reused rows may lack groups. So one model speaks
        # for each level.
        test_set_at = {level: test_set.as_py() for level, test_set in zip(rows.level, test_sets, strict=True)}
        groups_at = {
            level: each.values.to_numpy() for level, each in zip(rows.level, groups, strict=True) if each.is_valid
        }
        terms = [
            Term(
                row.seed,
                (row.variant, row.probe),
                row.weight,
                scores.values.to_numpy(),
                test_set_at[row.level],
                pd.notna(row.domain),
                groups_at.get(row.level),
            )
            for row, scores in zip(rows.itertuples(), values, strict=True)
        ]
        return example_variances(terms, is_share(rows.metric.iloc[0]))


def _keys(rows: pd.DataFrame | pa.Table) -> Iterator[Hashable]:
    if isinstance(rows, pa.Table):
        columns: Any = rows.select([name for name in _KEY if name in rows.column_names]).to_pydict()
    else:
        columns = rows
    return zip(*(columns[name] if name in columns else [None] * len(rows) for name in _KEY), strict=True)


def _kept(part: pa.Table, wanted: set[Hashable]) -> pa.Table:
    in_claim = pa.array([key in wanted for key in _keys(part)], pa.bool_())
    part = part.set_column(part.column_names.index("in_claim"), "in_claim", in_claim)
    # A whole sequence for each example of each model would outgrow the memory.
    is_single = pc.equal(pc.list_value_length(part["predictions"]), pc.list_value_length(part["values"]))
    for name in ("predictions", "targets"):
        part = part.set_column(part.column_names.index(name), name, pc.if_else(is_single, part[name], None))
    return part.filter(pc.or_(in_claim, pc.is_valid(is_single)))
