"""Files that an earlier release wrote. Never write them again: a new format gets a folder of its own."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from deqlab import load_model
from deqlab.config.training import Training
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
