"""The optimisers, and the learning-rate schedules."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from deqlab.config.training import AdamOptions, Training
from deqlab.core.errors import InputError
from deqlab.core.plugins import import_class
from deqlab.seeding import seeded
from deqlab.training.muon import FlatKernels, is_a_matrix

# Computes the batch's loss and its gradient again, at the present weights.
Closure = Callable[[], Tensor]
FindWeights = Callable[[], Iterable[Tensor]]
_ADAMS: dict[str, type[torch.optim.Optimizer]] = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}


class Optimizer:
    """The torch optimiser that `settings` name, with the learning rate set at each update.

    Muon takes a second optimiser for the weights that it leaves, among them those that `find_outer` returns.
    """

    def __init__(self, weights: Sequence[Tensor], settings: Training, find_outer: FindWeights) -> None:
        self.name = settings.optimizer
        if self.name in _ADAMS:
            # Frozen weights too, which a recipe may unfreeze.
            kind, self.weights = _ADAMS[self.name], list(weights)
            options = AdamOptions.model_validate(settings.optimizer_options).model_dump() | {"fused": True}
        else:
            with seeded("import"):
                kind = import_class(self.name, torch.optim.Optimizer)
            self.weights, options = [weight for weight in weights if weight.requires_grad], settings.optimizer_options
        _refuse_misuse(kind, settings)
        if issubclass(kind, torch.optim.Muon):
            self.parts = _muon_and_adamw(kind, self.weights, find_outer(), settings)
        else:
            self.parts = [_build(kind, self.weights, settings, options)]
        # An optimiser may have made groups with rates of their own, which keep their ratios.
        self.ratios = [group["lr"] / settings.lr for group in self._groups()]
        # Others than torch's may need a closure that they declare as optional, as sharpness-aware ones do.
        is_torchs = kind.step.__module__.startswith("torch.optim.")
        self.takes_closure = _needs_closure(kind) or (_closure_of(kind) is not None and not is_torchs)
        self.tests_other_weights = _has_modes(kind) or issubclass(kind, torch.optim.ASGD)
        self.train()

    def step(self, lr: float, loss: Tensor, closure: Closure) -> None:
        """`loss` and the weights' gradients are what `closure` would give now."""
        for group, ratio in zip(self._groups(), self.ratios, strict=True):
            group["lr"] = ratio * lr
        for part in self.parts:
            try:
                if self.takes_closure:
                    part.step(self._sparing_a_pass(loss, closure))  # type: ignore[arg-type]
                else:
                    part.step()
            except torch.OutOfMemoryError:
                raise
            except (RuntimeError, TypeError, AssertionError) as error:
                raise InputError(f"the optimizer {self.name} cannot make a step: {error}") from error

    def train(self) -> None:
        for part in self.parts:
            if _has_modes(type(part)):
                part.train()  # type: ignore[attr-defined]

    @torch.no_grad()
    def eval(self) -> None:
        """Put in place the weights that the optimiser's authors test, such as an average of its iterates."""
        for part in self.parts:
            if _has_modes(type(part)):
                part.eval()  # type: ignore[attr-defined]
            elif isinstance(part, torch.optim.ASGD):
                for weight, state in part.state.items():
                    weight.copy_(state["ax"])

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self.parts]

    def load_state_dict(self, saved: list[dict[str, Any]]) -> None:
        for part, state_dict in zip(self.parts, saved, strict=True):
            part.load_state_dict(part.state_dict() | state_dict)
            # Checkpoints are contiguous, and a fused kernel assumes that a moment lies in memory as its weight does.
            for weight, state in part.state.items():
                for key, value in state.items():
                    if isinstance(value, Tensor) and isinstance(weight, Tensor) and value.shape == weight.shape:
                        state[key] = torch.empty_like(weight, dtype=value.dtype, device=value.device).copy_(value)

    def _groups(self) -> list[dict[str, Any]]:
        return [group for part in self.parts for group in part.param_groups]

    def _sparing_a_pass(self, loss: Tensor, closure: Closure) -> Closure:
        """Return `closure`, whose first call costs nothing if the weights and their gradients are still the same."""
        before = [tensor.detach().clone() for tensor in self._weights_and_gradients()]

        def call() -> Tensor:
            now = self._weights_and_gradients()
            is_same = len(now) == len(before) and all(map(torch.equal, now, before))
            before.clear()
            with torch.enable_grad():
                return loss if is_same else closure()

        return call

    def _weights_and_gradients(self) -> list[Tensor]:
        return [*self.weights, *(weight.grad for weight in self.weights if weight.grad is not None)]


def _closure_of(kind: type[torch.optim.Optimizer]) -> inspect.Parameter | None:
    return inspect.signature(kind.step).parameters.get("closure")


def _needs_closure(kind: type[torch.optim.Optimizer]) -> bool:
    closure = _closure_of(kind)
    return closure is not None and closure.default is closure.empty


def _has_modes(kind: type[torch.optim.Optimizer]) -> bool:
    return all(callable(getattr(kind, mode, None)) for mode in ("train", "eval"))


def _refuse_misuse(kind: type[torch.optim.Optimizer], settings: Training) -> None:
    name = settings.optimizer
    if issubclass(kind, torch.optim.SparseAdam):
        raise InputError(f"{name} takes only sparse gradients, and here all are dense: set `optimizer` to adam")
    if settings.clip_norm and _needs_closure(kind):
        raise InputError(
            f"{name} evaluates the loss itself, and needs its true gradient to judge a step: set `clip_norm` to null"
        )
    if issubclass(kind, torch.optim.Rprop) and (settings.schedule != "constant" or settings.warmup_steps):
        raise InputError(
            f"{name} reads `lr` only once, as its first step size: set `schedule` to constant and `warmup_steps` to 0"
        )
    if settings.ema and (_has_modes(kind) or issubclass(kind, torch.optim.ASGD)):
        raise InputError(f"{name} has weights of its own for testing, which `ema` would replace: set `ema` to null")


def _muon_and_adamw(
    kind: type[torch.optim.Muon], weights: list[Tensor], outer: Iterable[Tensor], settings: Training
) -> list[torch.optim.Optimizer]:
    hidden = {id(weight) for weight in weights if is_a_matrix(weight)} - set(map(id, outer))
    if not hidden:
        raise InputError(
            f"{settings.optimizer} trains hidden layers' matrices, and this model has none: set `optimizer` to adamw"
        )
    kernels = FlatKernels(weight for weight in weights if id(weight) in hidden)
    muon = _build(kind, kernels.matrices, settings, settings.optimizer_options)
    muon.register_step_pre_hook(kernels.read)
    muon.register_step_post_hook(kernels.write)
    others = [weight for weight in weights if id(weight) not in hidden]
    return [muon, _build(torch.optim.AdamW, others, settings, {})] if others else [muon]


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


def learning_rate(settings: Training, step: int, total_steps: int, steps_per_epoch: int) -> float:
    """Return the rate of update `step`, counted from 0."""
    rate = settings.lr * min(1.0, (step + 1) / (settings.warmup_steps + 1))
    undecayed = settings.warmup_steps if settings.decay_after_warmup else 0
    decayed = max(step - undecayed, 0)
    if settings.schedule == "cosine":
        return rate * (1 + math.cos(math.pi * decayed / max(total_steps - undecayed, 1))) / 2
    if settings.schedule == "step":
        return rate * settings.decay_factor ** (decayed // (settings.decay_every_epochs * steps_per_epoch))
    return rate
