"""Which of a table's columns are the target, the domain and the features, and what each holds."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from pydantic import BaseModel, Field

from deqlab.core.errors import InputError
from deqlab.tasks.names import listed, name_key, natural_key
from deqlab.tasks.table_file import read_table
from deqlab.tasks.table_numbers import Decimal, read_numbers


class TableOptions(BaseModel):
    """How to read a table. Columns are named whatever their letter case."""

    source: str
    target: str
    domain: str | None = None
    features: list[str] | None = Field(None, min_length=1)
    ignore: list[str] = []
    categorical: list[str] = []
    missing: list[str] = ["NA", "N/A", "#N/A", "NaN", "null", "?"]
    decimal: Decimal | None = None
    encoding: str = "utf-8"


@dataclass(frozen=True)
class Columns:
    """The rows that have a target. A column is floats with NaN for missing values, or text with ""."""

    target: pd.Series
    domain: pd.Series | None
    features: dict[str, pd.Series]
    # The features that the options name.
    chosen: set[str]
    rows_without_target: list[int]


def read_columns(options: TableOptions) -> Columns:
    source = options.source
    frame = read_table(Path(source).expanduser(), options.target, options.encoding)
    names = {name_key(name): name for name in frame.columns}

    def find(key: str, wanted: list[str]) -> list[str]:
        for name in wanted:
            if name_key(name) not in names:
                raise InputError(f"{source} has no column {name!r}, which `{key}` names. It has: {listed(list(frame))}")
        return [names[name_key(name)] for name in wanted]

    (target,) = find("target", [options.target])
    domain = find("domain", [options.domain])[0] if options.domain else None
    if domain == target:
        raise InputError("`target` and `domain` must differ")
    listed_features, ignored = find("features", options.features or []), find("ignore", options.ignore)
    categorical = find("categorical", options.categorical)
    for name in listed_features:
        if name in (target, domain, *ignored):
            raise InputError(f"`features` names {name!r}, which is also the `target`, the `domain` or under `ignore`.")
    # By name, so that moving a column changes no result.
    features = listed_features or sorted(
        frame.columns.difference([target, domain or target, *ignored]), key=natural_key
    )

    cells = {name: _blanked(frame[name], options.missing) for name in (target, *features)}
    labelled = ~_is_blank(cells[target])
    if not labelled.any():
        raise InputError(f"{source} has no value in the column {target!r}.")
    cells = {name: values[labelled] for name, values in cells.items()}
    unknown = {name: values for name, values in cells.items() if name not in categorical}
    numbers = read_numbers(unknown, options.decimal, frame.attrs.get("delimiter"), source)
    columns = pd.DataFrame({name: numbers[name] if name in numbers else _text(cells[name]) for name in cells})
    # A dash among numbers shows as missing only now.
    columns = columns[~_is_blank(columns[target])]
    domains = _domain_names(frame[domain].loc[columns.index]) if domain else None
    if domains is not None and len(blank := domains[_is_blank(domains)]):
        raise InputError(f"{source}, row {blank.index[0]}: the domain {domain!r} is blank. Fill it in on every row.")
    return Columns(
        columns[target],
        domains,
        {name: columns[name] for name in features},
        {*listed_features, *categorical},
        frame.index.difference(columns.index).tolist(),
    )


def _domain_names(cells: pd.Series) -> pd.Series:
    """A column of years is often saved as 2019.0. Among versions such as 2.0 and 2.1, the zero belongs."""
    names = cells.astype("string").fillna("")
    return names.str.replace(r"\.0+$", "", regex=True) if names.str.fullmatch(r"-?[0-9]+(\.0+)?").all() else names


def _blanked(cells: pd.Series, missing: list[str]) -> pd.Series:
    if cells.dtype.kind in "iuf":
        return cells.mask(cells.isin(pd.to_numeric(pd.Series(missing, dtype=object), errors="coerce").dropna()))
    return cells.mask(cells.str.lower().isin([marker.lower() for marker in missing]), "")


def _is_blank(cells: pd.Series) -> pd.Series:
    return cells.isna() if cells.dtype.kind in "iuf" else (cells == "").astype(bool)


def _text(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind not in "iuf":
        return cells
    return cells.astype("string").fillna("").str.removesuffix(".0")
