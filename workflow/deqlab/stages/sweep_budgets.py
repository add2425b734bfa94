"""Score one trained model with each number of iterations allowed at test time, and its path independence."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch

from deqlab.analysis.probes import budget_policies, joined, sharing_passes
from deqlab.analysis.scoring import task_scorer
from deqlab.analysis.stability import alignment
from deqlab.experiments.shift.jobs import SweepBudgets
from deqlab.experiments.shift.tables import BUDGETS
from deqlab.io.tables import Row
from deqlab.models.policy import Settled
from deqlab.models.state import flat
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job import Job
from deqlab.stages.support.measured_model import MeasuredModel, write_scores
from deqlab.training.measuring import Scores, measure_batch, model_batches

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
    measured = MeasuredModel.open(job.settings, worker, model, outcome, data)
    if measured:
        for level in job.settings.test_levels:
            print(f"Level {level}", flush=True)
            for budget, probes, scores in _level_scores(measured, job.settings, level):
                rows += [row for probe in probes for row in measured.example_rows(level, scores, probe, budget=budget)]
    write_scores(job, BUDGETS, rows, budgets, budgets_by_example)


def _level_scores(
    measured: MeasuredModel, settings: SweepBudgets, level: Any
) -> Iterator[tuple[int, list[str], Scores]]:
    """Yield each budget with the probes that act alike there, and their scores."""
    cases = [
        (budget, policy, probes)
        for budget in settings.budgets
        for policy, probes in budget_policies(measured.network, settings.solvers, budget)
    ]
    networks = sharing_passes(measured.network, [policy for _, policy, _ in cases])
    task, scorer = measured.task, task_scorer(measured.task, settings.metrics)
    batches: list[list[Scores]] = [[] for _ in cases]
    for index, batch in enumerate(measured.tests[level].batches(settings.batch_size)):
        scored: list[tuple[Settled, Scores]] = []
        (collated,) = model_batches(measured.network, task, batch, settings.batch_size)
        for (budget, _, probes), network, scores in zip(cases, networks, batches, strict=True):
            # A copy, since a cell may change its inputs in place.
            settled = network.settle(collated.inputs.clone())
            latest = _known_scores(settled, scored) or measure_batch(network, task, collated, settled, scorer)
            scored.append((settled, latest))
            scores.append(dict(latest))
            # Plain iteration never stops early, so every model gets the same time to forget its start.
            if budget == settings.budgets[-1] and "picard" in probes:
                few = batch[: max(_ALIGNED_EXAMPLES - index * settings.batch_size, 0)]
                scores[-1]["alignment"] = alignment(network, task, few, settings.batch_size)
    for (budget, _, probes), scores in zip(cases, batches, strict=True):
        yield budget, probes, joined(scores)


def _known_scores(settled: Settled, scored: Iterable[tuple[Settled, Scores]]) -> Scores | None:
    """Return the scores of an equal state, as when a plain solve stops no sample early, or two budgets both suffice."""
    for other, scores in scored:
        if torch.equal(settled.diverged, other.diverged) and torch.equal(flat(settled.state), flat(other.state)):
            known = scores | {"iterations": settled.iterations, "converged": settled.converged}
            return {name: values.double().cpu() for name, values in known.items() if values is not None}
    return None


if __name__ == "__main__":
    run_on_device(sweep_budgets)
