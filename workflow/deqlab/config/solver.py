"""Settings of a fixed-point solver, and of the gradient through the repeated cell."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from deqlab.config.base import Count, NonNegative, Positive, Settings

# Broyden starts afresh when its memory is full, so it needs more than Anderson.
_BROYDEN_MEMORY = 30
_METHOD_KEYS = {"memory", "ridge", "ridge_mode", "mixing"}
_UNUSED_KEYS = {
    "anderson": (),
    "broyden": ("ridge", "ridge_mode", "mixing"),
    "picard": ("memory", "ridge", "ridge_mode", "mixing"),
}
# The probe `long` multiplies a cap or a depth by this.
LONGER = 4
# The keys that each gradient method reads, with their defaults.
_GRADIENT_DEFAULTS: dict[str, dict[str, float]] = {
    "implicit": {},
    "jacobian_free": {"advance": True},
    "phantom": {"steps": 5, "damping": 0.5, "advance": True},
    "truncated": {"steps": 5},
    "progressive": {"weight": 0.5},
}
UNROLLED_METHODS = ("truncated", "progressive")


class SolverSettings(Settings):
    """A null `at_cap` is the method's default: `last` for picard, and `best` for the others.

    It stays null in a saved config, so that a variant with another method still gets that method's default.
    """

    method: Literal["anderson", "broyden", "picard"] = "anderson"
    tol: NonNegative = 1e-3
    max_iter: Count = 30
    stop: Literal["residual", "step", "relative", "batch_step"] = "residual"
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
        for key in _UNUSED_KEYS[self.method]:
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
        inherited = self.model_dump(exclude=None if same_method else _METHOD_KEYS)
        return SolverSettings.model_validate({**inherited, **changes}).resolved()

    def backward(self, changes: Mapping[str, Any]) -> "SolverSettings":
        """Return the backward solver that follows this one, as `solve` makes it, with `changes` laid over it."""
        scale_free = self.overridden({"stop": "relative", "at_cap": "best", "ridge_mode": "scaled"})
        return scale_free.overridden({**changes, "at_cap": changes.get("at_cap") or "best"})


class GradientSettings(Settings):
    """`truncated` and `progressive` belong to the unrolled policies, and the other methods to the equilibrium.

    `implicit` is the exact gradient of the fixed point. `jacobian_free` passes through one call of
    the cell there, and `phantom` through `steps` calls z ← (1 − damping)·z + damping·f(z). Both take
    the training loss after those calls, as published. With `advance: false` they take it before.
    `truncated` passes through the last `steps` layers. `progressive` passes through all, and gives the share
    `weight` of the loss to a random stretch of them.
    """

    method: Literal["implicit", "jacobian_free", "phantom", "truncated", "progressive"] = "implicit"
    steps: Count | None = None
    damping: Annotated[Positive, Field(le=1)] | None = None
    weight: Annotated[Positive, Field(le=1)] | None = None
    advance: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _fill_in_defaults(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        defaults = _GRADIENT_DEFAULTS.get(str(given.get("method")), {})
        return {**given, **{key: value for key, value in defaults.items() if given.get(key) is None}}

    @model_validator(mode="after")
    def _ignores_nothing(self) -> Self:
        for key in ("steps", "damping", "weight", "advance"):
            if getattr(self, key) is not None and key not in _GRADIENT_DEFAULTS[self.method]:
                raise ValueError(f"`{key}` has no effect on the {self.method} gradient: leave it out")
        return self
