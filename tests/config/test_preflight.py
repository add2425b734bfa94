"""The checks that need torch, called in this process."""

import pytest
import torch
from deqlab.config.plan import plan_run

from deqlab.config import resolve as resolving
from deqlab.config.loading import load_config
from deqlab.config.training import Training
from deqlab.core.errors import InputError
from deqlab.core.project import DEFAULT_CONFIG, PRESETS
from deqlab.models.storage import Blueprint
from deqlab.stages.preflight import Preflight
from deqlab.tasks.task import build_task
from deqlab.training.loop import fit
from deqlab.training.objective import task_objective
from tests.support.idx_files import write_idx_folder


@pytest.fixture
def resolve(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(
        resolving, "_run_preflight", lambda asked: {r["experiment"]: Preflight(r).answer() for r in asked}
    )

    def resolve(name, settings, preset="smoke", **top):
        overrides = {"run": [name], "experiments": {name: settings}, **top}
        return resolving.resolve(load_config([DEFAULT_CONFIG, PRESETS / f"{preset}.yaml"], overrides))

    return resolve


@pytest.mark.parametrize(
    ("name", "settings", "preset", "message"),
    [
        ("copy", {"cell": {"widht": 8}}, "smoke", "experiments.copy.cell.widht: unknown key"),
        ("copy", {"cell": {"width": 15}}, "smoke", r"experiments.copy.cell: width \(15\) must be a multiple"),
        ("copy", {"task": {"symbols": 0}}, "smoke", "experiments.copy.task.symbols: should be greater"),
        ("copy", {"cell": {"class": "nowhere:Cell"}}, "smoke", "cell: cannot import nowhere:Cell .*No module"),
        ("copy", {"cell": {"class": "pathlib:Path"}}, "smoke", "must be a subclass of deqlab.models.cell.Cell"),
        ("copy", {"test_levels": [2.5]}, "smoke", "experiments.copy.test_levels: .*whole number"),
        ("blurry_mnist", {"train_levels": [-1]}, "smoke", "train_levels: a level of blur lies between"),
        ("copy", {"test_levels": [91]}, "paper", r"level 91, a sequence of 182 tokens exceeds max_positions \(180\)"),
        ("rewrite", {"test_levels": [11]}, "paper", r"172 tokens exceeds max_positions \(160\)"),
        ("bounds", {"architectures": {"monotone": {"step": 1}}}, "smoke", "architectures.monotone: .*no contraction"),
        ("bounds", {"resources": {"memory_mb": 4000}}, "paper", "architectures.contractive: .*358,400,000 weights"),
        ("bounds", {"n_samples": [201]}, "smoke", "n_samples: datasets.ellipses has only 200"),
    ],
)
def test_an_impossible_model_or_level_is_refused_up_front(resolve, name, settings, preset, message):
    with pytest.raises(InputError, match=message):
        resolve(name, settings, preset)


def test_a_data_file_is_checked_again_when_it_changes(resolve, tmp_path):
    folder = write_idx_folder(tmp_path / "digits")

    def digest():
        return plan_run(resolve("blurry_mnist", {}, mnist={"source": "digits"}))["train/blurry_mnist/deq/0"].digest

    before, labels = digest(), folder / "train-labels-idx1-ubyte"
    labels.touch()
    assert digest() == before
    labels.write_bytes(labels.read_bytes()[:-1] + b"\0")
    assert digest() != before
    labels.write_bytes(labels.read_bytes()[:-1])
    with pytest.raises(InputError, match="train-labels-idx1-ubyte is truncated"):
        digest()


def test_checkpoints_of_other_settings_or_seeds_lie_elsewhere(resolve):
    changes = [{}, {"train": {"lr": 0.5}}, {"train_levels": [1]}, {"test_levels": [9]}]
    plans = [plan_run(resolve("blurry_mnist", change)) for change in changes]
    same, *others, retested = (plan["train/blurry_mnist/deq/0"].checkpoints for plan in plans)
    assert same == retested
    assert len({same, *others, plans[0]["train/blurry_mnist/deq/1"].checkpoints}) == 4


@pytest.mark.parametrize("name", ["copy", "rewrite"])
def test_the_paper_preset_takes_real_steps_at_full_size(resolve, name, device):
    resolved = resolve(name, {}, "paper")
    assert resolved.departures == []
    settings = plan_run(resolved)[f"train/{name}/deq/0"].settings
    task = build_task(settings["task"] | {"train_size": 1})
    network = Blueprint(task.problem(), settings["cell"], settings["policy"]).initialise(0).to(device)
    assert sum(weight.numel() for weight in network.parameters()) > 12 * 384**2
    before, training = network.cell.mlp_in.weight.clone(), Training(**settings["train"] | {"steps": 2})
    progress = fit(network, task_objective(network, task, training.penalty), task.mixture("train", [3, 4]), training, 0)
    assert (progress.step, progress.divergence) == (2, None)
    assert not torch.equal(before, network.cell.mlp_in.weight)


def test_departures_from_the_paper_are_listed(resolve):
    assert resolve("blurry_mnist", {"train": {"lr": 0.01}}, "paper").departures == [
        ("blurry_mnist.train.lr", "0.01", "0.001")
    ]
