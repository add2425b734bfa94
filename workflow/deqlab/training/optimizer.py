"""The optimisers, and the learning-rate schedules."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from deqlab.config.training import AdamOptions, Training
from deqlab.core.errors import InputError
from deqlab.core.plugins import import_class
from deqlab.core.seeding import seeded

# Computes the batch's loss and its gradient again, at the present weights.
Closure = Callable[[], Tensor]


class Adam:
    """Torch's fused Adam kernel with its state in named tensors.

    `torch.optim.Adam` would import the compiler, which adds seconds to every job.
    """

    def __init__(self, named_parameters: Iterable[tuple[str, Tensor]], settings: Training) -> None:
        self.parameters = dict(named_parameters)
        self.settings, self.options = settings, AdamOptions.model_validate(settings.optimizer_options)
        self.state: dict[str, Tensor] = {}
        for name, parameter in self.parameters.items():
            self.state[f"mean/{name}"] = torch.zeros_like(parameter)
            self.state[f"square/{name}"] = torch.zeros_like(parameter)
            self.state[f"step/{name}"] = torch.zeros((), dtype=torch.float32, device=parameter.device)

    @torch.no_grad()
    def step(self, lr: float, closure: Closure | None = None) -> None:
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
            beta1=self.options.betas[0],
            beta2=self.options.betas[1],
            lr=lr,
            weight_decay=self.settings.weight_decay,
            eps=self.options.eps,
            maximize=False,
        )


class TorchOptimizer:
    """Any `torch.optim.Optimizer`, with the learning rate set at each update."""

    def __init__(self, named_parameters: Iterable[tuple[str, Tensor]], settings: Training) -> None:
        self.parameters = dict(named_parameters)
        with seeded("import"):
            kind = import_class(settings.optimizer, torch.optim.Optimizer)
        weights = [weight for weight in self.parameters.values() if weight.requires_grad]
        if kind is torch.optim.Muon:
            # It takes only matrices, and its authors give all other weights to AdamW.
            matrices, others = (
                [each for each in weights if each.ndim == 2],
                [each for each in weights if each.ndim != 2],
            )
            self.parts = [_build(kind, matrices, settings, settings.optimizer_options)]
            if others:
                self.parts.append(_build(torch.optim.AdamW, others, settings, {}))
        else:
            self.parts = [_build(kind, weights, settings, settings.optimizer_options)]
        # An optimiser may have made groups with rates of their own, which keep their ratios.
        self.ratios = [group["lr"] / settings.lr for group in self._groups()]
        closure = inspect.signature(kind.step).parameters.get("closure")
        self.needs_closure = closure is not None and closure.default is closure.empty

    def step(self, lr: float, closure: Closure | None = None) -> None:
        for group, ratio in zip(self._groups(), self.ratios, strict=True):
            group["lr"] = ratio * lr
        for part in self.parts:
            if self.needs_closure:
                part.step(closure)  # type: ignore[arg-type]
            else:
                part.step()

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self.parts]

    def load_state_dict(self, saved: list[dict[str, Any]]) -> None:
        for part, state in zip(self.parts, saved, strict=True):
            part.load_state_dict(state)

    def _groups(self) -> list[dict[str, Any]]:
        return [group for part in self.parts for group in part.param_groups]


def _build(
    kind: Callable[..., torch.optim.Optimizer], weights: list[Tensor], settings: Training, options: Mapping[str, Any]
) -> torch.optim.Optimizer:
    arguments = {key: tuple(value) if isinstance(value, list) else value for key, value in options.items()}
    parameters = inspect.signature(kind).parameters
    # Also when it is 0, since some optimisers decay by default.
    if "weight_decay" in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        arguments["weight_decay"] = settings.weight_decay
    elif settings.weight_decay:
        raise InputError(f"{settings.optimizer} has no weight decay, so set `weight_decay` to 0")
    try:
        return kind(weights, lr=settings.lr, **arguments)
    except (TypeError, ValueError) as error:
        raise InputError(f"{settings.optimizer} refuses its `optimizer_options` or the weights: {error}") from error


def build_optimizer(named_parameters: Iterable[tuple[str, Tensor]], settings: Training) -> Adam | TorchOptimizer:
    kind = TorchOptimizer if settings.optimizer_class() else Adam
    return kind(named_parameters, settings)


def learning_rate(settings: Training, step: int, total_steps: int, steps_per_epoch: int) -> float:
    """Return the rate of update `step`, counted from 0."""
    rate = settings.lr * min(1.0, (step + 1) / (settings.warmup_steps + 1))
    undecayed = settings.warmup_steps if settings.decay_after_warmup else 0
    decayed = max(step - undecayed, 0)
    if settings.schedule == "cosine":
        return rate * (1 + math.cos(math.pi * decayed / (total_steps - undecayed))) / 2
    if settings.schedule == "step":
        return rate * settings.decay_factor ** (decayed // (settings.decay_every_epochs * steps_per_epoch))
    return rate
