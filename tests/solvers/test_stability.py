import numpy as np
import pytest
import torch
from torch.autograd.functional import jacobian

from deqlab import solvers
from deqlab.analysis.stability import spectral_radius
from deqlab.models.dense import DenseCell
from deqlab.models.network import Network
from deqlab.models.transformer import TransformerCell
from deqlab.tasks.copy import SequenceCopy
from examples.rings import Rings
from tests.support.problems import equilibrium


def numpy_radius(matrix):
    return np.abs(np.linalg.eigvals(matrix.detach().cpu().double().numpy())).max()


@pytest.mark.parametrize(
    "leading",
    [[[0.0, -0.9], [0.9, 0.0]], [[0.9, 0.0], [0.0, -0.9]], [[0.5, 5.0], [-0.2, 0.5]], [[-3.0, 0.0], [0.0, 0.0]]],
)
@pytest.mark.parametrize("rest", [0, 60])
def test_complex_and_opposite_leading_eigenvalues(leading, rest):
    blocks = torch.block_diag(torch.tensor(leading), torch.diag(torch.linspace(-0.8, 0.8, rest)))
    basis = torch.linalg.qr(torch.randn_like(blocks)).Q
    matrix = basis @ blocks @ basis.T
    actual = solvers.spectral_radius(lambda z: z @ matrix.T, torch.zeros(2, len(matrix)))
    assert actual.tolist() == pytest.approx([numpy_radius(matrix)] * 2, rel=1e-3)


def test_a_zero_jacobian_and_a_non_finite_one():
    rates = torch.tensor([[0.0], [torch.nan], [0.5]])
    actual = solvers.spectral_radius(lambda z, rates: rates * z, torch.ones(3, 4), (rates,))
    torch.testing.assert_close(actual, rates[:, 0], equal_nan=True)


@pytest.mark.parametrize("kind", ["dense", "plain", "transformer"])
def test_a_networks_radius_is_numpys_for_each_example(kind, device):
    if kind == "transformer":
        task = SequenceCopy(train_size=3)
        cell, examples = TransformerCell(task.problem(), width=8, heads=2), task.mixture("train", [2, 4])
    else:
        task = Rings(size=6)
        cell, examples = DenseCell(task.problem(), width=90), task.examples("train", 0.3)
        cell.linearize = None if kind == "plain" else cell.linearize
    network, before = Network(cell, equilibrium(1e-4, 30)).to(device).eval(), torch.get_rng_state()
    actual = spectral_radius(network, task, examples, batch_size=4)
    assert torch.equal(torch.get_rng_state(), before)
    assert torch.equal(actual, spectral_radius(network, task, examples, batch_size=4))
    for row, radius in enumerate(actual):
        inputs = task.collate(examples[row : row + 1].to(device)).inputs
        z, injected = network.settle(inputs).state, network.inject(inputs)
        matrix = jacobian(lambda z, injected=injected: cell(z, *injected), z).reshape(z.numel(), -1)
        assert radius.item() == pytest.approx(numpy_radius(matrix), rel=0.02)
    assert len(actual) == len(examples)
