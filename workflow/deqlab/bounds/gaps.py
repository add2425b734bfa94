"""Measured generalization gaps: |held-out loss − loss on N training samples|."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from deqlab.analysis.scoring import mean_scores, score_examples
from deqlab.bounds.constants import ball_cell
from deqlab.config.training import Training
from deqlab.models.network import Network
from deqlab.seeding import seed_globals, torch_stream
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task
from deqlab.training.checkpoint import Checkpoint
from deqlab.training.loop import fit
from deqlab.training.objective import task_objective


@dataclass(frozen=True)
class GapStudy:
    """One seed's data. Its sample of size N is the first N of one shuffle of `pool`."""

    task: Task
    pool: Examples
    held_out: Examples
    seed: int
    batch_size: int

    def sample_rows(self, size: int) -> Tensor:
        return torch.randperm(len(self.pool), generator=torch_stream("sample", self.seed))[:size]

    def random_gaps(self, network: Network, sizes: list[int], subsamples: int) -> list[dict[str, float]]:
        """Return each size's gap for one draw of weights, and its RMS over fresh subsamples."""
        cell = ball_cell(network)
        seed_globals("random weights", self.seed)
        cell.draw_weights(cell.radii)
        scores = score_examples(network, self.task, self.pool, self.batch_size)
        excess = scores["loss"] - mean_scores(network, self.task, self.held_out, self.batch_size)["loss"]
        rows = []
        for size in sizes:
            draws = torch.randint(
                len(excess), (subsamples, size), generator=torch_stream("subsamples", self.seed, size)
            )
            rows.append(
                {
                    "n_samples": size,
                    "gap": excess[self.sample_rows(size)].mean().abs().item(),
                    "rms_gap": excess[draws].mean(1).square().mean().sqrt().item(),
                    "n_subsamples": subsamples,
                    "converged": scores["converged"].mean().item(),
                }
            )
        return rows

    def trained_gap(
        self, network: Network, size: int, training: Training, checkpoint: Checkpoint | None = None
    ) -> dict[str, float]:
        """Train `network` on the sample of `size`. Return its held-out scores and its gap, NaN if it diverged."""
        sample = self.pool[self.sample_rows(size)]
        objective = task_objective(network, self.task, training)
        progress = fit(network, objective, sample, training, self.seed, checkpoint)
        # A job that resumes after its last update has not drawn what an unbroken one has.
        seed_globals("scoring", self.seed)
        seen, unseen = (mean_scores(network, self.task, part, self.batch_size) for part in (sample, self.held_out))
        gap = math.nan if progress.divergence else abs(unseen["loss"] - seen["loss"])
        backward = torch.tensor([point.get("backward_converged", math.nan) for point in progress.curve]).nanmean()
        row = {"n_samples": size, "gap": gap, "rms_gap": gap, "n_subsamples": 1, "backward_converged": backward.item()}
        return unseen | row
