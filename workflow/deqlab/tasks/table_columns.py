"""Which of a table's columns are the target, the domain and the features, and what each holds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic import BaseModel, Field

from deqlab.core.errors import InputError
from deqlab.tasks.names import listed, lookalikes, name_key, natural_key, value_key
from deqlab.tasks.table_dates import as_dates
from deqlab.tasks.table_file import read_table
from deqlab.tasks.table_numbers import Decimal, read_numbers, ungrouped

_TOTALS = {"total", "totals", "grand total", "sum"}
# A spelling that more of a name's rows have is no slip of the finger.
_MAX_SLIPS = 0.1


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
    spellings: Literal["keep", "merge"] | None = None
    decimal: Decimal | None = None
    encoding: str = "utf-8"


@dataclass(frozen=True)
class Columns:
    """The rows that have a target. A column is floats with NaN for missing values, or text with ""."""

    target: pd.Series
    domain: pd.Series | None
    features: dict[str, pd.Series]
    # The features that `features` names, and those that `categorical` does.
    chosen: set[str]
    categorical: set[str]
    # What each column holds that is neither numbers nor text.
    unreadable: dict[str, str]
    rows_without_target: list[int]
    respelt: list[str]
    # The decimal mark, if the numbers show it.
    decimal: Decimal | None
    # For each column of dates that were saved as numbers, the date that each number stands for.
    dates: dict[str, dict[str, str]]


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

    unreadable = frame.attrs.get("unreadable", {})
    for name in (target, domain or target, *listed_features, *categorical, *numeric):
        if name in unreadable:
            raise InputError(f"{source}, column {name!r} holds {unreadable[name]}. Give each cell one number or word.")
    cells = {name: blanked(frame[name], options.missing) for name in (target, *features)}
    labelled = ~_is_blank(cells[target])
    if not labelled.any():
        raise InputError(f"{source} has no value in the column {target!r}.")
    cells = {name: values[labelled] for name, values in cells.items()}
    _refuse_totals(source, frame[labelled])
    # Where commas are decimal, spreadsheets separate cells with semicolons.
    mark = options.decimal or ("," if frame.attrs.get("delimiter") == ";" else ".")
    unknown = {name: values for name, values in cells.items() if name not in categorical}
    numbers, shown_mark = read_numbers(unknown, options.decimal, frame.attrs.get("delimiter"), source)
    # A marker such as -999 may be written as -999.0.
    numbers = {name: blanked(values, options.missing) for name, values in numbers.items()}
    for name in (name for name in numeric if name not in numbers and name in cells):
        raise InputError(f"{source}: `numeric` names {name!r}, which holds no numbers or is also `categorical`.")
    saved_dates = {}
    for name in (name for name in features if name in numbers and name not in (*numeric, *listed_features)):
        if (dates := as_dates(numbers[name], name, source)) is not None:
            saved_dates[name] = dict(zip(as_text(cells[name], mark), dates, strict=True))
            cells[name] = dates
            del numbers[name]
    columns = pd.DataFrame({name: numbers[name] if name in numbers else as_text(cells[name], mark) for name in cells})
    respelt: list[str] = []
    if target not in numbers:
        columns[target] = _one_spelling(columns[target], options, respelt)
    for name in features:
        if options.spellings == "merge" and name not in numbers:
            columns[name] = _one_spelling(columns[name], options, respelt)
    # A dash among numbers shows as missing only now.
    columns = columns[~_is_blank(columns[target])]
    domains = None
    if domain:
        domains = _one_spelling(_domain_names(frame[domain].loc[columns.index], mark), options, respelt)
    if domains is not None and len(blank := domains[_is_blank(domains)]):
        raise InputError(f"{source}, row {blank.index[0]}: the domain {domain!r} is blank. Fill it in on every row.")
    return Columns(
        columns[target],
        domains,
        {name: columns[name] for name in features if name not in unreadable},
        set(listed_features),
        set(categorical),
        {name: unreadable[name] for name in features if name in unreadable},
        frame.index.difference(columns.index).tolist(),
        respelt,
        shown_mark,
        saved_dates,
    )


def _refuse_totals(source: str, frame: pd.DataFrame) -> None:
    for name, cell in frame.iloc[-1].items():
        if str(cell).casefold().rstrip(":") in _TOTALS and (frame[name] == cell).sum() == 1:
            raise InputError(f"{source}, row {frame.index[-1]}: {cell!r} marks a row of totals. Delete it.")


def _one_spelling(cells: pd.Series, options: TableOptions, respelt: list[str]) -> pd.Series:
    """Give each name its commonest spelling, and note the others in `respelt`.

    Unless `spellings` decides, that is done only for rare slips: AA, Aa and aa are three classes.
    """
    counts = dict(sorted(cells[cells != ""].value_counts().items(), key=lambda counted: (-counted[1], counted[0])))
    commonest: dict[str, str] = {}
    usual = {name: commonest.setdefault(value_key(name), name) for name in counts}
    if options.spellings == "keep" or (options.spellings is None and len(commonest) == 1):
        return cells
    for name in (name for name in counts if name != usual[name]):
        if options.spellings is None and counts[name] > _MAX_SLIPS * counts[usual[name]]:
            raise InputError(
                f"{options.source}, column {cells.name!r} holds {listed(lookalikes(counts))}. "
                "Set `spellings` to keep if they are different things, and to merge if not."
            )
        respelt.append(f"{name!r} as {usual[name]!r}")
    return cells.map(usual | {"": ""}).astype("string")


def _domain_names(cells: pd.Series, decimal: Decimal) -> pd.Series:
    """A column of years is often saved as 2019.0. Among versions such as 2.0 and 2.1, the zero belongs."""
    names = ungrouped(cells.astype("string").fillna(""), decimal)
    return names.str.replace(r"\.0+$", "", regex=True) if names.str.fullmatch(r"-?[0-9]+(\.0+)?").all() else names


def blanked(cells: pd.Series, missing: list[str]) -> pd.Series:
    if cells.dtype.kind in "iuf":
        return cells.mask(cells.isin(pd.to_numeric(pd.Series(missing, dtype=object), errors="coerce").dropna()))
    return cells.mask(cells.str.lower().isin([marker.lower() for marker in missing]), "")


def _is_blank(cells: pd.Series) -> pd.Series:
    return cells.isna() if cells.dtype.kind in "iuf" else (cells == "").astype(bool)


def as_text(cells: pd.Series, decimal: Decimal) -> pd.Series:
    if cells.dtype.kind not in "iuf":
        return ungrouped(cells, decimal)
    return cells.astype("string").fillna("").str.removesuffix(".0")
