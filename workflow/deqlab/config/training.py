"""Settings of the training loop."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, TypeAdapter, field_validator, model_validator

from deqlab.config.base import (
    IMPORT_PATH,
    LENGTHS,
    Component,
    Count,
    FunctionPath,
    Natural,
    NonNegative,
    Positive,
    Probability,
    Settings,
    errors_under,
)

_BUILT_IN_OPTIMIZERS = ("adam", "adamw")
_DEFAULT_STEPS = 600
_Beta = Annotated[NonNegative, Field(lt=1)]


def _as_component(recipe: Any) -> Any:
    return {"class": recipe} if isinstance(recipe, str) else recipe


_Recipe = Annotated[Component, BeforeValidator(_as_component)]
_ONE_RECIPE: TypeAdapter[Any] = TypeAdapter(_Recipe | None)
_RECIPES = TypeAdapter(list[_Recipe])


def _check_recipes(given: Any) -> Any:
    """Validating against the union would report each mistake once for a single recipe, and once for a list."""
    return (_RECIPES if isinstance(given, list) else _ONE_RECIPE).validate_python(given) or None


class AdamOptions(Settings):
    betas: tuple[_Beta, _Beta] = (0.9, 0.999)
    eps: Positive = 1e-8


class Training(Settings):
    """`adam` adds the weight decay to the gradient, and `adamw` decouples it. Any other `optimizer` is a class's path.

    `penalty`, `jacobian_penalty` and `extra_loss` add terms to the loss: see `task_objective`.
    The keys from `mixup` to `recipe` each add recipes: see `deqlab.training.recipe`.
    A network is validated and tested with `test_segments` segments, by default as many as it is trained with.
    Without `decay_after_warmup`, the schedule runs from the first update, and the warm-up multiplies it.
    """

    optimizer: str = "adam"
    optimizer_options: dict[str, JsonValue] = {}
    lr: Positive = 1e-3
    weight_decay: NonNegative = 0.0
    batch_size: Count = 100
    epochs: Count | None = None
    steps: Count | None = None
    flops: Annotated[Positive, Field(ge=1)] | None = None
    schedule: Literal["constant", "step", "cosine"] = "constant"
    warmup_steps: Natural = 0
    decay_after_warmup: bool = True
    decay_every_epochs: Count = 50
    decay_factor: Positive = 0.1
    penalty: NonNegative = 0.0
    jacobian_penalty: NonNegative = 0.0
    extra_loss: FunctionPath | None = None
    clip_norm: Positive | None = None
    batch_by_level: bool = False
    mixup: Positive | None = None
    segments: Count = 1
    test_segments: Count | None = None
    curriculum: Annotated[Positive, Field(le=1)] | None = None
    ema: Probability | None = None
    recipe: Annotated[Component | list[Component] | None, BeforeValidator(_check_recipes)] = None
    keep: Literal["last", "best"] = "last"
    patience: Count | None = None

    def recipes(self) -> list[Component]:
        return [self.recipe] if isinstance(self.recipe, dict) else self.recipe or []

    def keys_that_need_validation(self) -> list[str]:
        return [key for key, in_use in {"keep": self.keep == "best", "patience": self.patience}.items() if in_use]

    def optimizer_class(self) -> str | None:
        return None if self.optimizer in _BUILT_IN_OPTIMIZERS else self.optimizer

    def code(self) -> list[str]:
        """Return the code that training loads by name."""
        code = []
        if self.optimizer_class() and not self.optimizer.startswith("torch."):
            code.append(self.optimizer)
        code += [recipe["class"] for recipe in self.recipes()]
        if self.extra_loss:
            code.append(self.extra_loss)
        if self.jacobian_penalty:
            code.append("deqlab.solvers")
        return code

    def segments_in_testing(self) -> int:
        return self.test_segments or self.segments

    def check_warmup(self, updates: int) -> None:
        """Raise ValueError if a training of so many updates would end before it reaches `lr`."""
        if self.decay_after_warmup and self.warmup_steps >= updates:
            raise ValueError(
                f"`warmup_steps` is {self.warmup_steps:,}, but training has only {updates:,} updates, so the rate "
                "would never reach `lr`. Shorten the warm-up, or train for longer."
            )

    def keys_that_need_a_task(self) -> list[str]:
        """Return the keys in use that act on the batch or the pass, and so cannot go with just any objective."""
        in_use = {"mixup": self.mixup, "segments": self.segments > 1, "recipe": self.recipe}
        return [key for key, value in in_use.items() if value]

    @field_validator("optimizer")
    @classmethod
    def _names_an_optimizer(cls, name: str) -> str:
        if name not in _BUILT_IN_OPTIMIZERS and not re.fullmatch(IMPORT_PATH, name):
            raise ValueError(f"should be adam, adamw or a class such as torch.optim:SGD, not {name!r}")
        return name

    @model_validator(mode="before")
    @classmethod
    def _default_length(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and all(given.get(key) is None for key in LENGTHS):
            return {**given, "steps": _DEFAULT_STEPS}
        return given

    @model_validator(mode="after")
    def _has_one_length(self) -> Self:
        if sum(bool(getattr(self, key)) for key in LENGTHS) > 1:
            raise ValueError("set only one of `epochs`, `steps` and `flops`")
        if self.steps:
            self.check_warmup(self.steps)
        return self

    @model_validator(mode="after")
    def _ignores_nothing(self) -> Self:
        if self.mixup and self.batch_size == 1:
            raise ValueError("`mixup` pairs the examples of a batch, so `batch_size` must be at least 2")
        if self.steps and self.steps < self.segments:
            raise ValueError("each of the `segments` is an update, so there must be at least as many `steps`")
        if self.segments == 1 and self.segments_in_testing() > 1:
            raise ValueError("`test_segments` needs `segments` above 1. To test at other depths, use `budgets`.")
        return self

    @model_validator(mode="after")
    def _options_suit_the_optimizer(self) -> Self:
        """Only Adam's options are known here. The preflight tries those of other optimisers."""
        for key in ("lr", "weight_decay"):
            if key in self.optimizer_options:
                raise ValueError(f"`{key}` belongs beside `optimizer_options`, not in it")
        if not self.optimizer_class():
            advice = f". `{self.optimizer}` takes `betas` and `eps`; for more, name a class such as torch.optim:AdamW."
            with errors_under("optimizer_options", advice):
                AdamOptions.model_validate(self.optimizer_options)
        return self


def _check_suits_bounds(training: Training) -> Training:
    for key in training.keys_that_need_validation():
        raise ValueError(f"`{key}` needs validation data, which the `bounds` experiment does not have")
    if training.flops:
        raise ValueError("the `bounds` experiment does not measure `flops`. Set `steps` or `epochs`.")
    return training


UnvalidatedTraining = Annotated[Training, AfterValidator(_check_suits_bounds)]
