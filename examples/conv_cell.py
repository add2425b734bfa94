"""A convolutional DEQ cell. conv_cell.yaml puts it through the Blurry MNIST experiment."""

from torch import Tensor, nn

from deqlab.models.cell import Cell
from deqlab.problem import Problem


class ConvCell(Cell):
    """z ← GroupNorm(ReLU(conv(z) + u)) on a grid a quarter as fine as the image."""

    def __init__(self, problem: Problem, *, channels: int = 16) -> None:
        super().__init__()
        colours, height, width = problem.input_shape
        self.stem = nn.Conv2d(colours, channels, kernel_size=4, stride=4)
        self.conv = nn.Conv2d(channels, channels, kernel_size=3, padding=1)
        self.norm = nn.GroupNorm(1, channels)
        nn.init.constant_(self.norm.weight, 0.2)  # a small gain starts the layer as a contraction
        self.head = nn.Linear(channels * (height // 4) * (width // 4), problem.n_outputs)

    def embed(self, inputs: Tensor) -> Tensor:
        return self.stem(inputs)

    def forward(self, z: Tensor, u: Tensor) -> Tensor:
        return self.norm((self.conv(z) + u).relu())

    def readout(self, z: Tensor) -> Tensor:
        return self.head(z.flatten(1))
