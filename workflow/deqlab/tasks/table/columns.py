"""Which of a table's columns are the target, the domain and the features, and what each holds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic import BaseModel, Field

from deqlab.core.errors import InputError
from deqlab.tasks.names import listed, lookalikes, name_key, natural_key, value_key
from deqlab.tasks.rows.dependence import as_dates
from deqlab.tasks.table.file import ROW_NAMES, read_table
from deqlab.tasks.table.numbers import Decimal, first_ambiguous_negative, read_numbers, ungrouped

_TOTALS = {"total", "totals", "grand total", "sum"}
# A spelling that more of a name's rows have is no typing error.
_MAX_SLIPS = 0.1
_USUAL_MISSING = ["NA", "N/A", "#N/A", "NaN", "null", "?"]
# Sodium and two names: no program writes a missing value so.
_WORDS = ["Na", "Nan", "Null"]
# A column with more different numbers than this may be a quantity.
_MOST_CLASSES = 20
_LEADING_ZERO = "0[0-9]+"
# What reading it as a number would rename, or merge with another class: 007, 1e3, 1.10, or more digits than fit.
_CODE = rf"{_LEADING_ZERO}|[0-9]+[eE][0-9]+|[0-9]+\.[0-9]*[1-9]0+|[0-9]{{16,}}"


class TableOptions(BaseModel):
    """The options of `Table` that say how to read its file."""

    source: str
    target: str
    domain: str | None = None
    features: list[str] | None = Field(None, min_length=1)
    ignore: list[str] = []
    categorical: list[str] = []
    numeric: list[str] = []
    missing: list[str] = _USUAL_MISSING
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
    # The cells of the column that `split` names, and of those that no option uses.
    split_by: pd.Series | None
    unused: dict[str, pd.Series]
    # Why a column is no feature.
    left_out: dict[str, str]
    # The error for each feature whose values read two ways. It is raised only if the feature becomes an input.
    ambiguities: dict[str, str]
    rows_without_target: list[int]
    respelt: list[str]
    # The decimal mark, if the numbers show it.
    decimal: Decimal | None
    # For each column of dates that were saved as numbers, the date that each number stands for.
    dates: dict[str, dict[str, str]]


def read_columns(options: TableOptions, kind: str | None, group: str | None, time: str | None) -> Columns:
    """Read the file, and give each column its role. `kind` is the target's, if it is known."""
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
    split_by = find("split", [group or time or ""])[0] if group or time else None
    if split_by and split_by in (target, domain):
        raise InputError(f"`split` names {split_by!r}, which is also the `target` or the `domain`.")
    listed_features, ignored = find("features", options.features or []), find("ignore", options.ignore)
    categorical, numeric = find("categorical", options.categorical), find("numeric", options.numeric)
    for name in listed_features:
        if name in (target, domain, *ignored):
            raise InputError(f"`features` names {name!r}, which is also the `target`, the `domain` or under `ignore`.")
        if group and name == split_by:
            raise InputError(f"`features` names {name!r}, the `split`'s group. No test row has a group from training.")
    # By name, so that moving a column changes no result.
    features = listed_features or sorted(
        frame.columns.difference([target, domain or target, split_by or target, ROW_NAMES, *ignored]), key=natural_key
    )

    # Keep the rows that have a target.
    unreadable = frame.attrs.get("unreadable", {})
    for name in (target, domain or target, split_by or target, *listed_features, *categorical, *numeric):
        if name in unreadable:
            raise InputError(f"{source}, column {name!r} holds {unreadable[name]}. Give each cell one number or word.")
    cells = {name: mask_missing(frame[name], options.missing) for name in (target, *features)}
    labelled = ~_is_blank(cells[target])
    if not labelled.any():
        raise InputError(f"{source} has no value in the column {target!r}.")
    cells = {name: values[labelled] for name, values in cells.items()}
    _refuse_totals(source, frame[labelled])

    # Decide which columns hold numbers.
    categorical += [name for name in features if name not in numeric and _are_padded_codes(cells[name])]
    if kind != "regression" and target not in numeric and _are_class_codes(cells[target], kind):
        categorical.append(target)
    # Where commas are decimal, spreadsheets separate cells with semicolons.
    mark = options.decimal or ("," if frame.attrs.get("delimiter") == ";" else ".")
    unknown = {name: values for name, values in cells.items() if name not in categorical}
    numbers, shown_mark = read_numbers(unknown, options.decimal, frame.attrs.get("delimiter"), source)
    ambiguities = {}
    for name in cells:
        is_quantity = name in numeric or (name == target and kind == "regression")
        if name in numbers:
            ambiguity = None if is_quantity else _ambiguous_numbers(cells[name], name == target)
        else:
            ambiguity = _ambiguous_words(frame[name], name == target) if options.missing == _USUAL_MISSING else None
        if ambiguity:
            ambiguities[name] = f"{source}, column {name!r} holds {ambiguity}"
    if target in ambiguities:
        raise InputError(ambiguities[target])
    # A marker such as -999 may be written as -999.0.
    numbers = {name: mask_missing(values, options.missing) for name, values in numbers.items()}
    for name in (name for name in numeric if name not in numbers and name in cells):
        raise InputError(f"{source}: `numeric` names {name!r}, which holds no numbers or is also `categorical`.")
    saved_dates = {}
    for name in (name for name in features if name in numbers and name not in (*numeric, *listed_features)):
        dates = as_dates(numbers[name], name, source)
        if dates is not None:
            saved_dates[name] = dict(zip(as_text(cells[name], mark), dates, strict=True))
            cells[name] = dates
            del numbers[name]

    # Give classes, categories and domains their spellings.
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
        domains = _one_spelling(as_names(frame[domain].loc[columns.index], mark), options, respelt)
        _refuse_blanks(domains, "domain", source)
    if split_by:
        _refuse_blanks(frame[split_by].loc[columns.index], "split", source)
    unused = [name for name in frame if name not in (*cells, domain, split_by)]
    return Columns(
        target=columns[target],
        domain=domains,
        features={name: columns[name] for name in features if name not in unreadable},
        chosen=set(listed_features),
        categorical=set(categorical),
        split_by=frame[split_by].loc[columns.index] if split_by else None,
        unused={name: mask_missing(frame[name].loc[columns.index], options.missing) for name in unused},
        left_out={name: f"of type {unreadable[name]}" for name in features if name in unreadable},
        ambiguities=ambiguities,
        rows_without_target=frame.index.difference(columns.index).tolist(),
        respelt=respelt,
        decimal=shown_mark,
        dates=saved_dates,
    )


def _are_padded_codes(cells: pd.Series) -> bool:
    """Say whether a column holds a few whole numbers such as 007."""
    distinct = cells.drop_duplicates()
    if cells.dtype.kind in "iuf" or len(distinct) > _MOST_CLASSES:
        return False
    return bool(distinct.str.fullmatch("[0-9]*").all() and distinct.str.fullmatch(_LEADING_ZERO).any())


def _are_class_codes(cells: pd.Series, kind: str | None) -> bool:
    """Say whether a target's cells name classes in a way that numbers cannot keep."""
    if cells.dtype.kind not in "iuf" and (kind == "classification" or cells.nunique() <= 2):
        return bool(cells.str.fullmatch(_CODE).any())
    return _are_padded_codes(cells)


def _ambiguous_numbers(cells: pd.Series, is_target: bool) -> str | None:
    if cells.dtype.kind in "iuf":
        return None
    distinct = cells[cells != ""].drop_duplicates()
    choice = "List the column under `categorical` if so, and under `numeric` if not."
    grade = first_ambiguous_negative(distinct)
    if grade:
        return f"{grade!r}, which may be a grade, and not a negative number. {choice}"
    padded = distinct[distinct.str.fullmatch(_LEADING_ZERO)]
    if distinct.str.fullmatch("[0-9]+").all() and len(padded):
        return f"{padded.iloc[0]!r}, which may be a code, and not a quantity. {choice}"
    words = distinct[distinct.str.fullmatch("none|[-–—]+" if is_target else "none", case=False)]
    if len(words) and len(words) < len(distinct) <= _MOST_CLASSES:
        return (
            f"{words.iloc[0]!r} among a few numbers, where it may be a real value. "
            "List the column under `categorical` if so, and the word under `missing` if not."
        )
    return None


def _ambiguous_words(cells: pd.Series, is_target: bool) -> str | None:
    """NA may be North America. As a blank input it stays apart from the other categories, but not from true blanks."""
    if cells.dtype.kind in "iuf" or not (is_target or (cells == "").any()):
        return None
    words = cells[cells.str.isalpha() & (mask_missing(cells, _USUAL_MISSING) == "")]
    if words.empty:
        return None
    return (
        f"{words.iloc[0]!r} among words, where it may be one of them. "
        f"Set `missing: []` if so, and `missing: [{words.iloc[0]!r}]` if it stands for a blank cell."
    )


def _refuse_blanks(cells: pd.Series, key: str, source: str) -> None:
    blank = cells[_is_blank(cells)]
    if len(blank):
        raise InputError(f"{source}, row {blank.index[0]}: {cells.name!r}, which `{key}` names, is blank. Fill it in.")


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
        # In symbols such as CO and Co, the letter case is the meaning.
        is_symbol = max(len(name), len(usual[name])) <= 2
        if options.spellings is None and (is_symbol or counts[name] > _MAX_SLIPS * counts[usual[name]]):
            raise InputError(
                f"{options.source}, column {cells.name!r} holds {listed(lookalikes(counts))}. "
                "Set `spellings` to keep if they are different things, and to merge if not."
            )
        respelt.append(f"{name!r} as {usual[name]!r}")
    return cells.map(usual | {"": ""}).astype("string")


def as_names(cells: pd.Series, decimal: Decimal) -> pd.Series:
    """A column of years is often saved as 2019.0. Among versions such as 2.0 and 2.1, the zero belongs."""
    names = ungrouped(cells.astype("string").fillna(""), decimal)
    return names.str.replace(r"\.0+$", "", regex=True) if names.str.fullmatch(r"-?[0-9]+(\.0+)?").all() else names


def mask_missing(cells: pd.Series, missing: list[str]) -> pd.Series:
    """Replace the `missing` markers by NaN among numbers, and by "" in text."""
    if cells.dtype.kind in "iuf":
        return cells.mask(cells.isin(pd.to_numeric(pd.Series(missing, dtype=object), errors="coerce").dropna()))
    are_markers = cells.str.lower().isin([marker.lower() for marker in missing])
    are_words = cells.isin([word for word in _WORDS if word not in missing])
    if are_words.any() and cells[~are_markers].str.contains(r"^[^0-9]*[^\W\d]").any():
        are_markers &= ~are_words
    return cells.mask(are_markers, "")


def _is_blank(cells: pd.Series) -> pd.Series:
    return cells.isna() if cells.dtype.kind in "iuf" else (cells == "").astype(bool)


def as_text(cells: pd.Series, decimal: Decimal) -> pd.Series:
    if cells.dtype.kind not in "iuf":
        return ungrouped(cells, decimal)
    return cells.astype("string").fillna("").str.removesuffix(".0")
