"""Settings of a fixed-point solver."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import model_validator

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
    """A null `at_cap` is the method's own: `last` for picard, and `best` for the others.

    It stays null in a saved config, so that a variant with another method still gets that method's own.
    """

    method: Literal["anderson", "broyden", "picard"] = "anderson"
    tol: NonNegative = 1e-3
    max_iter: Count = 30
    stop: Literal["residual", "step", "relative"] = "residual"
    at_cap: Literal["best", "last"] | None = None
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

    def resolved(self) -> "SolverSettings":
        """Return these settings as a job or a model stores them, with `at_cap` written out."""
        return self.model_copy(update={"at_cap": self.at_cap or ("last" if self.method == "picard" else "best")})

    def overridden(self, changes: Mapping[str, Any]) -> "SolverSettings":
        """Lay `changes` over these settings, and resolve them. Another `method` inherits only the shared keys."""
        same_method = changes.get("method", self.method) == self.method
        inherited = self.model_dump(exclude=None if same_method else _OWN_KEYS)
        return SolverSettings.model_validate({**inherited, **changes}).resolved()

    def backward(self, changes: Mapping[str, Any]) -> "SolverSettings":
        """Return the backward solver that follows this one, as `solve` makes it, with `changes` laid over it."""
        scale_free = self.overridden({"stop": "relative", "at_cap": "best", "ridge_mode": "scaled"})
        return scale_free.overridden({**changes, "at_cap": changes.get("at_cap") or "best"})


# The probe `long` multiplies a cap or a depth by this.
LONGER = 4
