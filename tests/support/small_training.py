"""A small cell, trained by `fit` or by a few lines of plain torch."""

import torch
from torch import nn

from deqlab.config.training import Training
from deqlab.models.cell import Cell
from deqlab.models.network import Network
from deqlab.models.passes import Iteration
from deqlab.models.unrolled import FixedDepth
from deqlab.seeding import torch_stream
from deqlab.tasks.task import counted_mixture
from deqlab.training.batches import rows_of_levels
from deqlab.training.loop import fit
from deqlab.training.objective import task_objective
from examples.rings import Rings

TASK, SEED, STEPS, LR = Rings(size=16), 3, 12, 0.05
DATA, COUNTS = counted_mixture(TASK, "train", [0.0, 0.1, 0.2])
ROWS = rows_of_levels(COUNTS)


class Small(Cell):
    def __init__(self):
        super().__init__()
        self.first, self.layer, self.head = nn.Linear(2, 5), nn.Linear(5, 5), nn.Linear(5, 3)

    def embed(self, inputs):
        return self.first(inputs)

    def forward(self, z, u):
        return torch.tanh(self.layer(z) + u)

    def readout(self, z):
        return self.head(z)


def start(kind=Small):
    torch.manual_seed(0)
    return kind()


def train(kind=Small, policy=FixedDepth(3), task=TASK, device="cpu", damping=1.0, fitting=None, **keys):  # noqa: B008
    network = Network(start(kind), policy, Iteration(damping)).to(device)
    settings = Training(**{"lr": LR, "steps": STEPS, "batch_size": 8} | keys)
    objective = task_objective(network, task, settings)
    progress = fit(network, objective, DATA, settings, SEED, level_rows=ROWS, **fitting or {})
    assert not progress.divergence
    return network.cell.cpu(), progress


def batches(count=STEPS):
    epochs = [torch.randperm(48, generator=torch_stream("order", SEED, epoch)).view(6, 8) for epoch in range(3)]
    return [(DATA.inputs[rows], DATA.targets[rows]) for rows in torch.cat(epochs)[:count]]


def unroll(cell, x, depth=3, z=None, damping=1.0):
    z = torch.zeros(len(x), 5) if z is None else z
    for _ in range(depth):
        z = (1 - damping) * z + damping * cell(z, cell.embed(x))
    return z


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def assert_same(actual, expected, exactly=False):
    tolerance = 0 if exactly else 2e-5
    torch.testing.assert_close(actual.state_dict(), expected.state_dict(), atol=tolerance, rtol=tolerance)
