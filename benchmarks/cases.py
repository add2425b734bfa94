"""The benchmark's problems: trained weights and a batch, with a preset's settings."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from deqlab.config.training import Training
from deqlab.core.project import DEFAULT_CONFIG, PRESETS, SCRATCH
from deqlab.experiments.shift.variants import POLICIES
from deqlab.io.downloads import download_mnist
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.network import Network
from deqlab.models.storage import Blueprint, load_network, save_network
from deqlab.models.unrolled import FixedDepth
from deqlab.planning.config_files import load_config
from deqlab.planning.digests import digest_of
from deqlab.seeding import torch_stream
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import build_task
from deqlab.training.loop import fit
from deqlab.training.objective import task_objective


@dataclass(frozen=True)
class Recipe:
    """`solvers` are the forward and backward settings of both libraries, and `depth` is the baseline's.

    The weights are trained as a stack for `pretraining` updates, then as a DEQ for `training`.
    `changes` overlay the experiment's settings.
    """

    experiment: str
    presets: tuple[str, ...]
    solvers: tuple[dict[str, Any], dict[str, Any]]
    depth: int
    pretraining: int
    training: int
    batch_size: int | None = None
    n_batches: int = 8
    changes: dict[str, Any] = field(default_factory=dict)


# The residual rule and the relative one are those that both libraries have.
_MNIST_SOLVERS = {"tol": 1e-3, "max_iter": 30}, {"tol": 4.2e-8, "max_iter": 30, "stop": "residual"}
_SEQUENCE_SOLVERS = {"tol": 0.03, "max_iter": 32}, {"tol": 0.02, "max_iter": 12, "stop": "relative"}
# Stated here, so that the measure does not move with the default run's Copy.
_SHORT_COPY = {
    "cell": {"positions": "distance"},
    "train_levels": [3, 4, 5, 6],
    "test_levels": [3, 4, 5, 6],
    "pretrain": {"depth": 6, "train": {"lr": 5e-3}},
}
CASES = {
    "mnist": Recipe("blurry_mnist", ("paper",), _MNIST_SOLVERS, depth=30, pretraining=0, training=2500),
    "transformer": Recipe("copy", (), _SEQUENCE_SOLVERS, depth=12, pretraining=1500, training=300, changes=_SHORT_COPY),
    # A CPU cannot train this size, so its weights are a few updates old and its batch is small.
    "transformer_paper": Recipe(
        "copy", ("paper",), _SEQUENCE_SOLVERS, depth=6, pretraining=20, training=3, batch_size=6, n_batches=2
    ),
}


def mnist_source(source: str) -> str:
    if source != "download":
        return source
    folder = Path(load_config([DEFAULT_CONFIG]).data_dir) / "mnist"
    download_mnist(folder)
    return str(folder)


class Case:
    """The first of `batches` is the one that is timed. `mnist` is a source as in the config."""

    def __init__(self, recipe: Recipe, device: torch.device, mnist: str = "download") -> None:
        files = [DEFAULT_CONFIG, *(PRESETS / f"{name}.yaml" for name in recipe.presets)]
        config = load_config(files, {"experiments": {recipe.experiment: recipe.changes}})
        experiment = config.shift_experiments[recipe.experiment]
        self.training, self.depth, self.device = experiment.train, recipe.depth, device
        self.batch_size = recipe.batch_size or self.training.batch_size
        options = {"source": mnist_source(mnist)} if recipe.experiment == "blurry_mnist" else {"train_size": 5000}
        self.task = build_task(experiment.task | options)
        self.data = self.task.mixture("train", experiment.train_levels)
        self.batches = [self.examples(self.batch_size, index) for index in range(recipe.n_batches)]
        forward, backward = ({"method": "anderson", **solver} for solver in recipe.solvers)
        self.policy = Equilibrium(forward, backward)

        deq = {"class": POLICIES["equilibrium"], "solver": forward, "backward": backward}
        blueprint = Blueprint(self.task.problem(), experiment.cell or {}, deq)
        path = SCRATCH / f"benchmark-{digest_of([experiment.model_dump(), asdict(recipe), options])}.safetensors"
        if not path.exists():
            network = blueprint.initialise(0).to(device)
            pretrain = experiment.pretrain
            if pretrain:
                stack = Network(network.cell, FixedDepth(pretrain.depth))
                self._train(stack, pretrain.train, recipe.pretraining)
            self._train(network, experiment.train, recipe.training)
            save_network(path, network, blueprint, {})
        self.cell = load_network(path).cell.to(device)

    def _train(self, network: Network, settings: Training, steps: int) -> None:
        changes = {"epochs": None, "steps": steps, "schedule": "cosine", "batch_size": self.batch_size}
        # A case may train for fewer steps than the experiment's warm-up.
        training = Training.model_validate(settings.model_dump() | changes | {"decay_after_warmup": False})
        fit(network, task_objective(network, self.task, training), self.data, training, 0)

    def examples(self, count: int, index: int = 0) -> Examples:
        rows = torch.randint(len(self.data), (count,), generator=torch_stream("benchmark", index))
        return self.task.collate(self.data[rows].to(self.device))
