"""Time the `paper` preset's updates on the GPU in each precision, and print what its training costs, as Markdown.

The arguments are how many updates to time of an unrolled model, and of a DEQ. Each line is printed once it is known.
"""

import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import get_args

import torch

from benchmarks.measuring import seconds
from benchmarks.update import Timing, time_updates
from deqlab.config.job import Compute
from deqlab.config.precision import Precision
from deqlab.config.training import Training
from deqlab.core.project import DEFAULT_CONFIG, PRESETS
from deqlab.experiments.bounds.settings import Bounds
from deqlab.experiments.run_config import RunConfig
from deqlab.experiments.shift.settings import Experiment
from deqlab.models.cell import build_cell
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.network import Network
from deqlab.planning.config_files import load_config
from deqlab.stages.device import claim_device
from deqlab.tasks.mnist import Mnist
from deqlab.tasks.task import build_task, unshifted_examples
from deqlab.training.batches import count_updates
from deqlab.training.loop import fit
from deqlab.training.objective import task_objective

_MNIST_TRAINING_IMAGES = 60_000
_METHOD = """\
Hours are the preset's updates times the time of one, with one job on the GPU at a time. An unrolled model's time is \
scaled by its depth. These DEQs are barely trained, and trained ones may need more iterations: the last column scales \
each solve, and each depth that follows from one, to its cap. Evaluation and the bound's constants are not counted. \
`deqlab estimate --configfile paper` times those too, once the data is downloaded."""


@dataclass(frozen=True)
class Item:
    """All `updates` of one kind of model in the preset. Times are those of one update."""

    name: str
    updates: int
    seconds: float
    seconds_at_cap: float
    note: str = ""

    @property
    def hours(self) -> tuple[float, float]:
        return self.updates * self.seconds / 3600, self.updates * self.seconds_at_cap / 3600


def shift_items(config: RunConfig, name: str, stack: Timing, deq: Timing) -> Iterator[Item]:
    """Yield what each variant of an experiment costs, and its pretraining, from the two timings of `time_updates`."""
    experiment = config.shift_experiments[name]
    seeds, per_layer = len(experiment.seeds), stack.seconds / stack.iterations
    if experiment.pretrain:
        updates = seeds * _updates(experiment, experiment.pretrain.train)
        yield Item(f"{name}, pretraining", updates, stack.seconds, stack.seconds, f"{stack.peak_megabytes:,.0f} MB")
    cap, backward_cap = (experiment.solver_for(config.variants["deq"], key).max_iter for key in ("solver", "backward"))
    for label in experiment.variants:
        variant = config.variants[label]
        grid = experiment.grid_for(variant)
        trials = math.prod(map(len, grid.values())) if grid else 0
        updates = (seeds + trials) * _updates(experiment, experiment.training_for(variant))
        if variant.policy == "equilibrium":
            at_cap = deq.seconds * (cap + backward_cap) / (deq.iterations + (deq.backward_iterations or 0))
            yield Item(f"{name}, {label}", updates, deq.seconds, at_cap, _describe(deq))
            continue
        depth = variant.depth or experiment.depth
        depths = (deq.iterations, cap) if depth == "auto" else (depth, depth)
        now, most = ((layers + 1) / 2 if variant.policy == "stochastic" else layers for layers in depths)
        yield Item(f"{name}, {label}", updates, per_layer * now, per_layer * most, f"{now:.0f} layers")


def _updates(experiment: Experiment, training: Training) -> int:
    if training.steps:
        return training.steps
    task = build_task(experiment.task)
    if isinstance(task, Mnist):
        # The whole set may not be here yet.
        examples = round(_MNIST_TRAINING_IMAGES * (1 - task.validation_share))
        return count_updates(training, min(examples, task.max_train or examples))[0]
    return count_updates(training, len(task.mixture("train", experiment.train_levels)))[0]


def _describe(deq: Timing) -> str:
    assert deq.tolerances
    solves = f"{deq.iterations:.0f} and {deq.backward_iterations:.0f} iterations"
    tolerances = " and ".join(f"{tolerance:g}" for tolerance in deq.tolerances)
    return f"{solves} at tolerances {tolerances}, {deq.converged:.0%} converged, {deq.peak_megabytes:,.0f} MB"


def bounds_items(bounds: Bounds, device: torch.device, updates: int) -> Iterator[Item]:
    """Yield what the networks cost whose gaps are measured. They have no other precision than float32."""
    solver = bounds.solver.resolved()
    policy = Equilibrium(solver.model_dump(), bounds.solver.backward(bounds.backward).model_dump())
    training = bounds.train.model_copy(update={"steps": updates, "epochs": None, "warmup_steps": 0})
    total = len(bounds.seeds) * sum(count_updates(bounds.train, size)[0] for size in bounds.n_samples)
    for dataset, component in bounds.datasets.items():
        task = build_task(component).stand_in()
        examples, _ = unshifted_examples(task)
        for architecture, cell in bounds.architectures.items():
            network = Network(build_cell(cell, task.problem()), policy).to(device)
            train = partial(fit, network, task_objective(network, task, training), examples, training, 0)
            # This one also loads the kernels.
            last = train().curve[-1]
            each = seconds(train, device) / updates
            calls = last["iterations"] + last["backward_iterations"]
            at_cap = each * (policy.solver.max_iter + policy.backward.max_iter) / calls
            yield Item(f"bounds, {architecture} on {dataset}", total, each, at_cap, "always float32")


def main() -> None:
    stack_updates, deq_updates = map(int, sys.argv[1:])
    config = load_config([DEFAULT_CONFIG, PRESETS / "paper.yaml"])
    torch.set_num_threads(config.compute.threads)
    print(_METHOD)
    with claim_device(Compute()) as device:
        bounds: list[Item] = []
        for precision in get_args(Precision):
            if precision != "float32" and device.type == "cuda" and torch.cuda.get_device_capability(device) < (8, 0):
                print(f"\nThis GPU has no {precision}, which needs compute capability 8.0.")
                continue
            print(f"\n### {precision}\n\n| model | measured | updates | update (ms) | GPU hours | at the caps |")
            print("|---" * 6 + "|")
            items: list[Item] = []
            for name in config.shift_experiments:
                timings = time_updates(name, device, precision, stack_updates=stack_updates, deq_updates=deq_updates)
                items += map(_printed, shift_items(config, name, *timings))
            bounds = bounds or (list(bounds_items(config.bounds, device, deq_updates)) if config.bounds else [])
            items += map(_printed, bounds)
            hours, at_caps = (sum(column) for column in zip(*(item.hours for item in items), strict=True))
            print(f"| **total** | | {sum(item.updates for item in items):,} | | **{hours:,.1f}** | {at_caps:,.1f} |")


def _printed(item: Item) -> Item:
    hours = " | ".join(f"{hours:,.1f}" for hours in item.hours)
    print(f"| {item.name} | {item.note} | {item.updates:,} | {1000 * item.seconds:,.1f} | {hours} |")
    return item


if __name__ == "__main__":
    main()
