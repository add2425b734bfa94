"""The optimisers, and the learning-rate schedules."""

import inspect
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from deqlab.config.training import AdamOptions, Training
from deqlab.core.errors import InputError
from deqlab.core.plugins import import_class
from deqlab.models.network import Network
from deqlab.models.state import parts_of
from deqlab.seeding import seeded

# Computes the batch's loss and its gradient again, at the present weights.
Closure = Callable[[], Tensor]
FindWeights = Callable[[], Iterable[Tensor]]
_ADAMS: dict[str, type[torch.optim.Optimizer]] = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}


def learning_rate(settings: Training, step: int, total_steps: float, steps_per_epoch: int) -> float:
    """Return the rate of update `step`, counted from 0."""
    rate = settings.lr * min(1.0, (step + 1) / (settings.warmup_steps + 1))
    undecayed = settings.warmup_steps if settings.decay_after_warmup else 0
    decayed = max(step - undecayed, 0)
    if settings.schedule == "cosine":
        return rate * (1 + math.cos(math.pi * decayed / max(total_steps - undecayed, 1))) / 2
    if settings.schedule == "step":
        return rate * settings.decay_factor ** (decayed // (settings.decay_every_epochs * steps_per_epoch))
    return rate


class Optimizer:
    """The torch optimiser that `settings` name, with the learning rate set at each update.

    Muon takes a second optimiser for the weights that it leaves, among them those that `find_outer` returns.
    """

    def __init__(self, weights: Sequence[Tensor], settings: Training, find_outer: FindWeights) -> None:
        self.name = settings.optimizer
        if self.name in _ADAMS:
            # Frozen weights too, which a recipe may unfreeze.
            kind, self.weights = _ADAMS[self.name], list(weights)
            # The preflight's stand-in for a GPU has no fused kernel.
            fused = all(weight.device.type != "meta" for weight in weights)
            options = AdamOptions.model_validate(settings.optimizer_options).model_dump() | {"fused": fused}
        else:
            with seeded("import"):
                kind = import_class(self.name, torch.optim.Optimizer)
            self.weights, options = [weight for weight in weights if weight.requires_grad], settings.optimizer_options
        _refuse_misuse(kind, settings)
        if issubclass(kind, torch.optim.Muon):
            self.parts = _muon_and_adamw(kind, self.weights, find_outer(), settings)
        else:
            self.parts = [_build(kind, self.weights, settings, options)]
        # An optimiser may have made groups with different rates, which keep their ratios.
        self.ratios = [group["lr"] / settings.lr for group in self._groups()]
        # A third-party optimiser may need a closure that they declare as optional, as sharpness-aware ones do.
        is_from_torch = kind.step.__module__.startswith("torch.optim.")
        self.takes_closure = _needs_closure(kind) or (_closure_of(kind) is not None and not is_from_torch)
        self.tests_other_weights = _has_modes(kind) or issubclass(kind, torch.optim.ASGD)
        self.train()

    def step(self, lr: float, loss: Tensor, closure: Closure) -> None:
        """`loss` and the weights' gradients are what `closure` would give now."""
        for group, ratio in zip(self._groups(), self.ratios, strict=True):
            group["lr"] = ratio * lr
        for part in self.parts:
            try:
                if self.takes_closure:
                    part.step(self._reusing_the_first_pass(loss, closure))  # type: ignore[arg-type]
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

    def _reusing_the_first_pass(self, loss: Tensor, closure: Closure) -> Closure:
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
        raise InputError(f"{name} keeps separate weights for testing, which `ema` would replace: set `ema` to null")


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


def _muon_and_adamw(
    kind: type[torch.optim.Muon], weights: list[Tensor], outer: Iterable[Tensor], settings: Training
) -> list[torch.optim.Optimizer]:
    """Return Muon as its authors use it: on the hidden layers' matrices and kernels, with AdamW on the rest."""
    hidden = {id(weight) for weight in weights if _is_a_matrix(weight)} - set(map(id, outer))
    if not hidden:
        raise InputError(
            f"{settings.optimizer} trains hidden layers' matrices, and this model has none: set `optimizer` to adamw"
        )
    kernels = _FlatKernels(weight for weight in weights if id(weight) in hidden)
    muon = _build(kind, kernels.matrices, settings, settings.optimizer_options)
    muon.register_step_pre_hook(kernels.read)
    muon.register_step_post_hook(kernels.write)
    others = [weight for weight in weights if id(weight) not in hidden]
    return [muon, _build(torch.optim.AdamW, others, settings, {})] if others else [muon]


def _is_a_matrix(weight: Tensor) -> bool:
    """A kernel counts, with a row for each output channel. A gain of shape (channels, 1, 1) does not."""
    return weight.ndim >= 2 and 1 < len(weight) < weight.numel()


@torch.no_grad()
def outer_weights(network: Network, inputs: Tensor | None) -> list[Tensor]:
    """Return the embeddings, and the input layer and the head as a pass over `inputs` shows them."""
    outer: list[Tensor] = [
        each.weight for each in network.modules() if isinstance(each, nn.Embedding | nn.EmbeddingBag)
    ]
    if inputs is None:
        return outer
    cell, was_training = network.cell, network.training
    network.eval()
    with _WeightsUsed(network) as to_embed:
        injected = parts_of(cell.embed(inputs.clone()))
    state = cell.initial_state(*injected)
    with _WeightsUsed(network) as to_read_out:
        cell.readout(state)
    network.train(was_training)
    return [*outer, *to_embed.tables, *to_embed.used[:1], *(to_embed if network.is_plain else to_read_out).used[-1:]]


class _WeightsUsed(TorchFunctionMode):
    """Lists a network's weights of two or more dimensions in the order in which a block uses them.

    `tables` are those in which it looks up rows, such as learned positions.
    """

    def __init__(self, network: Network) -> None:
        super().__init__()
        self._watched = {id(weight) for weight in network.parameters() if weight.ndim >= 2}
        self.used: list[Tensor] = []
        self.tables: list[Tensor] = []

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Collection[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        weights = [argument for argument in (*args, *kwargs.values()) if id(argument) in self._watched]
        self.used += weights
        if function is nn.functional.embedding:
            self.tables += weights
        return function(*args, **kwargs)


class _FlatKernels:
    """Gives Muon, which takes only matrices, a flat copy of each kernel among the `weights`."""

    def __init__(self, weights: Iterable[Tensor]) -> None:
        # A copy, since a kernel with its channels last has no flat view.
        pairs = [(weight, weight if weight.ndim == 2 else weight.detach().flatten(1).clone()) for weight in weights]
        self.matrices = [matrix for _, matrix in pairs]
        self._copies = [(weight, matrix) for weight, matrix in pairs if matrix is not weight]

    @torch.no_grad()
    def read(self, *_: Any) -> None:
        for kernel, matrix in self._copies:
            matrix.copy_(kernel.flatten(1))
            matrix.grad = None if kernel.grad is None else kernel.grad.flatten(1)

    @torch.no_grad()
    def write(self, *_: Any) -> None:
        for kernel, matrix in self._copies:
            kernel.copy_(matrix.view(kernel.shape))
