import pytest
import torch
from safetensors.torch import save_file, save_model
from torch import nn

from deqlab.core.errors import InputError
from deqlab.models.dense import DenseCell
from deqlab.models.network import Network
from deqlab.models.storage import load_foreign_weights
from deqlab.models.unrolled import FixedDepth
from deqlab.models.untied import Untied
from deqlab.problem import Problem

PROBLEM, INPUTS = Problem("classification", (4,), 4), torch.randn(5, 4)


def plain():
    return DenseCell(PROBLEM, width=4)


def tied():
    cell = plain()
    cell.head.weight = cell.input.weight
    return cell


def sliced():
    cell = plain()
    cell.head.bias = nn.Parameter(cell.input.weight.data[1])
    return cell


@pytest.fixture
def path(tmp_path):
    return tmp_path / "weights.safetensors"


@pytest.mark.parametrize(("saved", "loaded"), [(tied, tied), (tied, plain), (sliced, sliced)])
@pytest.mark.parametrize("policy", [FixedDepth, Untied])
@pytest.mark.parametrize("whole", [False, True])
def test_tied_weights_load_exactly(path, saved, loaded, policy, whole):
    original, network = Network(saved(), policy(3)), Network(loaded(), policy(3))
    expected = original(INPUTS)
    network(INPUTS)
    save_model(original if whole else original.cell, path)
    load_foreign_weights(network, path)
    assert torch.equal(network(INPUTS), expected)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16, torch.float8_e4m3fn])
def test_any_precision_keeps_its_values(path, dtype):
    original, network = tied().to(dtype), Network(tied(), FixedDepth(3))
    save_model(original, path)
    load_foreign_weights(network, path)
    for name, tensor in original.state_dict().items():
        assert torch.equal(network.cell.state_dict()[name].double(), tensor.double())


def test_a_float64_cell_keeps_every_digit(path):
    original, network = tied().double(), Network(tied().double(), FixedDepth(3))
    nn.init.normal_(original.head.weight)
    save_model(original, path)
    load_foreign_weights(network, path)
    assert torch.equal(network.cell.input.weight, original.head.weight)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"head.weight": torch.ones(4, 4)}, r"ties (input|head)\.weight"),
        ({"head.bias": None}, r"lacks head\.bias"),
        ({"tail": torch.ones(1)}, "has no tail"),
        ({"head.bias": torch.ones(3)}, r"head\.bias has shape \(3,\).*\(4,\)"),
        ({"head.bias": torch.full((4,), 1e300, dtype=torch.float64)}, r"not finite.*head\.bias"),
        ({"head.bias": torch.ones(4, dtype=torch.complex64)}, r"complex.*head\.bias"),
    ],
)
def test_values_that_the_cell_cannot_hold_are_refused(path, change, message):
    weights = tied().state_dict() | change
    save_file({name: tensor.clone() for name, tensor in weights.items() if tensor is not None}, path)
    with pytest.raises(InputError, match=message):
        load_foreign_weights(Network(tied(), FixedDepth(3)), path)
