"""Time a training step and an evaluation solve beside torchdeq and the unrolled baseline.

Run it on an idle machine: python -m benchmarks.step [--device cuda] [--jaxopt] [case ...]
"""

import argparse
import functools
import statistics

import torch

from benchmarks.accuracy import Referee
from benchmarks.cases import CASES, Case
from benchmarks.contenders import Deqlab, Torchdeq, Unrolled, share_in_the_cell
from benchmarks.measuring import interleaved_milliseconds, peak_megabytes
from deqlab.models.dense import DenseCell


def contenders(case: Case, referee: Referee, jaxopt: bool = False) -> dict[str, Deqlab]:
    peer, deqlab = referee.best_peer(Torchdeq), Deqlab(case)
    field = {"deqlab": deqlab, "deqlab, matched": referee.matched(referee.accuracy(peer))}
    if deqlab.linearize:
        field |= {f"{name}, plain function": entry.as_plain_function() for name, entry in field.items()}
    field[f"torchdeq, ridge {peer.ridge:g}"] = peer
    if jaxopt and type(case.cell) is DenseCell:
        from benchmarks.jaxopt_peer import Jaxopt

        for name, per_sample in (("one system", False), ("per sample", True)):
            entry = referee.best_peer(functools.partial(Jaxopt, per_sample=per_sample))
            field[f"jaxopt, {name}, ridge {entry.ridge:g}"] = entry
    return field | {f"unrolled, {case.depth} layers": Unrolled(case)}


def compare(case: Case, budget: float, jaxopt: bool = False) -> None:
    referee, device = Referee(case), case.device
    field = contenders(case, referee, jaxopt)
    accuracies = {name: referee.accuracy(entry) for name, entry in field.items()}
    steps = interleaved_milliseconds({name: entry.step for name, entry in field.items()}, device, budget)
    solves = interleaved_milliseconds({name: entry.evaluate for name, entry in field.items()}, device, budget / 3)
    peer = next(name for name in field if name.startswith("torchdeq"))
    print(
        "| | step (ms) | speed-up | cell calls (ms) | solve (ms) | residual, mean | residual, worst "
        "| gradient error | peak (MB) |"
    )
    print("|---" * 9 + "|")
    for name, entry in field.items():
        measured, error, floor = accuracies[name], "", ""
        # Torch sees neither the calls nor the memory of a compiled JAX program.
        in_torch = not name.startswith("jaxopt")
        peak = f"{peak_megabytes(entry.step, device):.0f}" if in_torch else ""
        if not isinstance(entry, Unrolled):
            error = f"{measured.gradient_error:.2%}"
        # A GPU works behind the calls that launch its kernels, so their time says nothing there.
        if in_torch and not isinstance(entry, Unrolled) and device.type == "cpu":
            # A share, since the machine's speed may have changed since the steps were timed.
            floor = f"{steps[name] * statistics.median(share_in_the_cell(entry) for _ in range(5)):.1f}"
        print(
            f"| {name} | {steps[name]:.1f} | {steps[peer] / steps[name]:.2f} | {floor} | {solves[name]:.1f} "
            f"| {measured.mean_residual:.1e} | {measured.worst_residual:.1e} | {error} | {peak} |"
        )

    deqlab, matched = field["deqlab"], field["deqlab, matched"]
    print(f"\nGiven: {_limits(deqlab)}. Matched: {_limits(matched)}.")
    if not accuracies["deqlab, matched"].no_worse_than(accuracies[peer]):
        print("No setting that was tried is as accurate as torchdeq.")
    works = {"1": deqlab.step, "10": deqlab.on(case.examples(10 * case.batch_size)).step}
    times = interleaved_milliseconds(works, device, budget / 3)
    print(f"Ten times the batch takes {times['10'] / times['1']:.1f} times as long.")


def _limits(entry: Deqlab) -> str:
    solvers = {"forward": entry.solver, "backward": entry.backward}
    return ", ".join(f"{name} {solver.tol:.2g} within {solver.max_iter}" for name, solver in solvers.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=10, help="to spend timing each case's steps")
    parser.add_argument("--mnist", default="download", help="download, bundled, or a folder of IDX files")
    parser.add_argument("--jaxopt", action="store_true", help="add jaxopt to the mnist case; needs jax and jaxopt")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    torch.set_flush_denormal(True)
    for name in arguments.cases:
        case = Case(CASES[name], arguments.device, arguments.mnist)
        print(f"\n### {name}: batch {case.batch_size}, {arguments.device}, {arguments.threads} thread(s)\n")
        compare(case, arguments.seconds, arguments.jaxopt)


if __name__ == "__main__":
    main()
