"""The clock here counts work, so that a shortened loop must read exactly as the whole one."""

from pathlib import Path

import pytest
import torch

from deqlab.commands.estimating import shortcuts
from deqlab.commands.estimating.plan import Plan, PlannedJob
from deqlab.commands.estimating.stand_in import StandIn
from deqlab.commands.estimating.timing import Cost, Timing
from deqlab.commands.estimating.totals import Totals, about_untimed
from deqlab.config.training import Training
from deqlab.core.problem import Problem
from deqlab.models.storage import Blueprint
from deqlab.tasks.examples import Examples
from deqlab.training import loop
from deqlab.training.snapshots import Snapshots

EXAMPLES = Examples(torch.ones(1000, 3), torch.zeros(1000, dtype=torch.int64))


@pytest.fixture
def work(monkeypatch):
    """A list of the work that was really done. What the shortcuts replace is put back afterwards."""
    monkeypatch.setattr(loop, "fit", loop.fit)
    monkeypatch.setattr(Examples, "batches", Examples.batches)
    return []


@pytest.mark.parametrize(
    ("length", "updates"), [({"steps": 5000}, 5000), ({"epochs": 30}, 30 * 10 * 4), ({"steps": 2}, 2)]
)
def test_a_few_updates_stand_for_all_and_the_slow_first_counts_once(work, tmp_path, length, updates):
    cell, policy = (
        {"class": "deqlab.models.dense:DenseCell", "width": 4},
        {"class": "deqlab.models.unrolled:FixedDepth", "depth": 1},
    )
    network = Blueprint(Problem("classification", (3,), 2), cell, policy).initialise(0)

    def objective(batch):
        work.append(0.125 if work else 7.125)
        return network(batch.inputs).sum(), {}

    shortcuts.shorten_training(clock := shortcuts.Clock(lambda: sum(work)), data_scale=4)
    loop.fit(network, objective, EXAMPLES, Training(**length), 0, on_step=Snapshots(network, 5, tmp_path))
    assert len(work) <= 4
    assert clock() == pytest.approx(7 + updates / 8)
    assert len(list(tmp_path.iterdir())) == min(5, updates)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64])
def test_the_first_batch_stands_for_all(work, dtype):
    shortcuts.shorten_batches(clock := shortcuts.Clock(lambda: sum(work)))
    for batch in Examples(EXAMPLES.inputs.to(dtype), EXAMPLES.targets).batches(300):
        work.append(len(batch))
    assert (len(work), clock()) == (1, pytest.approx(1000))


def planned(name, *upstream, product="rows", to_run=True):
    kind, group = name.rstrip("/0123456789"), name.split("/")[1]
    facts = {"stage": "", "digest": name, "is_here": not to_run, "downloads": []}
    return PlannedJob(name=name, kind=kind, group=group, product=product, to_run=to_run, upstream=upstream, **facts)


JOBS = [
    planned("data/a", to_run=False),
    planned("train/a/0", "data/a", product="model", to_run=False),
    *(planned(f"train/a/{seed}", "data/a", product="model") for seed in (1, 2, 3)),
    *(planned(f"evaluate/a/{seed}", f"train/a/{seed}") for seed in range(4)),
    planned("gaps/b/0"),
]
PLAN = Plan(jobs={job.name: job for job in JOBS})
COSTS = {"train/a": Cost(3599.6, 2048, 100, None), "evaluate/a": Cost(899.6, 500, 1, None)}


def test_one_unfinished_job_of_each_kind_is_rehearsed():
    assert [job.name for job in PLAN.samples().values()] == ["train/a/1", "evaluate/a/0", "gaps/b/0"]


def test_totals_count_only_what_is_left_and_mark_what_was_not_timed():
    totals = Totals.of(PLAN, COSTS, warm_start=True)
    _, first, second, total, _, sentence = totals.lines(2)
    assert first.split() == ["a", "7", "4.000", "2.0", "GB", "304", "MB"]
    assert second.split() == ["b", "1", "?", "?", "?"]
    assert total.split()[:4] == ["total", "8", ">", "4.000"]
    assert "at least 2.0 h (2.00 hours), 4.0 GB of memory and 1.5 GB of disk" in sentence
    assert "(1.25 hours)" in list(totals.lines(100))[-1]
    assert list(about_untimed(PLAN, {"gaps/b": "no data"})) == ["Not timed, 1 job: no data"]


def test_a_kind_that_cannot_be_rehearsed_passes_its_reason_on(tmp_path):
    offline = PLAN.jobs["train/a/1"].model_copy(update={"downloads": [Path("data/mnist/.complete")]})
    timing = Timing(StandIn(tmp_path, Plan(jobs=PLAN.jobs | {offline.name: offline, "evaluate/a/0": JOBS[6]})), True)
    timing.run(slots=2, seconds=0, on_progress=lambda: None)
    assert timing.obstacles["train/a"].endswith("the target data/mnist/.complete")
    assert timing.obstacles["evaluate/a"] == timing.obstacles["train/a"]
    assert (timing.obstacles["gaps/b"], timing.costs) == ("time ran out, so give more --seconds", {})
