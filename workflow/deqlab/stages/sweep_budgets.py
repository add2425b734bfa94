"""Score one trained model with each number of iterations allowed at test time."""

from pathlib import Path

import torch

from deqlab.analysis.probes import budget_policies
from deqlab.experiments.shift.jobs import SweepBudgets
from deqlab.experiments.shift.tables import BUDGETS
from deqlab.io.tables import Row
from deqlab.models.network import Network
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job import Job
from deqlab.stages.measured_model import MeasuredModel


@torch.no_grad()
def sweep_budgets(
    job: Job[SweepBudgets], worker: Worker, *, model: Path, outcome: Path, data: Path, budgets: Path
) -> None:
    rows: list[Row] = []
    if measured := MeasuredModel.open(job.settings, worker, model, outcome, data):
        for budget in job.settings.budgets:
            print(f"Budget {budget}", flush=True)
            for policy, probes in budget_policies(measured.network, job.settings.solvers, budget):
                for level in job.settings.test_levels:
                    scores = measured.scores(level, Network(measured.network.cell, policy))
                    rows += [row for probe in probes for row in measured.rows(level, scores, probe, budget=budget)]
    job.write_rows(budgets, BUDGETS, rows)


if __name__ == "__main__":
    run_on_device(sweep_budgets)
