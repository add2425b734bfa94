"""Classes named by import path. Built-in ones and a user's own load the same way."""

import importlib
import inspect
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, create_model

from deqlab.core.errors import InputError

T = TypeVar("T")


def import_class(path: str, base: type[T]) -> type[T]:
    """Import `package.module:Name`, which must derive from `base`."""
    module, _, name = path.partition(":")
    try:
        found = getattr(importlib.import_module(module), name)
    except Exception as error:
        raise InputError(
            f"cannot import {path} ({type(error).__name__}: {error}). "
            "Modules are looked up in the working folder and on PYTHONPATH."
        ) from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{path} must be a subclass of {base.__module__}.{base.__name__}")
    return found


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
