"""A wide transformer leaves padding out of its matrix products, and gives what it would with it."""

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from deqlab.config.training import Training
from deqlab.models.checks.stand_in import stand_in_gpu
from deqlab.models.network import Network
from deqlab.models.transformer import TransformerCell, packing
from deqlab.models.unrolled import FixedDepth
from deqlab.problem import PADDING
from deqlab.tasks.copy import SequenceCopy
from deqlab.training.objective import task_objective
from tests.support.problems import equilibrium

TASK = SequenceCopy(train_size=2)
BATCH = TASK.mixture("train", [2, 4, 6, 8])
# As greedy decoding can leave it.
BATCH.inputs[-1, 3] = PADDING


def loss_and_gradients(network):
    torch.manual_seed(1)
    device = network.cell.head.weight.device
    loss, _ = task_objective(network, TASK, Training(penalty=0.2, jacobian_penalty=0.1))(BATCH.to(device))
    return [tensor.cpu() for tensor in (loss, *torch.autograd.grad(loss, list(network.parameters())))]


def wide_cell():
    return TransformerCell(TASK.problem(), width=128, expansion=1, positions="learned").double()


@pytest.mark.parametrize("policy", [FixedDepth(2), equilibrium(1e-4, 12)], ids=["stack", "deq"])
def test_the_loss_and_the_gradient_are_those_with_the_padding(policy, device, monkeypatch):
    network = Network(wide_cell(), policy).to(device)
    packed = loss_and_gradients(network)
    monkeypatch.setattr(packing, "_MIN_WIDTH", 129)
    torch.testing.assert_close(packed, loss_and_gradients(network), atol=1e-9, rtol=1e-7)


def test_they_are_the_same_on_another_device():
    network = Network(wide_cell(), equilibrium(0, 2))
    expected = loss_and_gradients(network)
    with stand_in_gpu() as gpu:
        torch.testing.assert_close(loss_and_gradients(network.to(gpu)), expected)


@torch.no_grad()
def test_the_layer_and_its_product_multiply_only_real_tokens_unless_a_hook_needs_the_positions():
    cell = wide_cell()
    embedding, real = cell.embed(TASK.collate(BATCH).inputs)
    product, saved = cell.linearize(embedding, embedding, real)

    def tokens(work):
        with FlopCounterMode(display=False) as counter:
            work()
        flops = counter.get_flop_counts()["Global"]
        return sum(flops.get(kind, 0) for kind in (torch.ops.aten.mm, torch.ops.aten.addmm)) / (2 * 6 * 128**2)

    assert tokens(lambda: cell(embedding, embedding, real)) == 2 * (4 + 8 + 12 + 16)
    assert tokens(lambda: product(embedding, *saved)) == 2 * (4 + 8 + 12 + 16)
    real[0] = 1
    assert tokens(lambda: cell(embedding, embedding, real)) == 2 * (4 + 8 + 12 + 16) + 12
    cell.mlp_in.register_forward_hook(lambda *_: None)
    assert tokens(lambda: cell(embedding, embedding, real)) == 8 * 16
