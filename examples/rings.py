"""A task of one's own: which of three rings does a point lie on? The level is the jitter."""

import torch
from pydantic import PositiveInt

from deqlab.problem import Problem
from deqlab.seeding import torch_stream
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Split, Task


class Rings(Task):
    size: PositiveInt = 500

    def problem(self) -> Problem:
        return Problem("classification", input_shape=(2,), n_outputs=3)

    def examples(self, split: Split, level: float) -> Examples:
        stream = torch_stream("rings", split, level)
        ring = torch.randint(3, (self.size,), generator=stream)
        direction = torch.nn.functional.normalize(torch.randn(self.size, 2, generator=stream))
        return Examples((1 + ring[:, None]) * direction + level * torch.randn(self.size, 2, generator=stream), ring)

    def level_name(self) -> str:
        return "jitter"
