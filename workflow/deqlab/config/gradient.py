"""Settings of the way a gradient passes through the repeated cell."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from deqlab.config.base import Count, Positive, Settings

# The keys that each method reads, with their defaults.
_DEFAULTS: dict[str, dict[str, float]] = {
    "implicit": {},
    "jacobian_free": {"advance": True},
    "phantom": {"steps": 5, "damping": 0.5, "advance": True},
    "truncated": {"steps": 5},
    "progressive": {"weight": 0.5},
}
UNROLLED_METHODS = ("truncated", "progressive")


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
        defaults = _DEFAULTS.get(str(given.get("method")), {})
        return {**given, **{key: value for key, value in defaults.items() if given.get(key) is None}}

    @model_validator(mode="after")
    def _ignores_nothing(self) -> Self:
        for key in ("steps", "damping", "weight", "advance"):
            if getattr(self, key) is not None and key not in _DEFAULTS[self.method]:
                raise ValueError(f"`{key}` has no effect on the {self.method} gradient: leave it out")
        return self
