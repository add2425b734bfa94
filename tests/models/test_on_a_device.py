"""What a GPU would do otherwise than the CPU: draw from its own generator, wait for values, and need a compiler."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from deqlab.analysis.probes import budget_policies, sharing_passes
from deqlab.analysis.scoring import score_examples, score_with_model
from deqlab.analysis.stability import spectral_radius
from deqlab.bounds.posterior import GaussianCell
from deqlab.models.checks.stand_in import stand_in_gpu
from deqlab.models.contractive import ContractiveCell
from deqlab.models.network import Network
from deqlab.models.passes import Iteration
from deqlab.models.transformer import TransformerCell
from deqlab.models.unrolled import FixedDepth
from deqlab.solvers import Picard, solve
from deqlab.tasks.copy import SequenceCopy
from tests.support.cells import Tanh
from tests.support.problems import equilibrium
from tests.support.unlike_ours import Bytes

TASK, COPY = Bytes(), SequenceCopy(test_size=3)


class Operations(TorchDispatchMode):
    """Records each operation with its arguments and its result's device."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        self.seen.append((operation, args, getattr(result, "device", None)))
        return result


def penalty_from_a_random_start(gpu):
    run = Network(Tanh(TASK.problem(), dropout=0.5), FixedDepth(1), Iteration(start="random")).to(gpu)
    run = run.begin(torch.ones(2, 4, device=gpu))
    run.jacobian_penalty(run.settle())


DRAWS = {
    "start, dropout and penalty": penalty_from_a_random_start,
    "posterior": lambda gpu: GaussianCell(3, 4, 2, 0.1).to(gpu).draw(),
    "ball": lambda gpu: ContractiveCell(TASK.problem(), width=4).to(gpu).draw_weights({"W": 0.5}),
    "positions": lambda gpu: (
        TransformerCell(COPY.problem(), width=8, positions="learned").to(gpu).embed(torch.ones(2, 3).long().to(gpu))
    ),
}


@pytest.mark.parametrize("name", DRAWS)
def test_draws_come_from_the_cpus_generator(name):
    with stand_in_gpu() as gpu, Operations() as operations:
        DRAWS[name](gpu)
    draws = [device for operation, _, device in operations.seen if torch.Tag.nondeterministic_seeded in operation.tags]
    assert {device.type for device in draws} == {"cpu"}


def through_numpy(outputs, batch):
    return outputs.numpy().max((1, 2)) + batch.targets.numpy().max(1)


class CopyThroughNumpy(SequenceCopy):
    def score(self, outputs, batch):
        return super().score(outputs, batch) | {"own": torch.from_numpy(through_numpy(outputs, batch))}


@torch.no_grad()
def test_scores_and_metrics_get_tensors_on_the_cpu():
    task, metrics = CopyThroughNumpy(test_size=3), {"metric": f"{__name__}:through_numpy"}
    network, examples = (
        Network(TransformerCell(task.problem(), width=8), FixedDepth(1)).eval(),
        task.examples("test", 2),
    )

    def scores():
        return score_examples(network, task, examples, 2, metrics) | score_with_model(network, task, examples)

    expected = scores()
    with stand_in_gpu() as gpu:
        network.to(gpu)
        torch.testing.assert_close(scores(), expected)


@pytest.mark.parametrize("method", ["anderson", "broyden"])
@pytest.mark.parametrize(("width", "memory"), [(1, 3), (4, 1), (4, 3)])
def test_no_solver_takes_a_batched_outer_product(method, width, memory):
    """On a GPU, torch gives that shape to Triton, which needs a C compiler."""
    network = Network(Tanh(TASK.problem(), width=width), equilibrium(0, 4, method=method, memory=memory))
    examples = TASK.examples("test", 0)[:3]
    with stand_in_gpu() as gpu, Operations() as operations:
        network.to(gpu)(examples.inputs.to(gpu)).sum().backward()
        spectral_radius(network, TASK, examples, 3)
    inner_sizes = {
        args[0].shape[2] for operation, args, _ in operations.seen if operation is torch.ops.aten.bmm.default
    }
    assert inner_sizes and 1 not in inner_sizes


def sweep(network, inputs, cap):
    policies = [policy for budget in (2, cap) for policy, _ in budget_policies(network, {"picard": {}}, budget)]
    for shared in sharing_passes(network, policies):
        shared.settle(inputs)


def keep(network, inputs, cap):
    u = network.cell.embed(inputs)
    solve(network.cell, 0 * u, (u,), Picard(tol=0, max_iter=cap), keep=range(1, cap))


@pytest.mark.parametrize("use", [sweep, keep, lambda network, inputs, _: network.trace(inputs)])
@torch.no_grad()
def test_watching_a_solve_waits_for_the_device_only_once_in_four_iterations(use):
    def waits(cap):
        network = Network(Tanh(TASK.problem()), equilibrium(0, cap, method="picard", at_cap="best")).eval()
        network.cell.layer.weight.mul_(8)
        with stand_in_gpu() as gpu, Operations() as operations:
            use(network.to(gpu), torch.rand(3, 4).to(gpu), cap)
        return sum(
            any(word in str(operation) for word in ("_local_scalar", "nonzero"))
            or ("index" in str(operation) and isinstance(args[1], list) and args[1][-1].dtype == torch.bool)
            for operation, args, _ in operations.seen
        )

    assert waits(12) - waits(4) == 2
