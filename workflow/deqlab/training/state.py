"""All that changes during training: the network, the optimiser and the recipes, and the weights to test."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import _SpectralNorm
from torch.nn.utils.parametrize import ParametrizationList
from torch.nn.utils.spectral_norm import SpectralNorm

from deqlab.config.training import Training
from deqlab.io.tensors import put_together, take_apart
from deqlab.migrations.checkpoints import CHECKPOINT_FORMAT, upgrade_checkpoint
from deqlab.models.network import Network
from deqlab.tasks.task import Task
from deqlab.training.checkpoint import Checkpoint
from deqlab.training.measuring import device_of
from deqlab.training.optimizer import FindWeights, Optimizer
from deqlab.training.recipe import Averaging, Recipe, overrides, running_statistics


class TrainingState:
    """The recipes must have begun, since the optimiser also trains their weights.

    `find_outer` returns the weights of the input layer and the head. `gather_statistics` runs the network on training
    batches.
    """

    def __init__(
        self,
        network: Network,
        recipes: Sequence[Recipe],
        settings: Training,
        find_outer: FindWeights,
        gather_statistics: Callable[[], None],
    ) -> None:
        self._gather_statistics = gather_statistics
        self.network, self.recipes, self.device = network, recipes, device_of(network)
        self.recipe_modules = nn.ModuleList(map(_modules_of, recipes)).to(self.device)
        weights = dict(network.named_parameters())
        shared = set(map(id, weights.values()))
        weights |= {
            name: each for name, each in self.recipe_modules.named_parameters("recipes") if id(each) not in shared
        }
        self._weight_names, self.weights = list(weights), list(weights.values())
        self.optimizer = Optimizer(self.weights, settings, find_outer)
        self._kept: dict[str, Tensor] = {}

    def save(self, checkpoint: Checkpoint, progress: Mapping[str, Any]) -> None:
        tensors = self._module_tensors()
        recipes = [take_apart(_values_of(recipe), type(recipe).__name__, tensors) for recipe in self.recipes]
        optimizer = take_apart(self.optimizer.state_dict(), "the optimizer's state", tensors)
        tensors |= {f"kept/{name}": tensor for name, tensor in self._kept.items()}
        checkpoint.save(tensors, progress, checkpoint_format=CHECKPOINT_FORMAT, recipes=recipes, optimizer=optimizer)

    @torch.no_grad()
    def restore(self, checkpoint: Checkpoint) -> dict[str, Any] | None:
        """Load the checkpoint and return its progress, or None if nothing is saved."""
        stored = checkpoint.read()
        if stored is None:
            return None
        saved, header = upgrade_checkpoint(*stored, self._weight_names)
        for name, tensor in self._module_tensors().items():
            tensor.copy_(saved[name])
        for recipe, described in zip(self.recipes, header["recipes"], strict=True):
            vars(recipe).update(put_together(described, saved, self.device))
        self.optimizer.load_state_dict(put_together(header["optimizer"], saved, self.device))
        self._kept = {name.removeprefix("kept/"): saved[name].clone() for name in saved if name.startswith("kept/")}
        progress: dict[str, Any] = header["progress"]
        return progress

    def _module_tensors(self) -> dict[str, Tensor]:
        return self.network.state_dict() | self.recipe_modules.state_dict(prefix="recipes.")

    @property
    def tests_other_weights(self) -> bool:
        in_a_recipe = any(overrides(recipe, "tested_weights") for recipe in self.recipes)
        return in_a_recipe or self.optimizer.tests_other_weights

    def keep_weights(self) -> None:
        """Make the network's present weights the final ones, whatever training does next."""
        self._kept = {name: tensor.to("cpu", copy=True) for name, tensor in self.network.state_dict().items()}

    def load_final_weights(self) -> None:
        if self._kept:
            self.network.load_state_dict(self._kept)
        else:
            self.load_tested_weights()

    @torch.no_grad()
    def load_tested_weights(self) -> None:
        """The network must be in training mode, where the frozen parts can be told from the others."""
        if not self.tests_other_weights:
            return
        if self.optimizer.tests_other_weights:
            self.optimizer.eval()
            if running_statistics(self.network):
                # The statistics belong to the weights in training, so such optimisers' authors gather them anew.
                self._gather_statistics()
        weights = self.network.state_dict()
        # The average is the last recipe. It goes first here, so that the user's recipes receive it.
        for recipe in sorted(self.recipes, key=lambda recipe: not isinstance(recipe, Averaging)):
            weights = recipe.tested_weights(weights)
        self.network.load_state_dict(weights)
        # An average of weights that meet a constraint, such as a norm of 1, need not meet it.
        self.network.project()
        _refit_spectral_norms(self.network)

    @contextmanager
    def as_tested(self) -> Iterator[None]:
        """Give the network the weights that would be tested. Whatever the block does to them is undone."""
        modules = self.network, self.recipe_modules
        in_training = [{name: tensor.clone() for name, tensor in each.state_dict().items()} for each in modules]
        self.load_tested_weights()
        try:
            yield
        finally:
            self.optimizer.train()
            for module, weights in zip(modules, in_training, strict=True):
                module.load_state_dict(weights)


def _modules_of(recipe: Recipe) -> nn.Module:
    """Gather a recipe's modules and weights. It may itself be a module."""
    if isinstance(recipe, nn.Module):
        return recipe
    gathered = nn.Module()
    for name, value in vars(recipe).items():
        if isinstance(value, nn.Module | nn.Parameter):
            setattr(gathered, f"own_{name}", value)
    return gathered


_MODULE_ATTRIBUTES = frozenset(vars(nn.Module()))


def _values_of(recipe: Recipe) -> dict[str, Any]:
    """Return a recipe's other attributes. Functions, paths and the task cannot change, and are left out."""
    skipped = _MODULE_ATTRIBUTES if isinstance(recipe, nn.Module) else ()
    return {
        name: value
        for name, value in vars(recipe).items()
        if name not in skipped and not callable(value) and not isinstance(value, nn.Parameter | Task | PurePath)
    }


@torch.no_grad()
def _refit_spectral_norms(network: nn.Module) -> None:
    """Give both kinds of torch's `spectral_norm` the singular vectors of the weights that they now have.

    In eval mode they trust the vectors that they hold. Any but the true ones underestimate the norm.
    """
    for module in network.modules():
        if not module.training:
            continue
        for hook in module._forward_pre_hooks.values():
            if isinstance(hook, SpectralNorm):
                weight, left, right = (getattr(module, f"{hook.name}_{part}") for part in ("orig", "u", "v"))
                _write_singular_vectors(hook.reshape_weight_to_matrix(weight), left, right)
        if isinstance(module, ParametrizationList) and any(isinstance(each, _SpectralNorm) for each in module):
            _refit_chain(module)


def _refit_chain(chain: ParametrizationList) -> None:
    """Each parametrisation receives what the one before gives."""
    names = ["original"] if chain.is_tensor else [f"original{index}" for index in range(chain.ntensors)]
    arguments = [getattr(chain, name) for name in names]
    for parametrisation in chain:
        if isinstance(parametrisation, _SpectralNorm) and arguments[0].ndim > 1:
            matrix = parametrisation._reshape_weight_to_matrix(arguments[0])
            _write_singular_vectors(matrix, parametrisation._u, parametrisation._v)
        arguments = [parametrisation(*arguments)]


def _write_singular_vectors(matrix: Tensor, left: Tensor, right: Tensor) -> None:
    # The weights of a training that diverged have none.
    if matrix.isfinite().all():
        lefts, _, rights = torch.linalg.svd(matrix.double(), full_matrices=False)
        left.copy_(lefts[:, 0])
        right.copy_(rights[0])
