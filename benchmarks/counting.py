"""What counting FLOPs adds to a training's time. Run `python -m benchmarks.counting`."""

import contextlib
import io
import itertools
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

_REPEATS = 15


def seconds(kind: str, is_deq: bool, is_measured: bool) -> list[float]:
    """Return the CPU time of each update of a short training on random data."""
    torch.manual_seed(0)
    policy = Equilibrium({"method": "anderson"}) if is_deq else FixedDepth(8)
    if kind == "dense":
        network, steps = Network(DenseCell(Problem("classification", (784,), 10)), policy), 30
        examples = Examples(torch.rand(1000, 784), torch.randint(10, (1000,)))
    else:
        network, steps = Network(TransformerCell(Problem("sequence", (), 10), width=32), policy), 10
        examples = Examples(torch.randint(1, 10, (1000, 12)), torch.randint(10, (1000, 12)))

    def objective(batch: Examples) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
        return torch.nn.functional.cross_entropy(network(batch.inputs).flatten(0, -2), batch.targets.flatten()), {}

    training, times = Training(steps=steps, batch_size=100 if kind == "dense" else 16), [time.process_time()]
    with contextlib.redirect_stderr(io.StringIO()):
        fit(
            network,
            objective,
            examples,
            training,
            0,
            None,
            lambda *_: times.append(time.process_time()),
            measures_costs=is_measured,
        )
    return [after - before for before, after in itertools.pairwise(times)]


if __name__ == "__main__":
    torch.set_num_threads(1)
    for kind in ("dense", "transformer"):
        for is_deq in (False, True):
            pairs = [(seconds(kind, is_deq, True), seconds(kind, is_deq, False)) for _ in range(_REPEATS)]
            once = statistics.median(counted[0] - plain[0] for counted, plain in pairs)
            later = [both for counted, plain in pairs for both in zip(counted[1:], plain[1:], strict=True)]
            update = statistics.median(plain for _, plain in later)
            added = statistics.median(counted - plain for counted, plain in later)
            print(
                f"{kind}, {'DEQ' if is_deq else 'depth 8'}: counting adds {1e3 * once:.0f} ms once, "
                f"then {1e3 * added:.2f} ms to an update of {1e3 * update:.1f} ms"
            )
