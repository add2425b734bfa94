"""Which of a table's columns are the target, the domain and the features, and what each holds."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from pydantic import BaseModel, Field

from deqlab.core.errors import InputError
from deqlab.tasks.names import listed, name_key, natural_key, value_key
from deqlab.tasks.table_dates import as_dates
from deqlab.tasks.table_file import read_table
from deqlab.tasks.table_numbers import Decimal, read_numbers, ungrouped

_TOTALS = {"total", "totals", "grand total", "sum"}


class TableOptions(BaseModel):
    """How to read a table. Columns are named whatever their letter case."""

    source: str
    target: str
    domain: str | None = None
    features: list[str] | None = Field(None, min_length=1)
    ignore: list[str] = []
    categorical: list[str] = []
    numeric: list[str] = []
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
    respelt: list[str]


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
    categorical, numeric = find("categorical", options.categorical), find("numeric", options.numeric)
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
    _refuse_totals(source, frame[labelled])
    # Where commas are decimal, spreadsheets separate cells with semicolons.
    mark = options.decimal or ("," if frame.attrs.get("delimiter") == ";" else ".")
    unknown = {name: values for name, values in cells.items() if name not in categorical}
    numbers = read_numbers(unknown, options.decimal, frame.attrs.get("delimiter"), source)
    for name in (name for name in numeric if name not in numbers and name in cells):
        raise InputError(f"{source}: `numeric` names {name!r}, which holds no numbers or is also `categorical`.")
    for name in (name for name in features if name in numbers and name not in (*numeric, *listed_features)):
        if (dates := as_dates(numbers[name], name, source)) is not None:
            cells[name] = dates
            del numbers[name]
    columns = pd.DataFrame({name: numbers[name] if name in numbers else _text(cells[name], mark) for name in cells})
    respelt: list[str] = []
    if target not in numbers:
        columns[target] = _one_spelling(columns[target], respelt)
    # A dash among numbers shows as missing only now.
    columns = columns[~_is_blank(columns[target])]
    domains = _one_spelling(_domain_names(frame[domain].loc[columns.index], mark), respelt) if domain else None
    if domains is not None and len(blank := domains[_is_blank(domains)]):
        raise InputError(f"{source}, row {blank.index[0]}: the domain {domain!r} is blank. Fill it in on every row.")
    return Columns(
        columns[target],
        domains,
        {name: columns[name] for name in features},
        {*listed_features, *categorical},
        frame.index.difference(columns.index).tolist(),
        respelt,
    )


def _refuse_totals(source: str, frame: pd.DataFrame) -> None:
    for name, cell in frame.iloc[-1].items():
        if str(cell).casefold().rstrip(":") in _TOTALS and (frame[name] == cell).sum() == 1:
            raise InputError(f"{source}, row {frame.index[-1]}: {cell!r} marks a row of totals. Delete it.")


def _one_spelling(cells: pd.Series, respelt: list[str]) -> pd.Series:
    """Give each class or domain its commonest spelling, and note the others in `respelt`."""
    commonest: dict[str, str] = {}
    counts = sorted(cells.value_counts().items(), key=lambda counted: (-counted[1], counted[0]))
    spelling = {name: commonest.setdefault(value_key(name), name) for name, _ in counts}
    respelt += [f"{name!r} as {usual!r}" for name, usual in spelling.items() if name != usual]
    return cells.map(spelling).astype("string")


def _domain_names(cells: pd.Series, decimal: Decimal) -> pd.Series:
    """A column of years is often saved as 2019.0. Among versions such as 2.0 and 2.1, the zero belongs."""
    names = ungrouped(cells.astype("string").fillna(""), decimal)
    return names.str.replace(r"\.0+$", "", regex=True) if names.str.fullmatch(r"-?[0-9]+(\.0+)?").all() else names


def _blanked(cells: pd.Series, missing: list[str]) -> pd.Series:
    if cells.dtype.kind in "iuf":
        return cells.mask(cells.isin(pd.to_numeric(pd.Series(missing, dtype=object), errors="coerce").dropna()))
    return cells.mask(cells.str.lower().isin([marker.lower() for marker in missing]), "")


def _is_blank(cells: pd.Series) -> pd.Series:
    return cells.isna() if cells.dtype.kind in "iuf" else (cells == "").astype(bool)


def _text(cells: pd.Series, decimal: Decimal) -> pd.Series:
    if cells.dtype.kind not in "iuf":
        return ungrouped(cells, decimal)
    return cells.astype("string").fillna("").str.removesuffix(".0")
