"""All that changes during training: the network, the optimiser and the recipes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any

import torch
from torch import Tensor, nn

from deqlab.config.training import Training
from deqlab.io.nested import put_together, take_apart
from deqlab.migrations.checkpoints import CHECKPOINT_FORMAT, upgrade_checkpoint
from deqlab.models.network import Network
from deqlab.tasks.task import Task
from deqlab.training.checkpoint import Checkpoint
from deqlab.training.derived import refit_spectral_norms, running_statistics
from deqlab.training.measuring import device_of
from deqlab.training.optimizer import FindWeights, Optimizer
from deqlab.training.recipe import Recipe, overrides


class TrainingState:
    """The recipes must have begun, since the optimiser also trains their weights.

    `find_outer` gives the weights of the input layer and the head. `pass_batches` runs the network on training data.
    """

    def __init__(
        self,
        network: Network,
        recipes: Sequence[Recipe],
        settings: Training,
        find_outer: FindWeights,
        pass_batches: Callable[[], None],
    ) -> None:
        self._pass_batches = pass_batches
        self.network, self.recipes, self.device = network, recipes, device_of(network)
        self.of_recipes = nn.ModuleList(map(_modules_of, recipes)).to(self.device)
        weights = dict(network.named_parameters())
        shared = set(map(id, weights.values()))
        weights |= {name: each for name, each in self.of_recipes.named_parameters("recipes") if id(each) not in shared}
        self._weight_names, self.weights = list(weights), list(weights.values())
        self.optimizer = Optimizer(self.weights, settings, find_outer)

    def save(self, checkpoint: Checkpoint, progress: Mapping[str, Any]) -> None:
        tensors = self._module_tensors()
        recipes = [take_apart(_values_of(recipe), type(recipe).__name__, tensors) for recipe in self.recipes]
        optimizer = take_apart(self.optimizer.state_dict(), "the optimizer's state", tensors)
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
        progress: dict[str, Any] = header["progress"]
        return progress

    def _module_tensors(self) -> dict[str, Tensor]:
        return self.network.state_dict() | self.of_recipes.state_dict(prefix="recipes.")

    @property
    def tests_other_weights(self) -> bool:
        of_recipes = any(overrides(recipe, "tested_weights") for recipe in self.recipes)
        return of_recipes or self.optimizer.tests_other_weights

    @torch.no_grad()
    def load_tested_weights(self) -> None:
        """The network must be in training mode, where the frozen parts can be told from the others."""
        if not self.tests_other_weights:
            return
        if self.optimizer.tests_other_weights:
            self.optimizer.eval()
            if running_statistics(self.network):
                # They are those of the weights in training, so the authors of such optimisers gather them anew.
                self._pass_batches()
        weights = self.network.state_dict()
        # The average is the last recipe. It goes first here, so that the user's recipe receives it.
        for recipe in reversed(self.recipes):
            weights = recipe.tested_weights(weights)
        self.network.load_state_dict(weights)
        # An average of weights that meet a constraint, such as a norm of 1, need not meet it.
        self.network.project()
        refit_spectral_norms(self.network)

    @contextmanager
    def as_tested(self) -> Iterator[None]:
        """Give the network the weights that would be tested. Whatever the block does to them is undone."""
        modules = self.network, self.of_recipes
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


_OF_EVERY_MODULE = frozenset(vars(nn.Module()))


def _values_of(recipe: Recipe) -> dict[str, Any]:
    """Return a recipe's other attributes. Functions, paths and the task cannot change, and are left out."""
    skipped = _OF_EVERY_MODULE if isinstance(recipe, nn.Module) else ()
    return {
        name: value
        for name, value in vars(recipe).items()
        if name not in skipped and not callable(value) and not isinstance(value, nn.Parameter | Task | PurePath)
    }
