import pytest
import torch
from torch.nn import functional

from deqlab.config.training import Training
from deqlab.models.convolution1d import Convolution1dCell
from deqlab.models.network import Network
from deqlab.models.unrolled import FixedDepth
from deqlab.problem import Problem
from deqlab.tasks.prefix_sums import PrefixSums
from deqlab.training.loop import fit
from deqlab.training.objective import task_objective

TASK = PrefixSums(train_size=200)


@pytest.mark.parametrize("kernel", [1, 3, 5])
def test_the_layer_is_the_formula_with_torchs_convolution_whatever_the_padding(kernel, device):
    cell = Convolution1dCell(TASK.problem(), width=6, kernel=kernel).to(device).double()
    inputs = torch.tensor([[1, 2, 2, 1, 0, 0, 0]], device=device)
    z = torch.randn(1, 7, 6, device=device, dtype=torch.float64)

    def convolve(layer, values):
        return functional.conv1d(values.mT, layer.weight.view(6, kernel, 6).mT, layer.bias, padding="same").mT

    u = cell.tokens(inputs[:, :4])
    expected = functional.layer_norm(convolve(cell.outer, (convolve(cell.inner, z[:, :4]) + u).relu()) + u, [6])
    torch.testing.assert_close(cell(z, *cell.embed(inputs)), functional.pad(expected, (0, 0, 0, 3)))
    assert cell.real_positions(inputs).tolist() == [[True] * 4 + [False] * 3]


def test_it_learns_short_prefix_sums():
    network = Network(Convolution1dCell(TASK.problem(), width=16), FixedDepth(3))
    settings = Training(lr=1e-2, batch_size=32, steps=120)
    examples = TASK.mixture("train", [3, 5])
    fit(network, task_objective(network, TASK), examples, settings, 0)
    batch = TASK.collate(examples)
    assert TASK.score(network(batch.inputs), batch)["accuracy"].float().mean() > 0.9


def test_it_refuses_next_token_prediction_and_an_even_kernel():
    with pytest.raises(ValueError, match="kind tagging, not sequence"):
        Convolution1dCell(Problem("sequence", (), 5))
    with pytest.raises(ValueError, match="must be odd"):
        Convolution1dCell(TASK.problem(), kernel=2)
