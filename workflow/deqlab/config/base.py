"""What all settings share: value types, error messages that name the key, and the merging of overlays."""

import re
import reprlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WrapValidator
from pydantic_core import ErrorDetails

NAME_PATTERN = r"\w[\w.-]{0,63}"
IMPORT_PATH = r"(?!.*\.py:)\w+(\.\w+)*:\w+"
# The keys of `train` that say how long it lasts. Each replaces the others.
LENGTHS = ("epochs", "steps", "flops")

# For `merge`, a section's kind is its key, except under these keys.
_KINDS = {
    **dict.fromkeys(["task", "cell", "model", "recipe", "optimizer_options"], "options"),
    "prior_train": "train",
    "backward": "solver",
}
# These keys hold entries that the user names, each a section of this kind.
_ENTRIES = {
    **dict.fromkeys(["datasets", "architectures"], "options"),
    **dict.fromkeys(["shifts", "hypotheses", "certificates", "metrics", "radii", "groups"], "entry"),
    "variants": "variant",
    "experiments": "experiment",
}
# The key that says what a section of each kind is. Its other keys belong to that choice.
_CHOICES = {"options": "class", "variant": "policy", "gradient": "method"}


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
    if not re.fullmatch(IMPORT_PATH, str(component.get("class"))):
        raise ValueError("needs a `class` of the form package.module:Name, such as my_cell:MyCell for my_cell.py")
    return component


def _check_function(path: str) -> str:
    if not re.fullmatch(IMPORT_PATH, path):
        raise ValueError(f"must name a function as module:name, such as mine:margin for mine.py, not {path!r}")
    return path


def _check_distinct(values: list[Any]) -> list[Any]:
    if len(set(values)) < len(values):
        raise ValueError(f"lists {Counter(values).most_common(1)[0][0]} more than once")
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
FunctionPath = Annotated[str, AfterValidator(_check_function)]
Distinct = Annotated[list[T], AfterValidator(_check_distinct)]
Several = Annotated[list[T], Field(min_length=1), AfterValidator(_check_distinct)]
# An overlay removes an entry by setting it to null.
Entries = Annotated[dict[Name, T], BeforeValidator(_drop_nulls)]


def one_error(expected: str) -> WrapValidator:
    """Report a value that fits no member of a union once, as not being `expected`."""

    def validate(value: Any, handler: Callable[[Any], Any]) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(f"must be {expected}, not {value!r}") from None

    return WrapValidator(validate)


@contextmanager
def errors_under(key: str, advice: str = "") -> Iterator[None]:
    """In a validator, report the first error of the settings that the block builds as one of `key`."""
    try:
        yield
    except ValidationError as error:
        raise ValueError(describe_error(error, key) + advice) from None


def describe_errors(error: ValidationError, prefix: str = "") -> list[str]:
    """Return each problem as one line that starts with the key's path."""
    problems = error.errors()
    # A misspelt key also leaves a required one missing, and the former is the cause.
    misspelt = {problem["loc"][:-1] for problem in problems if problem["type"] == "extra_forbidden"}
    causes = (problem for problem in problems if problem["type"] != "missing" or problem["loc"][:-1] not in misspelt)
    return list(dict.fromkeys(_describe(problem, prefix) for problem in causes))


def describe_error(error: ValidationError, prefix: str = "") -> str:
    """Return the first problem."""
    return describe_errors(error, prefix)[0]


def _describe(problem: ErrorDetails, prefix: str) -> str:
    path = ".".join(str(part) for part in (prefix, *problem["loc"]) if part not in ("", "[key]"))
    if problem["type"] == "extra_forbidden":
        cause = "unknown key"
    elif problem["type"] == "missing":
        cause = "this key is required"
    elif problem["type"] == "value_error":
        cause = str(problem["ctx"]["error"])
    elif problem["type"] == "model_type":
        cause = f"should be a mapping, not {reprlib.repr(problem['input'])}"
    else:
        cause = f"{problem['msg'].removeprefix('Input ')} (got {reprlib.repr(problem['input'])})"
    return f"{path}: {cause}" if path else cause


def merge(base: Mapping[str, Any], overlay: Mapping[str, Any], kind: str = "options") -> dict[str, Any]:
    """Merge mappings key by key; anything else replaces. A new choice drops the keys that belonged to the old one.

    Args:
        base: the settings so far.
        overlay: the settings to lay over them.
        kind: the key under which such a section stands, such as `train`. By default, they are a class's options.
    """
    dropped = _dropped_keys(base, overlay, kind)
    merged = {key: value for key, value in base.items() if key not in dropped}
    for key, value in overlay.items():
        both_mappings = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value, _kind_below(kind, key)) if both_mappings else value
    return merged


def _kind_below(kind: str, key: str) -> str:
    """A class's options are never sections of the config, even if one is named `train` or `solver`."""
    return kind if kind == "options" else _ENTRIES.get(kind) or _KINDS.get(key, key)


def _dropped_keys(base: Mapping[str, Any], overlay: Mapping[str, Any], kind: str) -> Collection[str]:
    def changes(key: str, default: Any = None) -> bool:
        return key in overlay and overlay[key] != base.get(key, default)

    def adds(key: str) -> bool:
        return bool(overlay.get(key)) and not base.get(key)

    if kind in _CHOICES and changes(_CHOICES[kind]):
        return base.keys()
    if (kind == "variant" and adds("model")) or (kind == "experiment" and adds("like")):
        return base.keys()
    if kind == "solver" and "method" in base and changes("method"):
        return ("memory", "ridge", "ridge_mode", "mixing")
    if kind == "train":
        lengths = LENGTHS if any(map(adds, LENGTHS)) else ()
        return [*lengths, *(["optimizer_options"] if changes("optimizer", "adam") else [])]
    return ()
