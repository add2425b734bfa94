"""Settings of the training loop."""

from typing import Literal, Self

from pydantic import model_validator

from deqlab.config.base import Count, Natural, NonNegative, Positive, Settings


class Training(Settings):
    """`adam` adds the weight decay to the gradient, and `adamw` decouples it."""

    optimizer: Literal["adam", "adamw"] = "adam"
    lr: Positive = 1e-3
    weight_decay: NonNegative = 0.0
    batch_size: Count = 100
    epochs: Count | None = None
    steps: Count | None = None
    schedule: Literal["constant", "step", "cosine"] = "constant"
    warmup_steps: Natural = 0
    decay_every_epochs: Count = 50
    decay_factor: Positive = 0.1
    penalty: NonNegative = 0.0
    clip_norm: Positive | None = None

    @model_validator(mode="after")
    def _has_one_length(self) -> Self:
        if (self.epochs is None) == (self.steps is None):
            raise ValueError("set exactly one of `epochs` and `steps`")
        return self
