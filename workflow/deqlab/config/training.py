"""Settings of the training loop."""

import re
from typing import Literal, Self

from pydantic import field_validator, model_validator

from deqlab.config.base import Count, Natural, NonNegative, Positive, Settings


class Training(Settings):
    """`adam` adds the weight decay to the gradient, and `adamw` decouples it.

    `penalty`, `jacobian_penalty` and `extra_loss` add terms to the loss: see `task_objective`.
    """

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
    jacobian_penalty: NonNegative = 0.0
    extra_loss: str | None = None
    clip_norm: Positive | None = None

    @field_validator("extra_loss")
    @classmethod
    def _is_an_import_path(cls, path: str | None) -> str | None:
        if path is not None and (not re.fullmatch(r"\w+(\.\w+)*:\w+", path) or ".py:" in path):
            raise ValueError("must have the form package.module:function, such as my_loss:sparsity for my_loss.py")
        return path

    @model_validator(mode="after")
    def _has_one_length(self) -> Self:
        if (self.epochs is None) == (self.steps is None):
            raise ValueError("set exactly one of `epochs` and `steps`")
        return self
