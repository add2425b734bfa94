"""Adam and AdamW, and the learning-rate schedules."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam

from deqlab.config.training import Training


class Adam:
    """Torch's fused Adam kernel with its state in named tensors.

    `torch.optim.Adam` would import the compiler, which adds seconds to every job, and its state
    does not fit a safetensors file.
    """

    def __init__(self, named_parameters: Iterable[tuple[str, Tensor]], settings: Training) -> None:
        self.parameters = dict(named_parameters)
        self.settings = settings
        self.state: dict[str, Tensor] = {}
        for name, parameter in self.parameters.items():
            self.state[f"mean/{name}"] = torch.zeros_like(parameter)
            self.state[f"square/{name}"] = torch.zeros_like(parameter)
            self.state[f"step/{name}"] = torch.zeros((), dtype=torch.float32, device=parameter.device)

    @torch.no_grad()
    def step(self, lr: float) -> None:
        gradients = {name: weight.grad for name, weight in self.parameters.items() if weight.grad is not None}
        adam(
            [self.parameters[name] for name in gradients],
            list(gradients.values()),
            [self.state[f"mean/{name}"] for name in gradients],
            [self.state[f"square/{name}"] for name in gradients],
            [],
            [self.state[f"step/{name}"] for name in gradients],
            fused=True,
            decoupled_weight_decay=self.settings.optimizer == "adamw",
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=lr,
            weight_decay=self.settings.weight_decay,
            eps=1e-8,
            maximize=False,
        )


def learning_rate(settings: Training, step: int, total_steps: int, steps_per_epoch: int) -> float:
    """Return the rate of update `step`, counted from 0."""
    rate = settings.lr * min(1.0, (step + 1) / (settings.warmup_steps + 1))
    if settings.schedule == "cosine":
        return rate * (1 + math.cos(math.pi * step / total_steps)) / 2
    if settings.schedule == "step":
        return rate * settings.decay_factor ** (step // (settings.decay_every_epochs * steps_per_epoch))
    return rate
