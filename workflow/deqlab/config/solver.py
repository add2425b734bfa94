"""Settings of a fixed-point solver."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from deqlab.config.base import Count, NonNegative, Positive, Settings

# Broyden starts afresh when its memory is full, so it needs more than Anderson.
_BROYDEN_MEMORY = 30
_OWN_KEYS = {"memory", "ridge", "ridge_mode", "mixing"}
_UNUSED = {
    "anderson": (),
    "broyden": ("ridge", "ridge_mode", "mixing"),
    "picard": ("memory", "ridge", "ridge_mode", "mixing"),
}


class SolverSettings(Settings):
    method: Literal["anderson", "broyden", "picard"] = "anderson"
    tol: NonNegative = 1e-3
    max_iter: Count = 30
    stop: Literal["residual", "step", "relative"] = "residual"
    # Left out at its default, so that jobs and models from before this key keep their settings.
    at_cap: Literal["best", "last"] = Field(default="best", exclude_if=lambda value: value == "best")
    memory: Count = 5
    ridge: NonNegative = 1e-4
    ridge_mode: Literal["scaled", "absolute"] = "scaled"
    mixing: Positive = 1.0

    @model_validator(mode="before")
    @classmethod
    def _default_memory(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and given.get("method") == "broyden":
            return {"memory": _BROYDEN_MEMORY, **given}
        return given

    @model_validator(mode="after")
    def _ignores_nothing(self) -> Self:
        for key in _UNUSED[self.method]:
            default = SolverSettings.model_fields[key].default
            if getattr(self, key) != default:
                raise ValueError(f"`{key}` has no effect on {self.method}: leave it at {default}")
        return self

    def overridden(self, changes: Mapping[str, Any]) -> "SolverSettings":
        """Lay `changes` over these settings. Another `method` inherits only the keys that all methods have."""
        same_method = changes.get("method", self.method) == self.method
        return SolverSettings.model_validate({**self.model_dump(exclude=None if same_method else _OWN_KEYS), **changes})


DEFAULT_BACKWARD = SolverSettings(stop="relative")
# The probe `long` multiplies a cap or a depth by this.
LONGER = 4
