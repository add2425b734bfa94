"""What all settings share."""

import re
import reprlib
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

NAME_PATTERN = r"\w[\w.-]{0,63}"


def _refuse_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"must be a number, not {str(value).lower()}")
    return value


Number = Annotated[float, BeforeValidator(_refuse_boolean)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_refuse_boolean)]
NonNegative = Annotated[float, Field(ge=0), BeforeValidator(_refuse_boolean)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_refuse_boolean)]
Probability = Annotated[float, Field(gt=0, lt=1), BeforeValidator(_refuse_boolean)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_refuse_boolean)]
Natural = Annotated[int, Field(ge=0, lt=2**53), BeforeValidator(_refuse_boolean)]


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, validate_default=True
    )


def _check_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise ValueError(f"{name!r} cannot name a folder: use up to 64 letters, digits, '_', '-' and '.'")
    return name


def _check_folder(path: str) -> str:
    if not path or set(path) & set("{}\n\0"):
        raise ValueError("must be a path without braces or line breaks")
    return path


def _check_component(component: dict[str, Any]) -> dict[str, Any]:
    path = str(component.get("class"))
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", path) or ".py:" in path:
        raise ValueError("needs a `class` of the form package.module:Name, such as my_cell:MyCell for my_cell.py")
    return component


def _check_distinct(values: list[Any]) -> list[Any]:
    if len(set(values)) < len(values):
        raise ValueError(f"lists {max(values, key=values.count)} more than once")
    return values


def _drop_nulls(entries: Any) -> Any:
    if not isinstance(entries, dict):
        return entries
    return {key: value for key, value in entries.items() if value is not None}


T = TypeVar("T")
Name = Annotated[str, AfterValidator(_check_name)]
Folder = Annotated[str, AfterValidator(_check_folder)]
# A class's import path beside its options. The preflight checks the options.
Component = Annotated[dict[str, Any], AfterValidator(_check_component)]
Distinct = Annotated[list[T], AfterValidator(_check_distinct)]
Several = Annotated[list[T], Field(min_length=1), AfterValidator(_check_distinct)]
# An overlay removes an entry by setting it to null.
Entries = Annotated[dict[Name, T], BeforeValidator(_drop_nulls)]


def describe_error(error: ValidationError, prefix: str = "") -> str:
    """Return the first problem as one line that starts with the key's path."""
    # A misspelt key also leaves a required one missing, and the former is the cause.
    first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    path = ".".join(str(part) for part in (prefix, *first["loc"]) if part not in ("", "[key]"))
    if first["type"] == "extra_forbidden":
        cause = "unknown key"
    elif first["type"] == "missing":
        cause = "this key is required"
    elif first["type"] == "value_error":
        cause = str(first["ctx"]["error"])
    elif first["type"] == "model_type":
        cause = f"should be a mapping, not {reprlib.repr(first['input'])}"
    else:
        cause = f"{first['msg'].removeprefix('Input ')} (got {reprlib.repr(first['input'])})"
    return f"{path}: {cause}" if path else cause
