"""A user's own tasks and cells, through the whole workflow."""

import shutil

import pandas as pd
import pytest
import torch

from deqlab.bounds.stored import recheck
from deqlab.core.project import ROOT
from deqlab.io.tensors import read_tensors
from deqlab.tasks.mnist import Mnist
from tests.support.project import SMOKE, code_blocks
from tests.support.unlike_ours import Signs

RANDOM_EVERYWHERE = """
import random
import numpy as np
import torch
from deqlab.models.dense import DenseCell
from deqlab.problem import Problem
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task

class Points(Task):
    def problem(self):
        return Problem("classification", (2,), 8)
    def examples(self, split, level):
        names = random.choices("abcdefgh", k=40)
        order = list(set("abcdefgh"))
        return Examples(torch.tensor(np.random.randn(40, 2)).float(), torch.tensor([order.index(n) for n in names]))

class Noisy(DenseCell):
    def __init__(self, problem):
        super().__init__(problem, width=4)
        self.register_buffer("gain", torch.tensor(np.random.rand()))
    def embed(self, inputs):
        return super().embed(inputs * self.gain + np.random.rand() + random.random() + torch.rand(()))
"""


def test_the_smoke_runs_certificates_follow_from_their_files(smoke):
    for row in smoke.table("certificates").itertuples():
        path = smoke.results() / "certificates" / row.name / "posterior.safetensors"
        found = recheck(path, Mnist(max_train=400, max_test=200))
        assert found["stored_certificate"] == row.certificate == pytest.approx(found["certificate"], abs=1e-3)
        assert found["kl"] == pytest.approx(row.kl)


@pytest.mark.slow
def test_two_processes_give_one_result_whatever_a_task_and_a_cell_draw(project):
    project.write("mine.py", RANDOM_EVERYWHERE)
    experiment = {"task": {"class": "mine:Points"}, "cell": {"class": "mine:Noisy"}, "variants": ["fixed"]}
    experiment |= {"seeds": [0, 1], "train_levels": [0], "test_levels": [0], "train": {"steps": 3}, "depth": 2}
    metrics, gains = [], []
    for name in ("1", "2"):
        settings = {"name": f"run{name}", "run": ["mine"], "experiments": {"mine": experiment | {"gram": None}}}
        target = f"results/run{name}/tables/metrics.parquet"
        project.snakemake(target, overlays=[project.overlay(settings)], PYTHONHASHSEED=name)
        metrics.append(project.table("metrics", f"run{name}"))
        models = sorted(project.results(f"run{name}").glob("models/mine/fixed/*/model.safetensors"))
        gains.append(torch.stack([read_tensors(path)[0]["cell.gain"] for path in models]))
    pd.testing.assert_frame_equal(*metrics)
    assert torch.equal(*gains)
    assert gains[0][0] != gains[0][1]


@pytest.mark.slow
def test_only_a_task_that_states_its_constants_gets_a_certified_bound(project):
    project.write("manual.py", code_blocks("bounds.md", "python")[0])
    shutil.copy(ROOT / "tests/support/unlike_ours.py", project.folder)
    classes = {"stated": "manual:Bytes", "unstated": "unlike_ours:Bytes", "signs": "unlike_ours:Signs"}
    bounds = {
        "datasets": {"ellipses": None, "mnist": None} | {name: {"class": path} for name, path in classes.items()},
        "architectures": {"contractive": {"width": 4}, "monotone": None, "gradient_descent": None},
        "reconstruction": None,
        "certificates": {"data_free": {"dataset": "signs"}, "learned": None, "convolutional": None},
    }
    overlay = project.overlay({"run": ["bounds"], "experiments": {"bounds": bounds}})
    assert "Bytes states no loss_constants" in project.snakemake(overlays=[SMOKE, overlay])
    bounds, gaps = project.table("bounds"), project.table("gaps")
    certified = bounds[(bounds.constants == "certified") & (bounds.form == "corrected") & bounds.actual_params]
    assert set(bounds.dataset) == set(classes)
    assert set(certified.dataset) == {"stated", "signs"}
    paired = gaps.merge(certified, on=["dataset", "n_samples"])
    assert len(paired) == 12 and (paired.gap < paired.bound).all()
    claims = project.table("claims").query("claim == 'bound_holds'").set_index("dataset")
    assert claims.verdict["unstated"] == "untestable"
    found = recheck(project.results() / "certificates/data_free/posterior.safetensors", Signs())
    assert found["certificate"] == pytest.approx(project.table("certificates").certificate.item(), abs=1e-3)
