"""A user's code: loading a class by its import path, as built-in ones are loaded, and telling it from libraries."""

import csv
import functools
import importlib
import inspect
import sysconfig
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, create_model

from deqlab.core.errors import InputError

T = TypeVar("T")
_INSTALL_FOLDERS = {"site-packages", "dist-packages"}
# Clusters build these from source, and put them on PYTHONPATH without any record of an installation.
_BUILT_FROM_SOURCE = {"torch", "torchgen", "functorch", "torchvision", "triton", "numpy", "scipy", "numba", "llvmlite"}


def import_class(path: str, base: type[T]) -> type[T]:
    """Import `package.module:Name`, which must derive from `base`."""
    kind = _import(path, path)
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise InputError(f"{path} must be a subclass of {base.__module__}.{base.__name__}")
    return kind


def import_function(path: str, key: str, arguments: str) -> Callable[..., Any]:
    """Import `package.module:function`. An error names the config's `key`, and the `arguments` that it must take."""
    function: Callable[..., Any] = _import(path, f"the {key} {path}")
    if not callable(function):
        raise InputError(f"the {key} {path} must be a function of {arguments}")
    return function


def _import(path: str, described: str) -> Any:
    module, _, name = path.partition(":")
    try:
        return getattr(importlib.import_module(module), name)
    except Exception as error:
        raise InputError(
            f"cannot import {described} ({type(error).__name__}: {error}). "
            "Modules are looked up in the working folder and on PYTHONPATH."
        ) from error


def options_of(component: Mapping[str, Any]) -> dict[str, Any]:
    """Return what a config mapping holds beside its `class`."""
    return {key: value for key, value in component.items() if key != "class"}


def validated_options(kind: type, options: Mapping[str, Any], skipped: int = 0) -> BaseModel:
    """Validate `options` against the constructor's annotations, but for its first `skipped`, and fill in defaults."""
    parameters = list(inspect.signature(kind, eval_str=True).parameters.values())[skipped:]
    fields: dict[str, Any] = {
        parameter.name: (
            Any if parameter.annotation is parameter.empty else parameter.annotation,
            ... if parameter.default is parameter.empty else parameter.default,
        )
        for parameter in parameters
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    config = ConfigDict(extra="allow" if takes_any else "forbid", allow_inf_nan=False)
    model = create_model(kind.__name__, __config__=config, **fields)
    validated: BaseModel = model(**options)
    return validated


@functools.cache
def is_library(file: Path) -> bool:
    """Tell an installed library, which no digest covers, from a user's code."""
    file = file.resolve()
    if _INSTALL_FOLDERS & set(file.parts) or file.is_relative_to(Path(sysconfig.get_path("stdlib")).resolve()):
        return True
    for place in (file, *file.parents):
        if place.name in _installed_in(place.parent) or (
            place.name in _BUILT_FROM_SOURCE and (place / "__init__.py").is_file()
        ):
            return True
    return False


@functools.cache
def _installed_in(folder: Path) -> set[str]:
    """Return the files and packages that `pip install --target` or the like put into `folder`."""
    names = set()
    for record in folder.glob("*.dist-info/RECORD"):
        with record.open(encoding="utf-8", newline="") as lines:
            names |= {row[0].partition("/")[0] for row in csv.reader(lines) if row}
    return names
