"""Time Broyden's method beside torchdeq's, on a dense cell.

Run it on an idle machine: python -m benchmarks.broyden [--device cuda]
"""

import argparse

import torch
from torch import Tensor
from torchdeq.solver import broyden_solver

from benchmarks.measuring import interleaved_milliseconds
from deqlab.solvers import Broyden, solve

# The batch, and the size of a sample's state.
SIZES = (500, 90), (32, 2000)
CAP = 30
# With the first, no sample stops early, and both make the same calls.
TOLERANCES = 0, 1e-3


@torch.no_grad()
def compare(batch: int, size: int, tol: float, device: torch.device, budget: float) -> None:
    """The cell mixes a sample's entries in blocks of 100 or fewer, so that the solver's own time shows."""
    torch.manual_seed(0)
    block = min(size, 100)
    weight = 0.8 * torch.linalg.qr(torch.randn(block, block)).Q.to(device)
    u = 0.3 * torch.randn(batch, size).to(device)

    def f(z: Tensor, u: Tensor) -> Tensor:
        return torch.tanh((z.reshape(-1, block) @ weight).view_as(u) + u)

    works = {
        "deqlab": lambda: solve(f, torch.zeros_like(u), (u,), Broyden(tol=tol, max_iter=CAP)).z,
        # Its count leaves out the call at the start.
        "torchdeq": lambda: broyden_solver(lambda z: f(z, u), torch.zeros_like(u), max_iter=CAP - 1, tol=tol)[0],
    }
    times = interleaved_milliseconds(works, device, budget)
    residuals = [(f(z, u) - z).norm(dim=1).max() for z in (work() for work in works.values())]
    print(
        f"| {batch} × {size} | {tol:g} | {times['deqlab']:.1f} | {times['torchdeq']:.1f} "
        f"| {times['torchdeq'] / times['deqlab']:.2f} | {residuals[0]:.1e} and {residuals[1]:.1e} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--seconds", type=float, default=3, help="to spend timing each case")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    print("| | tolerance | deqlab (ms) | torchdeq (ms) | speed-up | worst residuals |\n" + "|---" * 6 + "|")
    for batch, size in SIZES:
        for tol in TOLERANCES:
            compare(batch, size, tol, arguments.device, arguments.seconds)


if __name__ == "__main__":
    main()
