"""Files that an earlier release wrote. Never write them again: a new format gets a folder of its own."""

import json
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest
import torch

from deqlab import load_model
from deqlab.config.training import Training
from deqlab.models.storage import Blueprint, save_network
from deqlab.problem import Problem
from deqlab.tasks.examples import read_examples
from deqlab.training.checkpoint import Checkpoint
from deqlab.training.loop import fit

V1 = Path(__file__).parent / "stored/v1"
EXPECTED = json.loads((V1 / "expected.json").read_text())


@pytest.mark.parametrize("name", ["dense", "transformer"])
def test_a_stored_model_gives_the_outputs_it_gave_on_stored_data(name, device):
    inputs = read_examples(V1 / "data.safetensors")[name].inputs
    outputs = load_model(V1 / f"{name}.safetensors").to(device)(inputs.to(device))
    torch.testing.assert_close(outputs.cpu(), torch.tensor(EXPECTED[name]), atol=1e-4, rtol=0)


@pytest.mark.parametrize("variant", ["phantom", "jfb", "supervised"])
def test_a_stored_model_keeps_the_solver_and_the_depth_that_it_was_tested_with(tmp_path, variant):
    with tarfile.open(V1.with_name("f8f57ae") / "run.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    run, model = tmp_path / "run", f"prefix_sums/{variant}/seed0"
    test = read_examples(run / "data/prefix_sums/test.safetensors")["8.0"]
    outputs = load_model(run / f"models/{model}/model.safetensors")(test.inputs.long())
    losses = torch.nn.functional.cross_entropy(outputs.mT, test.targets.long(), reduction="none").mean(1)
    rows = pd.read_parquet(run / f"evaluations/{model}/metrics_by_example.parquet")
    (stored,) = rows.query("metric == 'loss' and level == 8 and probe == 'native'")["values"]
    torch.testing.assert_close(losses, torch.tensor(stored, dtype=torch.float32), atol=1e-5, rtol=0)


def test_a_stored_cnn_still_takes_its_first_axis_for_the_channels(tmp_path):
    problem, cnn = Problem("classification", (8, 8, 3), 2), {"class": "deqlab.models.baselines:CNN"}
    blueprint = Blueprint(problem, cnn | {"channels": "first"}, {"class": "deqlab.models.plain:Plain"})
    network, inputs = blueprint.initialise(0).eval(), torch.randn(2, 8, 8, 3)
    save_network(tmp_path / "model.safetensors", network, blueprint, {"format_version": 1, "cell": cnn})
    torch.testing.assert_close(load_model(tmp_path / "model.safetensors")(inputs), network(inputs))


def test_a_stored_checkpoint_resumes_to_the_weights_of_an_unbroken_run(tmp_path):
    network, batches = load_model(V1 / "dense.safetensors"), []

    def objective(batch):
        batches.append(batch)
        loss = torch.nn.functional.cross_entropy(network(batch.inputs), batch.targets)
        return loss, {"loss": loss}

    checkpoint = Checkpoint(Path(shutil.copy(V1 / "checkpoint.safetensors", tmp_path)), every_seconds=1e9)
    examples = read_examples(V1 / "data.safetensors")["dense"]
    progress = fit(network, objective, examples, Training(lr=0.01, steps=6, batch_size=2), 0, checkpoint)
    assert (len(batches), len(progress.curve)) == (3, 6)
    torch.testing.assert_close(network.cell.layer.weight, torch.tensor(EXPECTED["resumed"]), atol=1e-4, rtol=0)
