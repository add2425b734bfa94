"""The addition example, and the manual's own recipe and certificate, at a tiny size."""

import numpy as np
import pytest
import torch

import deqlab
from examples.addition import Addition
from tests.support.project import Project, code_blocks

pytestmark = pytest.mark.xdist_group("recipes")

SIZES = {
    "addition": {"seeds": [0], "test_levels": [8, 12], "train": {"steps": 30}},
    "digits": {
        "task": {"max_train": 300, "max_test": 50},
        "variants": ["fixed", "averaged", "own", "warmed"],
        "seeds": [0],
        "probes": [],
        "gram": None,
        "pretrain": None,
        "train": {"steps": 10},
    },
    "bounds": {
        "architectures": {"monotone": None, "gradient_descent": None},
        "reconstruction": None,
        "seeds": [0],
        "n_samples": [20],
        "certificates": {"data_free": {"draws": 300, "train": {"steps": 100, "lr": 0.03}}},
    },
}
WARMED = {"policy": "equilibrium", "pretrain": {"depth": 2, "train": {"steps": 60, "lr": 0.01}}}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("recipes") / "project")
    project.write("every_step.py", code_blocks("recipes.md", "python")[0])
    project.write("gated.py", code_blocks("extending.md", "python")[0])
    inputs = np.random.default_rng(0).normal(size=(3000, 4))
    np.savez(project.folder / "data.npz", x=inputs, y=np.where(inputs[:, 0] > 0, "up", "down"))
    overlays = [
        "examples/addition.yaml",
        project.write("recipes.yaml", code_blocks("recipes.md", "yaml")[0]),
        project.write("certified.yaml", next(own for own in code_blocks("bounds.md", "yaml") if "Gated" in own)),
        project.overlay(
            {"name": "all", "run": list(SIZES), "variants": {"warmed": WARMED}, "experiments": SIZES}, "sizes.yaml"
        ),
    ]
    project.snakemake(overlays=overlays)
    return project


def test_the_sums_are_right():
    examples = Addition().examples("test", 12)
    worth = 2 ** torch.arange(14)
    first, second = (examples.inputs - 1) % 2, (examples.inputs - 1) // 2
    assert torch.equal(first @ worth + second @ worth, examples.targets @ worth)


def test_the_halting_head_is_trained_saved_and_decides_the_loops(project):
    curves = project.table("curves", "all").query("variant == 'looped'").explode(["scalar_names", "scalar_values"])
    halting = curves.query("scalar_names == 'halting_loss'").scalar_values
    assert len(halting) > 1
    assert (halting > 0).all()
    network = deqlab.load_model(project.results("all") / "models/addition/looped/seed0/model.safetensors")
    inputs = Addition().examples("test", 8).inputs[:4]
    for bias, loops in ((100, 4), (-100, 60)):
        network.policy.sure.bias.data.fill_(bias)
        assert network.settle(inputs).iterations.tolist() == [loops] * 4
    assert set(project.table("metrics", "all").query("experiment == 'addition'").variant) == {"looped", "fixed", "gru"}


def test_each_recipe_of_the_manual_gives_another_model(project):
    losses = project.table("metrics", "all").query("experiment == 'digits' and metric == 'loss' and in_distribution")
    assert losses.groupby("variant").value.mean().nunique() == 4
    assert "first_loss" in set(project.table("curves", "all").query("variant == 'own'").scalar_names.explode())


def test_only_the_variant_with_its_own_pretraining_starts_from_that_stack(project):
    curves = project.table("curves", "all").query("experiment == 'digits'")
    assert curves.query("phase == 'pretrain'").groupby("variant", dropna=False).step.max().to_dict() == {"warmed": 60}
    first = curves.query("phase == 'train'").sort_values("step").groupby("variant").loss.first()
    assert first["warmed"] < 1 < 2 < first["fixed"]
    assert "pretrained at depth 2 with Adam" in (project.results("all") / "exports/methods.md").read_text()


def test_arrays_get_a_bound_and_a_users_cell_a_certificate(project):
    (row,) = project.table("certificates", "all").itertuples()
    assert (row.architecture, row.dataset, row.n_params) == ("Gated", "mine", 5 * 16 + 17 * 32 + 17 * 2)
    assert row.test_error < row.certificate < 0.5
    assert "certified" in set(project.table("bounds", "all").constants)
    assert set(project.table("gaps", "all").dataset) == {"mine"}
