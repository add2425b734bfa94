"""Time a training step and an evaluation solve beside torchdeq and the unrolled baseline.

Run it on an idle machine: python -m benchmarks.step [--device cuda] [case ...]
"""

import argparse
import copy
import statistics
import time
from collections.abc import Callable, Mapping

import torch
from torch import Tensor
from tqdm import tqdm

from benchmarks.cases import CASES, Case
from benchmarks.contenders import Ours, Unrolled, contenders, reference_gradient, timing_the_cell
from benchmarks.memory import peak_megabytes


def seconds(work: Callable[[], object], device: torch.device) -> float:
    synchronize = torch.get_device_module(device).synchronize
    synchronize()
    started = time.perf_counter()
    work()
    synchronize()
    return time.perf_counter() - started


def interleaved_milliseconds(
    works: Mapping[str, Callable[[], object]], device: torch.device, budget: float
) -> dict[str, float]:
    """Return each work's median time, over rounds that run them in turn for about `budget` seconds."""
    warm_up = sum(seconds(work, device) for work in works.values())
    rounds = [
        {name: seconds(work, device) for name, work in works.items()}
        for _ in tqdm(range(max(3, min(101, int(budget / warm_up)))), leave=False, disable=None)
    ]
    return {name: 1000 * statistics.median(times[name] for times in rounds) for name in works}


def relative_error(found: Tensor, expected: Tensor) -> float:
    return float((found - expected).norm() / expected.norm())


def compare(case: Case, budget: float) -> None:
    expected = reference_gradient(case)
    field = contenders(case, lambda contender: relative_error(contender.gradient(), expected))
    device = case.batch.inputs.device
    steps = interleaved_milliseconds({name: entry.step for name, entry in field.items()}, device, budget)
    solves = interleaved_milliseconds({name: entry.evaluate for name, entry in field.items()}, device, budget / 3)
    peer = next(name for name in field if name.startswith("torchdeq"))
    print(
        "| | step (ms) | speed-up | cell calls (ms) | solve (ms) | residual, mean | residual, worst "
        "| gradient error | peak (MB) |"
    )
    print("|---" * 9 + "|")
    for name, entry in field.items():
        residuals = entry.residuals()
        error = "" if isinstance(entry, Unrolled) else f"{relative_error(entry.gradient(), expected):.2%}"
        floor = (
            ""
            if isinstance(entry, Unrolled)
            else f"{1000 * statistics.median(timing_the_cell(entry) for _ in range(3)):.1f}"
        )
        print(
            f"| {name} | {steps[name]:.1f} | {steps[peer] / steps[name]:.1f} | {floor} | {solves[name]:.1f} "
            f"| {residuals.mean():.1e} | {residuals.max():.1e} | {error} | {peak_megabytes(entry.step, device):.0f} |"
        )

    large = copy.copy(case)
    large.batch = case.examples(10 * len(case.batch))
    works = {"1": field["deqlab"].step, "10": Ours(large).step}
    times = interleaved_milliseconds(works, device, budget / 3)
    print(f"\nTen times the batch takes {times['10'] / times['1']:.1f} times as long.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=10, help="to spend timing each case's steps")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    torch.set_flush_denormal(True)
    for name in arguments.cases:
        case = Case(CASES[name], arguments.device)
        print(f"\n### {name}: batch {len(case.batch)}, {arguments.device}, {arguments.threads} thread(s)\n")
        compare(case, arguments.seconds)


if __name__ == "__main__":
    main()
