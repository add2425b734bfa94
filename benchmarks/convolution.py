"""Time `solve` on a convolutional cell, beside torchdeq and a bare Python loop, which is the limit.

A step is 24 plain iterations without gradient, 5 damped ones with it, the loss and its backward pass.
Run it on an idle machine: python -m benchmarks.convolution [--device cuda]
"""

import argparse
import functools
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchdeq import get_deq

from benchmarks.measuring import interleaved_milliseconds
from deqlab.solvers import Phantom, Picard, solve

WIDTH, ITERATIONS, STEPS, DAMPING = 16, 24, 5, 0.8
# The batch, and the pixels a side.
SIZES = (8, 9), (32, 19)


class Cell(nn.Module):
    """z ← LayerNorm(conv(ReLU(conv(z) + u)) + u), with the channels last in memory.

    With `channel_axis=3` the state's shape says so too. With 1 it has torch's usual shape, in `torch.channels_last`.
    """

    def __init__(self, channel_axis: int) -> None:
        super().__init__()
        self.embed, self.head = nn.Conv2d(3, WIDTH, 3, padding=1), nn.Conv2d(WIDTH, 2, 1)
        self.inner, self.outer = (nn.Conv2d(WIDTH, WIDTH, 3, padding=1) for _ in range(2))
        self.norm, self.channel_axis = nn.LayerNorm(WIDTH), channel_axis

    def forward(self, z: Tensor, u: Tensor) -> Tensor:
        hidden = self.outer((self.inner(z.movedim(self.channel_axis, 1)) + u).relu_()) + u
        return self.norm(hidden.movedim(1, 3)).movedim(3, self.channel_axis)


Settle = Callable[[Cell, Tensor, Tensor], Tensor]


def bare_loop(cell: Cell, z: Tensor, u: Tensor) -> Tensor:
    with torch.no_grad():
        for _ in range(ITERATIONS):
            z = cell(z, u)
    for _ in range(STEPS):
        z = z.lerp(cell(z, u), DAMPING)
    return z


def with_solve(solver: Picard, cell: Cell, z: Tensor, u: Tensor) -> Tensor:
    return solve(cell, z, (u,), solver, gradient=Phantom(STEPS, DAMPING)).z


def with_torchdeq(deq: nn.Module, cell: Cell, z: Tensor, u: Tensor) -> Tensor:
    return deq(lambda z: cell(z, u), z)[0][-1]


def contenders() -> dict[str, Settle]:
    """With a tolerance of 0 no sample stops early, so all make the same calls."""
    deq = get_deq(f_solver="fixed_point_iter", f_max_iter=ITERATIONS, f_tol=0, grad=STEPS, tau=DAMPING)
    return {
        "bare loop": bare_loop,
        "deqlab": functools.partial(with_solve, Picard(tol=0, max_iter=ITERATIONS)),
        "deqlab, relative rule": functools.partial(with_solve, Picard(tol=0, max_iter=ITERATIONS, stop="relative")),
        "torchdeq": functools.partial(with_torchdeq, deq),
    }


class Problem:
    """Random weights, images and labels: the time of a fixed number of calls does not depend on them."""

    def __init__(self, batch: int, side: int, channel_axis: int, device: torch.device) -> None:
        torch.manual_seed(0)
        self.cell = Cell(channel_axis).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.images = torch.randn(batch, 3, side, side).to(device, memory_format=torch.channels_last)
        self.labels = torch.randint(2, (batch, side, side)).to(device)

    def step(self, settle: Settle) -> None:
        cell = self.cell
        cell.zero_grad()
        u = cell.embed(self.images)
        z = settle(cell, torch.zeros_like(u).movedim(1, cell.channel_axis), u)
        functional.cross_entropy(cell.head(z.movedim(cell.channel_axis, 1)), self.labels).backward()

    def work(self, settle: Settle) -> tuple[int, Tensor]:
        """Return how many samples one step sends through the cell, and the step's gradient."""
        batches: list[int] = []
        with self.cell.register_forward_pre_hook(lambda _, arguments: batches.append(len(arguments[0]))):
            self.step(settle)
        gradients = [weight.grad.flatten() for weight in self.cell.parameters() if weight.grad is not None]
        return sum(batches), torch.cat(gradients)


def compare(problem: Problem, device: torch.device, budget: float) -> None:
    field = contenders()
    works = {name: problem.work(settle) for name, settle in field.items()}
    steps = {name: functools.partial(problem.step, settle) for name, settle in field.items()}
    times, (_, expected) = interleaved_milliseconds(steps, device, budget), works["bare loop"]
    print("| | step (ms) | times the loop's | calls for a sample | gradient's distance from the loop's |")
    print("|---" * 5 + "|")
    for name, (samples, gradient) in works.items():
        print(
            f"| {name} | {times[name]:.1f} | {times[name] / times['bare loop']:.2f} "
            f"| {samples / len(problem.labels):g} | {(gradient - expected).norm() / expected.norm():.0e} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=5, help="to spend timing each case")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    torch.set_flush_denormal(True)
    for batch, side in SIZES:
        for channel_axis, form in ((3, "channels as the last axis"), (1, "torch.channels_last")):
            print(f"\n### batch {batch}, {side} × {side}, {form}: {arguments.device}, {arguments.threads} thread(s)\n")
            compare(Problem(batch, side, channel_axis, arguments.device), arguments.device, arguments.seconds)


if __name__ == "__main__":
    main()
