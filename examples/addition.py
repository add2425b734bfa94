"""Binary addition by a looped transformer that learns when to halt. The level is the number of bits."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from deqlab.models.cell import Cell
from deqlab.models.policy import DepthPolicy, Settled
from deqlab.problem import Problem
from deqlab.seeding import torch_stream
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Split, Task
from deqlab.training.recipe import Recipe, Update


class Addition(Task):
    def problem(self) -> Problem:
        return Problem("tagging", input_shape=(5,), n_outputs=2)  # a token is a column of two bits, lowest first

    def examples(self, split: Split, level: float) -> Examples:
        draws = torch.rand(3, 1000, int(level), generator=torch_stream(split, level))
        a = draws[0] < 0.5
        b = a ^ (draws[1] < draws[2, :, :1])  # a carry passes where the two differ: in some sums rarely, in some often
        a, b = nn.functional.pad(torch.stack([a, b]).long(), (1, 1))  # zeros mark the start, and take the last carry
        total = a + b
        for place in range(int(level) + 1):
            total[:, place + 1] += total[:, place] // 2
        return Examples(1 + a + 2 * b, total % 2)


class Looped(Cell):
    def __init__(self, problem: Problem, width: int = 32) -> None:
        super().__init__()
        self.tokens, self.head = nn.Embedding(5, width), nn.Linear(width, 2)
        self.block = nn.TransformerEncoderLayer(width, 2, 2 * width, dropout=0, batch_first=True)

    def embed(self, inputs: Tensor) -> Tensor:
        return self.tokens(inputs)

    def forward(self, z: Tensor, u: Tensor) -> Tensor:
        seen = z.new_ones(z.shape[1], z.shape[1]).tril().triu(-1)  # a column sees itself and the one before
        return self.block(z + u, seen == 0)

    def readout(self, z: Tensor) -> Tensor:
        return self.head(z)


class Halting(DepthPolicy, nn.Module):
    def __init__(self, depth: int, width: int = 32, limit: int = 60) -> None:
        super().__init__()
        self.depth, self.limit, self.sure = depth, limit, nn.Linear(width, 1)  # a logit that the column is right

    def run(self, cell: Cell, z: Tensor, injected: Sequence[Tensor]) -> Settled:
        going, loops = z.new_ones(len(z), dtype=torch.bool), z.new_zeros(len(z), dtype=torch.int64)
        for loop in range(self.depth if self.training else self.limit):
            z, loops = cell(z, *injected).where(going[:, None, None], z), loops + going
            may_halt = not self.training and (loop + 1) % self.depth == 0  # the head is trained only on segments' ends
            if may_halt and not (going := self.sure(z).amin((1, 2)) < 3).any():
                break
        return Settled(z, loops, diverged=~z.isfinite().all((1, 2)))


class LearnToHalt(Recipe):
    def loss(self, update: Update, loss: Tensor) -> Tensor:
        right = (update.outputs.argmax(-1) == update.batch.targets).float()
        logits = update.network.get_submodule("policy.sure")(update.settled.state)[..., 0]
        update.log("halting_loss", halting := nn.functional.binary_cross_entropy_with_logits(logits, right))
        return loss + halting


class Recurrent(nn.Module):
    def __init__(self, problem: Problem, width: int = 32) -> None:
        super().__init__()
        self.tokens, self.head = nn.Embedding(5, width), nn.Linear(width, 2)
        self.gru = nn.GRU(width, width, batch_first=True)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.gru(self.tokens(inputs))[0])
