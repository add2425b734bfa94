"""Time a Picard DEQ's budget sweep beside a bare loop, which iterates to the largest budget and scores at each.

Both take a second start for a few examples, which path independence needs. Only the sweep also solves at each budget.
Run it on an idle machine: python -m benchmarks.budgets
"""

import argparse

import torch

from benchmarks.measuring import interleaved_milliseconds
from deqlab.core.project import DEFAULT_CONFIG, PRESETS
from deqlab.experiments.shift.jobs import SweepBudgets
from deqlab.experiments.shift.study import offered_to_policy, policy_of
from deqlab.models.state import rows_of
from deqlab.models.storage import Blueprint
from deqlab.planning.config_files import load_config
from deqlab.stages.support.measured_model import MeasuredModel
from deqlab.stages.sweep_budgets import _ALIGNED_EXAMPLES, _level_scores
from deqlab.tasks.task import build_task

# The presets whose DEQ iterates plainly, each with one of its test levels.
LEVELS = {"long_copy": 20, "mazes": 5}


@torch.no_grad()
def compare(name: str, seconds: float) -> None:
    """With a tolerance of 0, the untrained DEQ runs to every cap, as a trained one does on a hard level."""
    overlay = {"experiments": {name: {"solver": {"tol": 0}}}}
    config = load_config([DEFAULT_CONFIG, PRESETS / f"{name}.yaml"], overlay)
    experiment, deq, level = config.shift_experiments[name], config.variants["deq"], LEVELS[name]
    task, policy = build_task(experiment.task), policy_of(deq, offered_to_policy(experiment, deq), None)
    network = Blueprint(task.problem(), experiment.cell or {}, policy).initialise(0).eval()
    cell, examples, budgets = network.cell, task.examples("test", level), sorted(experiment.budgets)
    settings = SweepBudgets(
        task=experiment.task,
        train_levels=[],
        test_levels=[level],
        batch_size=experiment.eval_batch_size,
        budgets=budgets,
        solvers={"picard": policy["solver"]},
    )
    measured = MeasuredModel(settings, network, task, {level: examples})

    def bare_loop() -> None:
        for index, batch in enumerate(map(task.collate, examples.batches(settings.batch_size))):
            injected = network.inject(batch.inputs)
            z = cell.initial_state(*injected)
            for call in range(1, budgets[-1] + 1):
                z = cell(z, *injected)
                if call in budgets:
                    task.score(cell.readout(z), batch)
            few = slice(max(_ALIGNED_EXAMPLES - index * settings.batch_size, 0))
            z, injected = z[few].roll(1, 0), rows_of(injected, few)
            for _ in range(budgets[-1] if len(z) else 0):
                z = cell(z, *injected)

    works = {"sweep": lambda: list(_level_scores(measured, settings, level)), "loop": bare_loop}
    sweep, loop = interleaved_milliseconds(works, torch.device("cpu"), seconds).values()
    print(f"| {name}, level {level} | {len(examples)} | {budgets} | {sweep:.0f} | {loop:.0f} | {sweep / loop:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=5, help="to spend timing each case")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    print("| | examples | budgets | sweep (ms) | bare loop (ms) | times the loop's |\n" + "|---" * 6 + "|")
    for name in LEVELS:
        compare(name, arguments.seconds)


if __name__ == "__main__":
    main()
