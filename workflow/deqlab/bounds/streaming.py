"""A network's certified risk on a sample that is too large to store: it is drawn, scored and dropped in chunks.

The bound is about exact fixed points, so each solve comes with a proven limit on its distance from the exact one.
That limit is computed in float64 from the solver's result, and trusts nothing that the solver did.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from tqdm import trange

from deqlab.bounds.assumptions import check_targets, check_within, has_no_negative_loss
from deqlab.bounds.confidence import hold_out_upper
from deqlab.bounds.constants import BoundConstants, ball_cell
from deqlab.core.errors import InputError
from deqlab.models.admm import Admm, quadratic_of
from deqlab.models.ball import BallCell
from deqlab.models.network import Network
from deqlab.seeding import numpy_stream, seed_globals
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task
from deqlab.training.checkpoint import Checkpoint
from deqlab.training.measuring import device_of

# Each chunk has its own random stream, so this number is part of what a seed means.
CHUNK = 250
# Turns stored examples into one row each: the loss of the solver's output, and what the exact one's may add to it.
Scorer = Callable[[Examples], Tensor]


class Solved(NamedTuple):
    """In float64. Each row of `states` is within its `distances` of the exact fixed point."""

    states: Tensor
    outputs: Tensor
    distances: Tensor


def checked_solver(network: Network) -> Callable[[Tensor], Solved]:
    """Return a function of a batch of inputs, for the network's present weights."""
    return _by_admm(network, network.policy.steps) if isinstance(network.policy, Admm) else _by_residual(network)


def _by_residual(network: Network) -> Callable[[Tensor], Solved]:
    """For a contraction, ‖T(z) − x*‖ ≤ L_x/(1 − L_x)·‖T(z) − z‖."""
    precise = ball_cell(network).in_float64()
    factor = precise.contraction() / (1 - precise.contraction())

    @torch.no_grad()
    def solve(inputs: Tensor) -> Solved:
        solved, embedded = network.settle(inputs).state.double(), precise.embed(inputs.double())
        states = precise.operator()(solved, *([embedded] if isinstance(embedded, Tensor) else embedded))
        return Solved(states, precise.readout(states), factor * (states - solved).norm(dim=1))

    return solve


@torch.no_grad()
def _by_admm(network: Network, steps: int) -> Callable[[Tensor], Solved]:
    precise = ball_cell(network).in_float64()
    fast, exact = quadratic_of(ball_cell(network)), quadratic_of(precise)

    @torch.no_grad()
    def solve(inputs: Tensor) -> Solved:
        targets = precise.embed(inputs.double())
        assert isinstance(targets, Tensor)
        points = fast.iterate(targets.float(), steps).double()
        states = exact.project(points)
        return Solved(states, precise.readout(states), exact.distance(points, targets))

    return solve


@dataclass(frozen=True)
class Stream:
    """One seed's endless sequence of independent examples. Its sample of size N is the first N."""

    task: Task
    seed: int

    def chunk(self, index: int) -> Examples:
        seed_globals("stream", self.seed, index)
        examples = self.task.fresh_examples(CHUNK, numpy_stream("fresh examples", self.seed, index))
        if len(examples) != CHUNK:
            raise InputError(f"{type(self.task).__name__}.fresh_examples() gave {len(examples)} examples, not {CHUNK}")
        return examples

    def first(self, count: int) -> Examples:
        return Examples.concatenate([self.chunk(index) for index in range(math.ceil(count / CHUNK))])[:count]

    def means(self, score: Scorer, sizes: Sequence[int], checkpoint: Checkpoint | None = None) -> Tensor:
        """Return the mean score of the sample of each size, from one pass over the largest."""
        totals, counts = torch.zeros(len(sizes), 2, dtype=torch.float64), torch.tensor(sizes)
        done = 0
        saved = checkpoint.read() if checkpoint else None
        if saved:
            totals, done = saved[0]["totals"].clone(), saved[1]["progress"]["step"]
        chunks = trange(done, math.ceil(max(sizes) / CHUNK), unit="chunk", mininterval=5)
        with checkpoint.listening() if checkpoint else nullcontext():
            for index in chunks:
                belongs = index * CHUNK + torch.arange(CHUNK) < counts[:, None]
                totals += belongs.double() @ score(self.chunk(index))
                if checkpoint and checkpoint.due():
                    checkpoint.save({"totals": totals}, {"step": index + 1})
        return totals / counts[:, None]


def scorer(network: Network, task: Task, constants: BoundConstants) -> Scorer:
    """Return a `Scorer` that also checks every example against the constants."""
    cell, solve = ball_cell(network), checked_solver(network)
    slope = constants.l_loss * (cell.gain("head") if "head" in cell.radii else 1)

    def score(stored: Examples) -> Tensor:
        batch = task.collate(stored.to(device_of(network)))
        solved = solve(batch.inputs)
        targets = batch.targets.double() if batch.targets.is_floating_point() else batch.targets
        losses, errors = task.loss(solved.outputs, targets), slope * solved.distances
        _check_batch(cell, task, constants, batch, solved.states.norm(dim=1) - solved.distances, losses.abs() - errors)
        # Where the solver failed, all that is known of the exact loss is its limit.
        losses, upper = torch.stack([losses, losses + errors]).nan_to_num(math.inf).clamp(max=constants.c_loss)
        return torch.stack([losses, upper - losses], dim=1).cpu()

    return score


def _check_batch(
    cell: BallCell, task: Task, constants: BoundConstants, batch: Examples, state_norms: Tensor, losses: Tensor
) -> None:
    """Raise InputError if a batch exceeds a constant. Its exact fixed points have at least these norms and losses."""
    task_name = type(task).__name__
    check_within(batch.inputs.flatten(1).norm(dim=1), constants.c_data, f"{task_name}.input_bound()", "an input's norm")
    check_targets(cell, task, batch)
    # A solve that failed shows nothing.
    state_norms, losses = state_norms.nan_to_num(0), losses.nan_to_num(0)
    check_within(state_norms, constants.c_state, f"{type(cell).__name__}.state_bound()", "a fixed point's norm")
    check_within(losses, constants.c_loss, f"{task_name}'s largest loss", "the loss")


def certified_risks(
    network: Network,
    stream: Stream,
    sizes: Sequence[int],
    held_out: Examples,
    constants: BoundConstants,
    delta: float,
    checkpoint: Checkpoint | None = None,
) -> list[dict[str, float]]:
    """Return the risk that the uniform bound certifies from each size of sample, beside the hold-out bound.

    The first holds for all weights in the balls, so the network may have been trained on any part of the stream.
    The second needs `held_out` examples that it has not seen.
    """
    score = scorer(network, stream.task, constants)
    unseen = torch.cat([score(batch) for batch in held_out.batches(CHUNK)])
    held_out_loss, held_out_error = unseen.mean(0).tolist()
    # A user's loss may be negative, and is then known only to lie above −C_ℓ.
    lowest = 0.0 if has_no_negative_loss(stream.task) else -constants.c_loss
    hold_out_bound = hold_out_upper(held_out_loss + held_out_error, len(held_out), delta, lowest, constants.c_loss)
    shared = {
        "n_params": constants.n_params,
        "c_loss": constants.c_loss,
        "n_held_out": len(held_out),
        "held_out_loss": held_out_loss,
        "hold_out_bound": hold_out_bound,
    }
    rows = []
    for size, (loss, solver_error) in zip(sizes, stream.means(score, sizes, checkpoint).tolist(), strict=True):
        bound = constants.bound("corrected", size, delta)
        rows.append(
            shared
            | {"n_samples": size, "empirical_loss": loss, "solver_error": solver_error, "bound": bound}
            | {"certified_risk": loss + solver_error + bound, "gap": abs(held_out_loss - loss)}
        )
    return rows
