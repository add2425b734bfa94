"""What counting FLOPs adds to a training's time. Run `python -m benchmarks.counting`."""

import contextlib
import io
import statistics
import time

import torch

from deqlab.config.training import Training
from deqlab.models.dense import DenseCell
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.network import Network
from deqlab.models.transformer import TransformerCell
from deqlab.models.unrolled import FixedDepth
from deqlab.problem import Problem
from deqlab.tasks.examples import Examples
from deqlab.training.loop import fit

_REPEATS = 5


def seconds(kind: str, is_deq: bool, is_measured: bool) -> float:
    """Return the CPU time of one short training on random data."""
    torch.manual_seed(0)
    policy = Equilibrium({"method": "anderson"}) if is_deq else FixedDepth(8)
    if kind == "dense":
        network, steps = Network(DenseCell(Problem("classification", (784,), 10)), policy), 300
        examples = Examples(torch.rand(1000, 784), torch.randint(10, (1000,)))
    else:
        network, steps = Network(TransformerCell(Problem("sequence", (), 10), width=32), policy), 150
        examples = Examples(torch.randint(1, 10, (1000, 12)), torch.randint(10, (1000, 12)))

    def objective(batch: Examples) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
        return torch.nn.functional.cross_entropy(network(batch.inputs).flatten(0, -2), batch.targets.flatten()), {}

    training, started = Training(steps=steps, batch_size=100 if kind == "dense" else 16), time.process_time()
    with contextlib.redirect_stderr(io.StringIO()):
        fit(network, objective, examples, training, 0, measures_costs=is_measured)
    return time.process_time() - started


if __name__ == "__main__":
    torch.set_num_threads(1)
    for kind in ("dense", "transformer"):
        for is_deq in (False, True):
            ratios = [seconds(kind, is_deq, True) / seconds(kind, is_deq, False) for _ in range(_REPEATS)]
            print(f"{kind}, {'DEQ' if is_deq else 'depth 8'}: {statistics.median(ratios):.3f} times as long")
