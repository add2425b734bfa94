"""The stand-in GPU refuses what CUDA refuses, and nothing else."""

import numpy as np
import pytest
import torch

from deqlab.models.checks.stand_in import WrongDevice, stand_in_gpu

MISTAKES = {
    "sum": lambda there: there + torch.arange(3.0),
    "product": lambda there: there @ torch.eye(3),
    "join": lambda there: torch.cat([torch.arange(3.0), there]),
    "index into the CPU": lambda there: torch.arange(3.0)[there.long()],
    "write into the CPU": lambda there: torch.tensor(0.0).add_(there.sum()),
    "generator": lambda there: torch.randn(3, device=there.device, generator=torch.Generator()),
    "numpy": lambda there: there.numpy(),
    "asarray": np.asarray,
}
ALLOWED = {
    "scalar": lambda there: there * torch.tensor(2.0),
    "CPU index": lambda there: there[torch.tensor([2, 1])],
    "list index": lambda there: there[None][:, [2, 1]] + 1,
    "device": lambda there: there @ torch.eye(3, device=there.device),
    "to": lambda there: there + torch.arange(3.0).to(there) + torch.ones(3).type_as(there),
    "Python data": lambda there: there + there.new_tensor([1, 2, 3]) + torch.tensor([1, 2, 3], device=there.device),
    "through numpy": lambda there: there + torch.as_tensor(there.cpu().numpy(), device=there.device),
    "inference mode": torch.inference_mode()(lambda there: there + torch.ones(3).to(there.device)),
    "item": lambda there: there / there.sum().item(),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_it_refuses(name):
    with stand_in_gpu() as gpu, pytest.raises(WrongDevice):
        MISTAKES[name](torch.arange(3.0, device=gpu))


@pytest.mark.parametrize("name", ALLOWED)
def test_it_computes_as_the_cpu_does(name):
    with stand_in_gpu() as gpu:
        there = ALLOWED[name](torch.arange(3.0, device=gpu))
    assert there.device == gpu
    assert torch.equal(there.cpu(), ALLOWED[name](torch.arange(3.0)))


@pytest.mark.cuda
def test_cuda_agrees():
    there = torch.arange(3.0, device="cuda")
    for mistake in MISTAKES.values():
        with pytest.raises((RuntimeError, TypeError)):
            mistake(there)
    for use in ALLOWED.values():
        assert torch.equal(use(there).cpu(), use(torch.arange(3.0)))
