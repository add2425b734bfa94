"""4 × 4 Sudoku, with the number of blanks as the level, and a cell that passes messages between the squares."""

from functools import cache
from itertools import permutations

import torch
from torch import Tensor, nn

from deqlab.models.cell import Cell
from deqlab.problem import Problem
from deqlab.seeding import torch_stream
from deqlab.tasks.examples import Examples
from deqlab.tasks.targets import UNSCORED
from deqlab.tasks.task import Split, Task

ROW, COLUMN = torch.arange(16) // 4, torch.arange(16) % 4
# Whether two squares must hold different digits.
PEERS = torch.stack([unit[:, None] == unit for unit in (ROW, COLUMN, ROW // 2 * 2 + COLUMN // 2)]).any(0)
PEERS.fill_diagonal_(False)


@cache
def solved_grids() -> Tensor:
    """Return all 288, with the digits 1 to 4."""
    rows, grids = torch.tensor(list(permutations(range(1, 5)))), torch.zeros(1, 0, dtype=torch.int64)
    for size in (4, 8, 12, 16):
        grids = torch.cat([grids.repeat_interleave(len(rows), 0), rows.repeat(len(grids), 1)], 1)
        grids = grids[~((grids[:, :, None] == grids[:, None]) & PEERS[:size, :size]).flatten(1).any(1)]
    return grids


class Sudoku(Task):
    train_size: int = 2000
    test_size: int = 300

    def problem(self) -> Problem:
        return Problem("tagging", input_shape=(6,), n_outputs=5)  # tokens: 0 pads, 1 to 4 are digits, 5 is a blank

    def level_name(self) -> str:
        return "blanks"

    def examples(self, split: Split, level: float) -> Examples:
        size = self.train_size if split == "train" else self.test_size
        grids, stream = solved_grids(), torch_stream("sudoku", split, level)
        solutions = grids[torch.randint(len(grids), (20 * size,), generator=stream)]
        is_blank = torch.rand(solutions.shape, generator=stream).argsort(1) < level
        puzzles = torch.where(is_blank, 5, solutions)
        clues, digits = (nn.functional.one_hot(tokens, 6).flatten(1).float() for tokens in (puzzles, grids))
        has_one_solution = (clues @ digits.T == 16 - level).sum(1) == 1
        hashes = puzzles @ torch.randint(10**6, (16,), generator=torch_stream("splits"))  # a puzzle has one split
        kept = has_one_solution & (hashes % 1009 % 3 == ("train", "validation", "test").index(split))
        return Examples(puzzles[kept][:size], solutions.where(is_blank, UNSCORED)[kept][:size])


class Messages(Cell):
    def __init__(self, problem: Problem, width: int = 32) -> None:
        super().__init__()
        self.tokens, self.head = nn.Embedding(6, width), nn.Linear(width, 5)
        self.update = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, width))

    def embed(self, inputs: Tensor) -> Tensor:
        return self.tokens(inputs)

    def forward(self, z: Tensor, u: Tensor) -> Tensor:
        own = z + u
        return nn.functional.layer_norm(u + self.update(torch.cat([own, PEERS.to(z) @ own / 7], -1)), z.shape[-1:])

    def readout(self, z: Tensor) -> Tensor:
        return self.head(z)
