"""Settings of a variant: one way to build and train the models that an experiment compares."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    StringConstraints,
    model_validator,
)

from deqlab.config.base import IMPORT_PATH, Component, Count, Name, Positive, Settings, Several, one_error
from deqlab.config.solver import UNROLLED_METHODS, GradientSettings
from deqlab.config.training import Training

POLICIES = {
    "equilibrium": "deqlab.models.equilibrium:Equilibrium",
    "fixed": "deqlab.models.unrolled:FixedDepth",
    "stochastic": "deqlab.models.unrolled:StochasticDepth",
    "untied": "deqlab.models.untied:Untied",
    # Stands for no policy: a variant with a `model` gets it.
    "plain": "deqlab.models.plain:Plain",
}
# The keys of `train` that act on a cell's state, which a plain model lacks.
STATE_KEYS = ("penalty", "jacobian_penalty", "segments", "test_segments")
_GRADIENTS = {"equilibrium": ("implicit", "jacobian_free", "phantom"), "fixed": UNROLLED_METHODS, "untied": ()}


def _check_policy(policy: str) -> str:
    if policy not in POLICIES and not re.fullmatch(IMPORT_PATH, policy):
        known = ", ".join(name for name in POLICIES if name != "plain")
        raise ValueError(f"should be {known} or a class such as my_module:MyPolicy, not {policy!r}")
    return policy


def _check_weights(path: str) -> str:
    if set(path.replace("{seed}", "")) & set("{}\n\0") or not path.endswith(".safetensors"):
        raise ValueError("must be the path of a .safetensors file, in which only {seed} stands in braces")
    return path


Depth = Annotated[Count | Literal["auto"], one_error("`auto` or a whole number from 1")]
Damping = Annotated[Positive, Field(le=1)]
Start = Literal["initial", "random"]


class Pretraining(Settings):
    depth: Count
    train: Training

    @property
    def policy(self) -> dict[str, Any]:
        return {"class": POLICIES["fixed"], "depth": self.depth}


class Variant(Settings):
    """`solver`, `backward`, `depth`, `damping`, `start`, `cell` and `train` are laid over the experiment's.

    `options` go to a policy of the user's own. With `weights` the cell is loaded, and never trained.
    `label` is its name in the report. A `model` is an ordinary module, in place of a policy and a cell.
    With `train_levels` it is a control that trains on other levels than the rest, such as the shifted ones.
    Its `pretrain` replaces the experiment's. `swept_from` names the variant whose `sweep` made this one.
    """

    policy: Annotated[str, AfterValidator(_check_policy)]
    model: Component | None = None
    label: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)] | None = None
    solver: dict[str, Any] = {}
    backward: dict[str, Any] = {}
    depth: Depth | None = None
    damping: Damping | None = None
    start: Start | None = None
    gradient: GradientSettings | None = None
    cell: dict[str, Any] = {}
    pretrain: Pretraining | None = None
    train: dict[str, Any] = {}
    train_levels: Several[float] | None = None
    options: dict[str, Any] = {}
    weights: Annotated[str, AfterValidator(_check_weights)] | None = None
    swept_from: Name | None = None

    @model_validator(mode="before")
    @classmethod
    def _mark_a_model(cls, given: Any) -> Any:
        return {"policy": "plain", **given} if isinstance(given, Mapping) and given.get("model") else given

    @model_validator(mode="after")
    def _a_model_repeats_nothing(self) -> Self:
        if bool(self.model) != (self.policy == "plain"):
            raise ValueError("needs either a `policy` or a `model`: a model is a whole network, and repeats no cell")
        keys = ("solver", "backward", "depth", "damping", "start", "gradient", "cell", "pretrain", "options")
        useless = [key for key in keys if getattr(self, key)]
        useless += [f"train.{key}" for key in STATE_KEYS if key in self.train]
        if self.model and useless:
            raise ValueError(f"`{useless[0]}` has no meaning for a `model`, whose own options stand beside its `class`")
        return self

    @model_validator(mode="after")
    def _ignores_nothing(self) -> Self:
        for key in ("train", "gradient", "backward", "train_levels", "pretrain"):
            if self.weights and getattr(self, key):
                raise ValueError(f"`weights` are never trained, so `{key}` would have no effect")
        if self.policy not in POLICIES:
            return self
        if self.options:
            raise ValueError("`options` belong to a policy of your own")
        if self.depth if self.policy == "equilibrium" else self.solver or self.backward:
            raise ValueError("`solver` and `backward` belong to the equilibrium policy, and `depth` to the others")
        allowed = _GRADIENTS.get(self.policy, _GRADIENTS["fixed"])
        if self.gradient and self.gradient.method not in allowed:
            raise ValueError(f"the {self.policy} policy's `gradient.method` can be {', '.join(allowed) or 'nothing'}")
        if self.backward and self.gradient and self.gradient.method != "implicit":
            raise ValueError("only the implicit gradient solves `backward`")
        return self

    @property
    def is_like_baseline(self) -> bool:
        """Say whether it shares its cell and its training with the others, as the paper's comparisons need."""
        return not (self.has_own_stack or self.model or self.train or self.train_levels or self.weights)

    @property
    def has_own_stack(self) -> bool:
        """Say whether its pretraining, if there is any, is one that no other variant shares."""
        return bool(self.cell or self.pretrain)

    @property
    def runs_at_any_depth(self) -> bool:
        """Say whether probes and budgets apply."""
        return self.policy not in ("untied", "plain")
