"""Time updates of the `paper` preset as the pipeline takes them: its cell, batch, solvers and loss.

Run it on an idle machine: python -m benchmarks.update [--device cuda] [experiment ...]
"""

import argparse
import itertools
import statistics
import time

import torch

from benchmarks.cases import mnist_source
from benchmarks.measuring import peak_megabytes
from deqlab.core.project import DEFAULT_CONFIG, PRESETS
from deqlab.models.cell import build_cell
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.network import Network
from deqlab.models.policy import DepthPolicy
from deqlab.models.unrolled import FixedDepth
from deqlab.planning.config_files import load_config
from deqlab.seeding import seed_globals
from deqlab.tasks.task import build_task
from deqlab.training.loop import fit
from deqlab.training.objective import task_objective

EXPERIMENTS = ("blurry_mnist", "copy", "rewrite")


def time_updates(name: str, device: torch.device, mnist: str, stack_updates: int, deq_updates: int) -> None:
    """Train the cell as a stack and then as a DEQ. Print the median over the later half of each one's updates."""
    experiment = load_config([DEFAULT_CONFIG, PRESETS / "paper.yaml"]).shift_experiments[name]
    options = {"source": mnist_source(mnist)} if name == "blurry_mnist" else {"train_size": 2000}
    task = build_task(experiment.task | options)
    data = task.mixture("train", experiment.train_levels)
    seed_globals("weights", 0)
    cell = build_cell(experiment.cell or {}, task.problem()).to(device)

    def row(label: str, policy: DepthPolicy, steps: int) -> None:
        network, stamps = Network(cell, policy), []
        training = experiment.train.model_copy(update={"epochs": None, "steps": steps, "warmup_steps": 0})
        objective = task_objective(network, task, training)

        def stamp(*_: int) -> None:
            torch.get_device_module(device).synchronize()
            stamps.append(time.perf_counter())

        last = fit(network, objective, data, training, 0, on_step=stamp).curve[-1]
        later = stamps[len(stamps) // 2 :]
        milliseconds = 1000 * statistics.median(end - start for start, end in itertools.pairwise(later))
        batch = data[torch.randperm(len(data))[: training.batch_size]].to(device)
        network.train()
        peak = peak_megabytes(lambda: objective(batch)[0].backward(), device)
        iterations = " and ".join(f"{last[key]:.0f}" for key in ("iterations", "backward_iterations") if key in last)
        print(
            f"| {name}, {label} | {training.batch_size} | {iterations} | {milliseconds:.1f} | {peak:.0f} |", flush=True
        )

    depth = experiment.pretrain.depth if experiment.pretrain else int(experiment.depth)
    row("unrolled", FixedDepth(depth), stack_updates)
    row("DEQ", Equilibrium(experiment.solver.model_dump(), experiment.backward), deq_updates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", nargs="*", default=EXPERIMENTS, help=", ".join(EXPERIMENTS))
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--stack-updates", type=int, default=500, help="at least 4")
    parser.add_argument("--deq-updates", type=int, default=60, help="at least 4")
    parser.add_argument("--mnist", default="download", help="download, bundled, or a folder of IDX files")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    torch.set_flush_denormal(True)
    print("| | batch | iterations, forward and backward | update (ms) | peak (MB) |\n" + "|---" * 5 + "|")
    for name in arguments.experiments:
        time_updates(name, arguments.device, arguments.mnist, arguments.stack_updates, arguments.deq_updates)


if __name__ == "__main__":
    main()
