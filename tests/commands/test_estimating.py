"""The clock here counts work, so that a shortened loop must read exactly as the whole one."""

from dataclasses import replace

import pytest
import torch

from deqlab.commands.estimating.stand_in import StandIn
from deqlab.commands.estimating.timing import Cost, Timing
from deqlab.commands.estimating.totals import Totals, about_untimed
from deqlab.config.training import Training
from deqlab.core.budget import BUDGET, Budget, within_budget
from deqlab.models.storage import Blueprint
from deqlab.planning.job import PlannedJob
from deqlab.planning.stamps import Stamp
from deqlab.problem import Problem
from deqlab.tasks.examples import Examples
from deqlab.training import loop
from deqlab.training.snapshots import Snapshots

EXAMPLES = Examples(torch.ones(1000, 3), torch.zeros(1000, dtype=torch.int64))


@pytest.fixture
def work():
    """A list of the work that was really done, which is what the budget's clock reads."""
    done = []
    token = BUDGET.set(Budget(lambda: sum(done), data_scale=4))
    yield done
    BUDGET.reset(token)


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

    loop.fit(network, objective, EXAMPLES, Training(**length), 0, on_step=Snapshots(network, 5, tmp_path))
    assert len(work) <= 4
    assert BUDGET.get().now() == pytest.approx(7 + updates / 8)
    assert len(list(tmp_path.iterdir())) == min(5, updates)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64])
def test_the_first_batch_stands_for_all(work, dtype):
    for batch in Examples(EXAMPLES.inputs.to(dtype), EXAMPLES.targets).batches(300):
        work.append(len(batch))
    assert (len(work), BUDGET.get().now()) == (1, pytest.approx(1000))


def test_a_few_draws_stand_for_all(work):
    work.extend(2 for _ in within_budget(range(100), few=3))
    assert (len(work), BUDGET.get().now()) == (3, pytest.approx(200))


def planned(name, *upstream, product="rows", to_run=True):
    kind, group = name.rstrip("/0123456789"), name.split("/")[1]
    state = {"state": "waiting"} if to_run else {"state": "done", "result": Stamp(job=name, digest="")}
    reads = {source: [] for source in upstream}
    return PlannedJob(name=name, kind=kind, group=group, product=product, digest=name, reads=reads, **state)


JOBS = [
    planned("data/a", to_run=False),
    planned("train/a/0", "data/a", product="model", to_run=False),
    *(planned(f"train/a/{seed}", "data/a", product="model") for seed in (1, 2, 3)),
    *(planned(f"evaluate/a/{seed}", f"train/a/{seed}") for seed in range(4)),
    planned("gaps/b/0"),
]
BY_NAME, TO_RUN = {job.name: job for job in JOBS}, [job for job in JOBS if job.state == "waiting"]
COSTS = {"train/a": Cost(3599.6, 2048, 100, None), "evaluate/a": Cost(899.6, 500, 1, None)}


def test_one_unfinished_job_of_each_kind_is_rehearsed(tmp_path):
    samples = StandIn(tmp_path, tmp_path, BY_NAME).samples
    assert [job.name for job in samples.values()] == ["train/a/1", "evaluate/a/0", "gaps/b/0"]


def test_totals_count_only_what_is_left_and_mark_what_was_not_timed():
    totals = Totals.of(TO_RUN, COSTS, warm_start=True)
    _, first, second, total, _, sentence = totals.lines(2)
    assert first.split() == ["a", "7", "4.000", "2.0", "GB", "304", "MB"]
    assert second.split() == ["b", "1", "?", "?", "?"]
    assert total.split()[:4] == ["total", "8", ">", "4.000"]
    assert all(part in sentence for part in ("at least 2.0 h", "4.0 GB of memory", "1.5 GB of disk"))
    assert "(1.25 hours)" in list(totals.lines(100))[-1]
    (line,) = about_untimed(TO_RUN, {"gaps/b": "no data"})
    assert line.endswith("1 job: no data")


def test_a_kind_that_cannot_be_rehearsed_passes_its_reason_on(tmp_path):
    offline = replace(BY_NAME["train/a/1"], other_inputs=["data/mnist/.complete"])
    timing = Timing(StandIn(tmp_path, tmp_path, BY_NAME | {offline.name: offline, "evaluate/a/0": JOBS[6]}), True)
    timing.run(slots=2, seconds=0, on_progress=lambda: None)
    assert timing.obstacles["train/a"].endswith("the target data/mnist/.complete")
    assert timing.obstacles["evaluate/a"] == timing.obstacles["train/a"]
    assert "--seconds" in timing.obstacles["gaps/b"]
    assert not timing.costs
