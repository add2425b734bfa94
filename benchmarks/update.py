"""Time updates of the `paper` preset as the pipeline takes them: its cell, batch, solvers and loss.

Run it on an idle machine: python -m benchmarks.update [--device cuda] [--precision tf32] [experiment ...]
"""

import argparse
import itertools
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

import torch

from benchmarks.measuring import peak_megabytes
from deqlab.config.precision import Precision, reachable_tolerance
from deqlab.core.project import DEFAULT_CONFIG, PRESETS
from deqlab.experiments.shift.settings import Experiment
from deqlab.experiments.shift.variants import Variant
from deqlab.models.arithmetic import turn_off_tf32
from deqlab.models.cell import build_cell
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.network import Network
from deqlab.models.passes import Iteration
from deqlab.models.policy import DepthPolicy
from deqlab.models.state import flat
from deqlab.models.unrolled import FixedDepth
from deqlab.planning.config_files import load_config
from deqlab.seeding import seed_globals
from deqlab.tasks.task import build_task
from deqlab.training.loop import fit
from deqlab.training.objective import task_objective

EXPERIMENTS = ("blurry_mnist", "copy", "rewrite")


@dataclass(frozen=True)
class Timing:
    """One model's updates. The iterations and the share that `converged` are those of the last ones.

    Attributes:
        model: "unrolled" or "DEQ".
        seconds: The median time of an update, over the later half.
        tolerances: A DEQ's, forward and backward.
    """

    model: str
    batch_size: int
    seconds: float
    peak_megabytes: float
    iterations: float
    backward_iterations: float | None
    converged: float | None
    tolerances: tuple[float, float] | None


def time_updates(
    name: str,
    device: torch.device,
    precision: Precision = "float32",
    *,
    stack_updates: int = 500,
    deq_updates: int = 60,
    compile: bool = False,
    mnist: str = "bundled",
) -> Iterator[Timing]:
    """Train the cell of one of the `paper` preset's experiments as a stack and then as a DEQ, and time each.

    A tolerance that the precision cannot reach is replaced by the one that the preflight would suggest.

    Args:
        name: One of `EXPERIMENTS`.
        device: Where to train.
        precision: As in the config.
        stack_updates: How many updates the stack gets, at least 4.
        deq_updates: The same for the DEQ.
        compile: As in the config.
        mnist: `bundled`, or a folder of IDX files.
    """
    turn_off_tf32()
    experiment = load_config([DEFAULT_CONFIG, PRESETS / "paper.yaml"]).shift_experiments[name]
    task = build_task(experiment.task | ({"source": mnist} if name == "blurry_mnist" else {"train_size": 2000}))
    data, iteration = task.mixture("train", experiment.train_levels), Iteration(precision=precision, compile=compile)
    seed_globals("weights", 0)
    cell = build_cell(experiment.cell or {}, task.problem()).to(device)

    def timed(model: str, policy: DepthPolicy, steps: int) -> Timing:
        network, stamps = Network(cell, policy, iteration), []
        training = experiment.train.model_copy(update={"epochs": None, "steps": steps, "warmup_steps": 0})
        objective = task_objective(network, task, training)

        def stamp(*_: int) -> None:
            torch.get_device_module(device).synchronize()
            stamps.append(time.perf_counter())

        last = fit(network, objective, data, training, 0, on_step=stamp).curve[-1]
        seconds = statistics.median(end - start for start, end in itertools.pairwise(stamps[len(stamps) // 2 :]))
        batch = data[torch.randperm(len(data))[: training.batch_size]].to(device)
        network.train()
        peak = peak_megabytes(lambda: objective(batch)[0].backward(), device)
        tolerances = (policy.solver.tol, policy.backward.tol) if isinstance(policy, Equilibrium) else None
        solves = last["iterations"], last.get("backward_iterations"), last.get("converged")
        return Timing(model, training.batch_size, seconds, peak, *solves, tolerances)

    stack = FixedDepth(experiment.pretrain.depth if experiment.pretrain else int(experiment.depth))
    yield timed("unrolled", stack, stack_updates)
    longest = task.collate(task.probe_batch(max(experiment.test_levels)).to(device)).inputs
    state_size = flat(Network(cell, stack).eval().begin(longest).start).shape[1]
    yield timed("DEQ", _equilibrium(experiment, precision, state_size), deq_updates)


def _equilibrium(experiment: Experiment, precision: Precision, state_size: int) -> Equilibrium:
    deq = Variant(policy="equilibrium")
    forward, backward = experiment.solver_for(deq, "solver"), experiment.solver_for(deq, "backward")
    return Equilibrium(
        forward.model_dump() | {"tol": reachable_tolerance(forward, precision, state_size)},
        backward.model_dump() | {"tol": reachable_tolerance(backward, precision, None)},
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", nargs="*", default=EXPERIMENTS, help=", ".join(EXPERIMENTS))
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--stack-updates", type=int, default=500, help="at least 4")
    parser.add_argument("--deq-updates", type=int, default=60, help="at least 4")
    parser.add_argument("--precision", choices=get_args(Precision), default="float32")
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--mnist", default="bundled", help="bundled, or a folder of IDX files")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    torch.set_flush_denormal(True)
    options = {key: getattr(arguments, key) for key in ("stack_updates", "deq_updates", "compile", "mnist")}
    print("| | batch | iterations, forward and backward | update (ms) | peak (MB) |\n" + "|---" * 5 + "|")
    for name in arguments.experiments:
        for timing in time_updates(name, arguments.device, arguments.precision, **options):
            counts = (f"{count:.0f}" for count in (timing.iterations, timing.backward_iterations) if count)
            print(
                f"| {name}, {timing.model} | {timing.batch_size} | {' and '.join(counts)} "
                f"| {1000 * timing.seconds:.1f} | {timing.peak_megabytes:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
