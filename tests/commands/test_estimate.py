"""The arithmetic of `deqlab estimate`. tests/pipeline/test_launcher.py runs the command."""

from dataclasses import replace

import pytest

from deqlab.commands.estimate import Samples, job_costs, totals
from deqlab.commands.timing import Cost, extrapolate, shortened
from deqlab.config.certificate import Certificate
from deqlab.config.training import Training
from deqlab.planning.job import PlannedJob
from deqlab.planning.stamps import Stamp


@pytest.mark.parametrize(("fixed", "whole", "most_spent"), [(0.1, 50_000, 200), (20, 50_000, 200), (1, 0.01, 12)])
def test_a_linear_cost_is_recovered_from_a_small_share_of_the_work(fixed, whole, most_spent):
    spent = []

    def measure(share):
        spent.append(fixed + whole * share)
        return Cost(spent[-1], memory_mb=500, disk_mb=2 + 100 * share)

    cost = extrapolate(measure, first_share=1e-4)
    assert (cost.seconds, cost.memory_mb, cost.disk_mb) == pytest.approx((fixed + whole, 500, 102))
    assert sum(spent) < most_spent


def test_shortened_settings_are_valid_and_leave_the_model_alone():
    train = Training(steps=1000, warmup_steps=500, segments=4)
    certificate = Certificate(prior="learned", prior_train=Training(epochs=50), train=train, draws=5000)
    settings = {"certificate": certificate.model_dump(), "policy": {"steps": 300}}
    for share, counts in ((0.1, (100, 5, 500)), (0, (4, 1, 2))):
        short = shortened(settings, share)
        checked = Certificate(**short["certificate"])
        assert (checked.train.steps, checked.prior_train.epochs, checked.draws) == counts
        assert short["policy"] == {"steps": 300}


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


def test_one_unfinished_job_of_each_kind_is_timed(tmp_path):
    samples = Samples(BY_NAME, tmp_path, tmp_path, by_cpu_time=True)
    assert [job.name for job in samples.by_kind.values()] == ["train/a/1", "evaluate/a/0", "gaps/b/0"]


def test_totals_count_only_what_is_left_and_mark_what_was_not_timed():
    results = {"train/a": Cost(3599.6, 2048, 100), "evaluate/a": Cost(899.6, 500, 1), "gaps/b": "no data"}
    costs = job_costs(TO_RUN, results, warm_start=True)
    _, first, second, total, _, sentence = totals(TO_RUN, costs, slots=2)
    assert first.split() == ["a", "7", "4.000", "2.0", "GB", "304", "MB"]
    assert second.split() == ["b", "1", "?", "?", "?"]
    assert total.split()[:4] == ["total", "8", ">", "4.000"]
    assert all(part in sentence for part in ("at least 2.0 h", "4.0 GB", "1.5 GB"))
    assert "1.25 hours" in list(totals(TO_RUN, costs, slots=100))[-1]
    assert "4.00 hours" in list(totals(TO_RUN, costs, slots=100, on_gpu=["a"], gpu_slots=1))[-1]


def test_a_kind_that_cannot_be_timed_passes_its_reason_on(tmp_path):
    offline = replace(BY_NAME["train/a/1"], other_inputs=["data/mnist/.complete"])
    jobs = BY_NAME | {offline.name: offline, "evaluate/a/0": JOBS[6]}
    results = Samples(jobs, tmp_path, tmp_path, by_cpu_time=True).time_all(slots=2, seconds=0)
    assert "data/mnist/.complete" in results["train/a"]
    assert results["evaluate/a"] == results["train/a"]
    assert "--seconds" in results["gaps/b"]
