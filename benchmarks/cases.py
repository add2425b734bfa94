"""The benchmark's problems: trained weights and a batch, with a preset's settings."""

from dataclasses import dataclass
from typing import Any

import torch

from deqlab.config.digests import digest_of
from deqlab.config.loading import load_config
from deqlab.config.training import Training
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.network import Network
from deqlab.models.storage import Blueprint, load_network, save_network
from deqlab.project import DEFAULT_CONFIG, PRESETS, SCRATCH
from deqlab.seeding import torch_stream
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import build_task
from deqlab.training.loop import fit
from deqlab.training.objective import task_objective


@dataclass(frozen=True)
class Recipe:
    """`solvers` are the tolerances and caps of the forward and backward solve, for both libraries."""

    experiment: str
    presets: tuple[str, ...]
    solvers: tuple[dict[str, Any], dict[str, Any]]
    depth: int
    training: dict[str, Any]
    scales: bool = True


# The residual rule and the relative one are those that both libraries have.
_SEQUENCE_SOLVERS = {"tol": 0.1, "max_iter": 24}, {"tol": 0.02, "max_iter": 12, "stop": "relative"}
CASES = {
    "mnist": Recipe(
        "blurry_mnist", ("paper",), ({"tol": 1e-3, "max_iter": 30}, {"tol": 4.2e-8, "max_iter": 30}), 30, {"steps": 600}
    ),
    "transformer": Recipe("copy", (), _SEQUENCE_SOLVERS, 8, {"steps": 800, "lr": 5e-3}),
    # Two cores cannot train this size, so its weights are only a few updates old.
    "transformer_paper": Recipe("copy", ("paper",), _SEQUENCE_SOLVERS, 6, {"steps": 30, "batch_size": 4}, scales=False),
}


class Case:
    def __init__(self, recipe: Recipe, device: torch.device) -> None:
        files = [DEFAULT_CONFIG, *(PRESETS / f"{name}.yaml" for name in recipe.presets)]
        experiment = load_config(files).shift_experiments[recipe.experiment]
        self.training, self.depth, self.scales, self.device = experiment.train, recipe.depth, recipe.scales, device
        self.task = build_task(experiment.task | ({"train_size": 5000} if "train_size" in experiment.task else {}))
        self.data = self.task.mixture("train", experiment.train_levels)
        self.batch = self.examples(self.training.batch_size)
        self.policy = Equilibrium(*({"method": "anderson", **solver} for solver in recipe.solvers))

        stack = {"class": "deqlab.models.unrolled:FixedDepth", "depth": recipe.depth}
        blueprint = Blueprint(self.task.problem(), experiment.cell, stack)
        training = Training(**self.training.model_dump() | {"epochs": None} | recipe.training)
        path = SCRATCH / f"benchmark-{digest_of([experiment.cell, stack, training.model_dump()])}.safetensors"
        if not path.exists():
            network: Network = blueprint.initialise(0).to(device)
            fit(network, task_objective(network, self.task, training.penalty), self.data, training, 0)
            save_network(path, network, blueprint, {})
        self.cell = load_network(path).cell.to(device)

    def examples(self, count: int) -> Examples:
        rows = torch.randint(len(self.data), (count,), generator=torch_stream("benchmark"))
        return self.task.collate(self.data[rows].to(self.device))
