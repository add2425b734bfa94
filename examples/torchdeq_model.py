"""A DEQ that is trained with torchdeq, outside the pipeline. torchdeq.yaml diagnoses the files that this writes."""

import sys
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from deqlab.models.cell import Cell
from deqlab.problem import Problem
from deqlab.tasks.mnist import Mnist


class TanhCell(Cell):
    """To deqlab, a model is its input layer, the layer that it repeats, and its head."""

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.input, self.layer, self.head = nn.Linear(784, 32), nn.Linear(32, 32), nn.Linear(32, problem.n_outputs)

    def embed(self, inputs: Tensor) -> Tensor:
        return self.input(inputs.flatten(1))

    def forward(self, z: Tensor, u: Tensor) -> Tensor:
        return torch.tanh(self.layer(z) + u)

    def readout(self, z: Tensor) -> Tensor:
        return self.head(z)


def train(seed: int, folder: Path, steps: int = 200) -> TanhCell:
    from torchdeq import get_deq

    torch.manual_seed(seed)
    task, deq = Mnist(), get_deq(f_solver="fixed_point_iter", f_max_iter=20, ift=True, b_max_iter=20)
    cell, digits = TanhCell(task.problem()), task.examples("train", 0)
    optimizer = torch.optim.Adam(cell.parameters(), lr=3e-3)
    for _ in range(steps):
        batch = digits[torch.randint(len(digits), (100,))]
        u = cell.embed(batch.inputs)
        states, _ = deq(lambda z, u=u: cell(z, u), torch.zeros_like(u))
        optimizer.zero_grad()
        nn.functional.cross_entropy(cell.readout(states[-1]), batch.targets).backward()
        optimizer.step()
    folder.mkdir(parents=True, exist_ok=True)
    save_file(cell.state_dict(), folder / f"seed{seed}.safetensors")
    return cell


if __name__ == "__main__":
    for seed in range(3):
        train(seed, Path(sys.argv[1]))
