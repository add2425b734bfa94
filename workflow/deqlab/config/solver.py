"""Settings of a fixed-point solver."""

from typing import Literal, Self

from pydantic import model_validator

from deqlab.config.base import Count, NonNegative, Positive, Settings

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
    memory: Count = 5
    ridge: NonNegative = 1e-4
    ridge_mode: Literal["scaled", "absolute"] = "scaled"
    mixing: Positive = 1.0

    @model_validator(mode="after")
    def _ignores_nothing(self) -> Self:
        for key in _UNUSED[self.method]:
            default = SolverSettings.model_fields[key].default
            if getattr(self, key) != default:
                raise ValueError(f"`{key}` has no effect on {self.method}: leave it at {default}")
        return self


DEFAULT_BACKWARD = SolverSettings(stop="relative")
