"""Every rule that asks for a GPU runs on a stand-in for one, and gives what the CPU gives."""

import json
import re

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file, save_file

from deqlab.core.project import ROOT
from deqlab.models.dense import DenseCell
from deqlab.problem import Problem
from tests.support.project import SMOKE, Project

pytestmark = [
    pytest.mark.xdist_group("stand-in GPU"),
    pytest.mark.skipif(
        not hasattr(torch.utils.backend_registration, "_setup_privateuseone_for_python_backend"),
        reason="this torch cannot register a device from Python",
    ),
]

# With one, these small models would be kept on the CPU.
NO_REAL_GPU = {"CUDA_VISIBLE_DEVICES": ""}
FEW = {"steps": 2, "warmup_steps": 0}
SHORT = {"solver": {"max_iter": 5}, "backward": {"max_iter": 4}}
ONE_SEED = {"seeds": [0], "paper_claims": False, **SHORT}
CONFIG = {
    "run": ["blurry_mnist", "copy", "prefix_sums", "known_blur", "bounds"],
    "variants": {
        "trained": {"policy": "equilibrium", "weights": "weights.safetensors"},
        "phantom": {"policy": "equilibrium", "gradient": {"method": "phantom"}, "train": {"jacobian_penalty": 0.1}},
        "untied": {"policy": "untied", "depth": 2, "cell": {"class": "deqlab.models.convolution1d:Convolution1dCell"}},
    },
    "experiments": {
        "blurry_mnist": ONE_SEED
        | {
            "task": {"max_train": 200, "max_test": 40},
            "variants": ["phantom", "trained"],
            "train_levels": [2],
            "test_levels": [2, 5],
            "train": {"epochs": 1},
            "probes": ["swapped"],
            "shifts": {"turned": {"task": {"shift": "rotation"}, "levels": [15]}},
            "budgets": [1, 3],
            "snapshots": 2,
        },
        "copy": ONE_SEED
        | {
            "task": {"greedy_size": 2},
            "variants": ["deq", "stochastic"],
            "train_levels": [2],
            "test_levels": [2, 3],
            "pretrain": {"train": FEW},
            "train": FEW,
            "probes": [],
            "gram": {"train_examples": 20, "test_examples": 10},
        },
        "prefix_sums": ONE_SEED
        | {
            "task": {"train_size": 40, "validation_size": 10, "test_size": 10},
            "variants": ["untied"],
            "test_levels": [8, 16],
            "pretrain": {"depth": 2, "train": FEW},
            "train": FEW,
            "search": {"enabled": True, "grid": {"lr": [1e-5, 1e-2]}},
            "budgets": [],
        },
        "known_blur": ONE_SEED
        | {
            "task": {"class": "deqlab.tasks.known_blur:KnownBlur", "max_train": 40, "max_test": 10},
            "cell": {"class": "deqlab.models.deblurring:AdmmCell", "width": 4},
            "variants": ["shallow"],
            "train_levels": [2],
            "test_levels": [3],
            "train": FEW,
            "probes": [],
            "gram": None,
            "pictures": {"variant": "shallow", "iterations": [2]},
        },
        "bounds": SHORT
        | {
            "datasets": {"mnist": {"max_train": 200, "max_test": 40}},
            "n_samples": [10],
            "estimation": {"draws": 2, "draws_per_job": 1},
            "train": FEW,
            "reconstruction": {"train": FEW},
            "certificates": {"data_free": None, "learned": {"prior_train": FEW, "train": FEW, "draws": 3}},
        },
    },
}
# Digits cannot be streamed, so the preset `bounds` is a run of its own.
STREAMED = {
    "datasets": {"ellipses": {"size": 8, "angles": 8, "beams": 13, "train_size": 20, "test_size": 20}},
    "seeds": [0],
    "streamed": {"n_samples": [40], "train_size": 20, "train": FEW, "admm_steps": 5},
    "estimation": {"draws": 1, "examples": 5},
    "solver": {"max_iter": 5},
}


def run_both(project, name, **more):
    streamed = {"name": f"{name}-streamed", "experiments": {"bounds": STREAMED}}
    project.snakemake("tables", overlays=[SMOKE, project.overlay(CONFIG | {"name": name} | more)], **NO_REAL_GPU)
    project.snakemake(
        "tables", overlays=["workflow/presets/bounds.yaml", project.overlay(streamed | more)], **NO_REAL_GPU
    )


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("devices") / "project")
    torch.manual_seed(0)
    cell = DenseCell(Problem("classification", (1, 28, 28), 10), width=32)
    save_file(cell.state_dict(), project.folder / "weights.safetensors")
    run_both(project, "cpu", compute={"gpus": False})
    with project.on_stand_in_gpu():
        run_both(project, "gpu")
    return project


def test_every_rule_that_asks_for_a_gpu_ran_on_the_stand_in(runs):
    text = "".join(path.read_text() for path in (ROOT / "workflow/rules").glob("*.smk"))
    bodies = dict(re.findall(r"^rule (\w+):\n((?:(?: .*)?\n)*)", text, re.MULTILINE))
    bodies |= {name: bodies[base] for base, name in re.findall(r"^use rule (\w+) as (\w+)", text, re.MULTILINE)}
    stamps = [json.loads(path.read_text()) for path in runs.folder.glob("results/gpu*/jobs/**/*.json")]
    ran = {stamp["job"].partition("/")[0] for stamp in stamps if stamp["device"] == "standin"}
    assert ran == {name for name, body in bodies.items() if "gpu=True" in body} > {"train", "choose"}


def test_the_weights_match_the_cpus(runs):
    paths = list(runs.results("cpu").rglob("model.safetensors"))
    assert len(paths) > 5
    # Adam magnifies rounding where a gradient is 0, as that of attention's key bias is.
    for path in paths:
        found = load_file(runs.results("gpu") / path.relative_to(runs.results("cpu")))
        torch.testing.assert_close(
            found, load_file(path), rtol=1e-3, atol=1e-3, msg=lambda text, path=path: f"{path}: {text}"
        )


def test_the_tables_match_the_cpus(runs):
    names = {path.stem for path in (runs.results("cpu") / "tables").glob("*.parquet")} - {"sources"}
    assert names > {"metrics", "shifts", "budgets", "snapshots", "search", "gaps", "certificates"}
    for name in sorted(names):
        found, expected = (
            runs.table(name, run).drop(columns="train_seconds", errors="ignore") for run in ("gpu", "cpu")
        )
        # The GPU's loop waits for the device only now and then, so it makes a few calls after a sample has stopped.
        rtol = 0.1 if name == "costs" else 1e-3
        pd.testing.assert_frame_equal(found, expected, rtol=rtol, atol=1e-4, obj=name)
    found, expected = (runs.table("risks", f"{run}-streamed") for run in ("gpu", "cpu"))
    pd.testing.assert_frame_equal(found, expected, rtol=1e-3, atol=1e-4)
