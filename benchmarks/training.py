"""Time training updates beside the same updates without one of their optimisations, and check that they agree.

Run it on an idle machine: python -m benchmarks.training [--device cuda] [case ...]
"""

import argparse
import copy
import itertools
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.measuring import interleaved_milliseconds
from deqlab.config.training import Training
from deqlab.core.project import DEFAULT_CONFIG, PRESETS
from deqlab.experiments.shift.study import offered_to_policy, policy_of
from deqlab.models.arithmetic import turn_off_tf32
from deqlab.models.baselines import CNN
from deqlab.models.cell import Cell
from deqlab.models.network import Network
from deqlab.models.passes import Iteration
from deqlab.models.plain import Plain, PlainCell
from deqlab.models.storage import Blueprint
from deqlab.models.transformer import fused, packing
from deqlab.models.unrolled import FixedDepth
from deqlab.planning.config_files import load_config
from deqlab.tasks.examples import Examples
from deqlab.tasks.mnist import Mnist
from deqlab.tasks.task import Task, build_task, counted_mixture
from deqlab.training.batches import LevelRows, rows_of_levels
from deqlab.training.loop import _Trainer
from deqlab.training.objective import task_objective


@dataclass(frozen=True)
class Case:
    """The `baseline` has the weights of `network`, and runs within `without`. A round is so many `updates`."""

    network: Network
    baseline: Network
    task: Task
    examples: Examples
    training: Training
    updates: int
    level_rows: LevelRows | None = None
    without: Callable[[], AbstractContextManager[Any]] = nullcontext


def of_preset(preset: str, name: str, variant: str, updates: int, changes: Mapping[str, Any]) -> Case:
    config = load_config([DEFAULT_CONFIG, PRESETS / f"{preset}.yaml"], {"experiments": {name: changes}})
    experiment, settings = config.shift_experiments[name], config.variants[variant]
    task = build_task(experiment.task)
    policy = policy_of(settings, offered_to_policy(experiment, settings), None)
    blueprint = Blueprint(task.problem(), experiment.cell or {}, policy)
    examples, counts = counted_mixture(task, "train", experiment.train_levels)
    networks = blueprint.initialise(0), blueprint.initialise(0)
    return Case(*networks, task, examples, experiment.train, updates, rows_of_levels(counts or []))


def long_copy() -> Case:
    """The baseline has the transformer's kernels only up to 48 tokens. A round has one batch of each level."""
    case = of_preset("long_copy", "long_copy", "deq", 7, {"task": {"train_size": 16}})
    return replace(case, without=lambda: mock.patch.object(fused, "_MAX_TOKENS", 48))


def padding() -> Case:
    """One batch with the paper's shares of lengths, through two of its layers. The baseline computes the padding."""
    case = of_preset("paper", "copy", "fixed", 1, {"task": {"train_size": 15}, "depth": 2})
    return replace(case, without=lambda: mock.patch.object(packing, "_MIN_WIDTH", 10**9))


class UsualCNN(CNN):
    """The same function, with the channels first in memory and each ReLU before its pooling."""

    def forward(self, inputs: Tensor) -> Tensor:
        for first in range(0, len(self.blocks), 4):
            convolution, norm, pooling, relu = (self.blocks[first + offset] for offset in range(4))
            inputs = pooling(relu(norm(convolution(inputs))))
        return self.head(self.dropout(inputs.flatten(1)))


def on_digits(network: Network, baseline: Network) -> Case:
    baseline.load_state_dict(network.state_dict())
    task = Mnist(source="bundled", max_train=500)
    return Case(network, baseline, task, task.examples("train", 2), Training(), 5)


def cnn() -> Case:
    problem = Mnist(source="bundled").problem()
    return on_digits(*(Network(PlainCell(kind(problem)), Plain()) for kind in (CNN, UsualCNN)))


class GatedMixer(Cell):
    """An MLP-mixer on 16 patches of a digit, with SwiGLU layers and RMSNorm, as in recursive reasoning models."""

    def __init__(self, width: int = 64, patches: int = 16) -> None:
        super().__init__()
        self.input, self.head = nn.Conv2d(1, width, 7, stride=7), nn.Linear(width, 10)
        self.token_in, self.token_out = nn.Linear(patches, 4 * patches), nn.Linear(2 * patches, patches)
        self.channel_in, self.channel_out = nn.Linear(width, 4 * width), nn.Linear(2 * width, width)
        self.token_norm, self.channel_norm = nn.RMSNorm(width), nn.RMSNorm(width)

    def embed(self, inputs: Tensor) -> Tensor:
        return self.input(inputs).flatten(2).mT.contiguous()

    def forward(self, z: Tensor, u: Tensor) -> Tensor:
        z = z + u
        z = self.token_norm(z + self.token_out(gated(self.token_in(z.mT))).mT)
        return self.channel_norm(z + self.channel_out(gated(self.channel_in(z))))

    def readout(self, z: Tensor) -> Tensor:
        return self.head(z.mean(1))


def gated(both: Tensor) -> Tensor:
    gate, value = both.chunk(2, -1)
    return functional.silu(gate) * value


def mixer() -> Case:
    cell = GatedMixer()
    return on_digits(Network(cell, FixedDepth(6), Iteration(compile=True)), Network(copy.deepcopy(cell), FixedDepth(6)))


CASES = {"long_copy": long_copy, "padding": padding, "cnn": cnn, "mixer": mixer}


def compare(name: str, device: torch.device, budget: float) -> None:
    torch.manual_seed(0)
    case = CASES[name]()

    def rounds(network: Network, context: Callable[[], AbstractContextManager[Any]]) -> Callable[[], list[float]]:
        objective = task_objective(network.to(device).train(), case.task, case.training)
        trainer, numbers = (
            _Trainer(network, objective, case.examples, case.training, 0, case.level_rows),
            itertools.count(),
        )

        def work() -> list[float]:
            with context():
                return [trainer.update(next(numbers) % trainer.budget.limit)["loss"] for _ in range(case.updates)]

        return work

    works = {"deqlab": rounds(case.network, nullcontext), "baseline": rounds(case.baseline, case.without)}
    # This first round also compiles.
    losses, expected = (torch.tensor(work()) for work in works.values())
    ours, baseline = (time / case.updates for time in interleaved_milliseconds(works, device, budget).values())
    difference = (losses / expected - 1).abs().max()
    print(f"| {name} | {ours:.1f} | {baseline:.1f} | {baseline / ours:.2f} | {difference:.0e} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--seconds", type=float, default=5, help="to spend timing each case")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    turn_off_tf32()
    print("| | update (ms) | baseline (ms) | speed-up | relative difference of the first losses |\n" + "|---" * 5 + "|")
    for name in arguments.cases:
        compare(name, arguments.device, arguments.seconds)


if __name__ == "__main__":
    main()
