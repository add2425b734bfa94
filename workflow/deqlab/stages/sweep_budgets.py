"""Score one trained model with each number of iterations allowed at test time, and its path independence."""

from pathlib import Path

import torch

from deqlab.analysis.alignment import alignment
from deqlab.analysis.probes import budget_policies
from deqlab.analysis.resuming import Resuming, joined
from deqlab.experiments.shift.jobs import SweepBudgets
from deqlab.experiments.shift.tables import BUDGETS
from deqlab.io.tables import Row
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job import Job
from deqlab.stages.measured_model import MeasuredModel, write_scores

_ALIGNED_EXAMPLES = 16


@torch.no_grad()
def sweep_budgets(
    job: Job[SweepBudgets],
    worker: Worker,
    *,
    model: Path,
    outcome: Path,
    data: Path,
    budgets: Path,
    budgets_by_example: Path,
) -> None:
    rows: list[Row] = []
    if measured := MeasuredModel.open(job.settings, worker, model, outcome, data):
        network, size = measured.network, job.settings.batch_size
        networks: list[Resuming] = []
        labels = []
        for budget in job.settings.budgets:
            for policy, probes in budget_policies(network, job.settings.solvers, budget):
                networks.append(Resuming(network.cell, policy, networks, network.iteration))
                labels.append((budget, probes))
        for level in job.settings.test_levels:
            print(f"Level {level}", flush=True)
            # Batch by batch, so that each budget goes on from the one before.
            batches = [
                [measured.score(each, batch) for each in networks] for batch in measured.tests[level].batches(size)
            ]
            for (budget, probes), each, parts in zip(labels, networks, zip(*batches, strict=True), strict=True):
                scores = joined(parts)
                # Plain iteration never stops early, so every model gets the same time to forget its start.
                if budget == job.settings.budgets[-1] and "picard" in probes:
                    few = measured.tests[level][:_ALIGNED_EXAMPLES]
                    scores["alignment"] = alignment(each, measured.task, few, size)
                rows += [row for probe in probes for row in measured.example_rows(level, scores, probe, budget=budget)]
    write_scores(job, BUDGETS, rows, budgets, budgets_by_example)


if __name__ == "__main__":
    run_on_device(sweep_budgets)
