"""A PAC-Bayes certificate on the 0-1 error of a randomised implicit classifier, and its controls."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm import trange

from deqlab.bounds.confidence import binomial_upper, empirical_bernstein, pac_bayes_bound
from deqlab.bounds.convolutional import ConvolutionalCell
from deqlab.bounds.features import FEATURES
from deqlab.bounds.posterior import GaussianCell, RandomCell
from deqlab.config.certificate import Certificate
from deqlab.core.seeding import seed_torch, torch_stream
from deqlab.models.network import Network
from deqlab.models.policy import DepthPolicy
from deqlab.models.unrolled import FixedDepth
from deqlab.tasks.examples import Examples
from deqlab.training.checkpoint import Checkpoint
from deqlab.training.loop import count_updates, fit
from deqlab.training.measuring import device_of

_SEED = 0
_TEST_DRAWS = 2_000
_HOLD_OUT_BATCH = 500
_ONCE = FixedDepth(1)

Result = dict[str, float]
Checkpoints = Callable[[str], Checkpoint | None]


class Draws(NamedTuple):
    """Each draw's share of wrong answers, and the share of all solves that converged."""

    errors: NDArray[np.float64]
    converged: float


def certify_with_controls(
    settings: Certificate,
    pool: Examples,
    test: Examples,
    n_classes: int,
    policy: DepthPolicy,
    device: torch.device,
    checkpoint: Checkpoints = lambda _: None,
    remembered: Callable[[str, Callable[[], Result]], Result] = lambda _, compute: compute(),
) -> Result:
    """Certify under `policy`, and then train and certify again with the cell applied once."""

    def part(name: str, recipe: Certificate, own: DepthPolicy) -> Result:
        def named(phase: str) -> Checkpoint | None:
            return checkpoint(f"{name}_{phase}")

        found = remembered(name, lambda: certify(recipe, pool, test, n_classes, own, device, named))
        print(f"{name}: {found}", flush=True)
        return found

    result = part("equilibrium", settings, policy)
    for name, recipe in (("depth_one", settings), ("tuned_depth_one", settings.tuned_control())):
        if recipe:
            result[f"{name}_certificate"] = part(name, recipe, _ONCE)["certificate"]
    return result


def certify(
    settings: Certificate,
    pool: Examples,
    test: Examples,
    n_classes: int,
    policy: DepthPolicy,
    device: torch.device,
    checkpoint: Checkpoints = lambda _: None,
) -> Result:
    """Learn a posterior on `pool` and bound its error. `test` is only reported, never used."""
    seed_torch("prior", _SEED)
    cell: RandomCell
    if settings.architecture == "convolutional":
        cell = ConvolutionalCell(pool.inputs.shape[1:], n_classes, settings, is_recurrent=policy != _ONCE)
    else:
        pool, test = (Examples(FEATURES[settings.features](part.inputs), part.targets) for part in (pool, test))
        cell = GaussianCell(pool.inputs.shape[1], settings.width, n_classes, settings.prior_scale)
    network = Network(cell, policy).to(device)
    prior_examples, certifying = split_pool(pool, settings)
    count, total_delta = len(certifying), settings.delta + settings.delta_monte_carlo
    delta = settings.delta / settings.priors_tried / cell.priors_to_choose_from()
    updates, _ = count_updates(settings.train, count)
    # A buffer, so that a checkpoint holds it.
    network.register_buffer("updates_made", made := torch.zeros((), dtype=torch.int64, device=device))

    def prior_objective(batch: Examples) -> tuple[Tensor, dict[str, Tensor]]:
        cell.draw()
        loss = cell.prior_loss(policy, batch)
        return loss, {"loss": loss}

    def posterior_objective(batch: Examples) -> tuple[Tensor, dict[str, Tensor]]:
        cell.draw()
        budget = (cell.kl() + math.log(2 * math.sqrt(count) / delta)) / count
        loss, error = cell.posterior_loss(policy, batch, budget, int(made.add_(1)) / updates)
        return loss, {"loss": error, "budget": budget}

    controls = {}
    if settings.prior_train:
        cell.learn_scales(False)
        fit(network, prior_objective, prior_examples, settings.prior_train, _SEED, checkpoint("prior"))
        cell.centre_prior()
        cell.learn_scales(True)
        mistakes = _mistakes_at_the_mean(network, cell, certifying)
        controls["hold_out_bound"] = binomial_upper(mistakes, count, total_delta / settings.priors_tried)
    fit(network, posterior_objective, certifying, settings.train, _SEED + 1, checkpoint("posterior"))

    errors, converged = draw_errors(network, cell, certifying, settings.draws, settings.examples_per_draw, "certify")
    on_test = draw_errors(network, cell, test, min(settings.draws, _TEST_DRAWS), settings.examples_per_draw, "test")
    upper = empirical_bernstein(errors, settings.delta_monte_carlo)
    kl = cell.double().kl().item()
    return controls | {
        "n_samples": count,
        "n_params": sum(block.mean.numel() for block in cell.blocks.values()),
        "kl": kl,
        "delta": total_delta,
        "delta_pac_bayes": delta,
        "delta_monte_carlo": settings.delta_monte_carlo,
        "draws": len(errors),
        "converged": converged,
        "empirical_error": float(errors.mean()),
        "empirical_error_upper": upper,
        "certificate": pac_bayes_bound(upper, kl, count, delta),
        "test_error": float(on_test.errors.mean()),
    }


def split_pool(pool: Examples, settings: Certificate) -> tuple[Examples, Examples]:
    """Return the examples that the prior may see, and the others, which certify."""
    order = torch.randperm(len(pool), generator=torch_stream("prior split"))
    count = int(settings.prior_share * len(pool)) if settings.prior == "learned" else 0
    return pool[order[:count]], pool[order[count:]]


@torch.no_grad()
def draw_errors(
    network: Network, cell: RandomCell, examples: Examples, draws: int, batch_size: int, stream: str
) -> Draws:
    """Score each of `draws` independent networks on its own examples, sampled with replacement."""
    seed_torch("draws", stream)
    errors, converged = np.empty(draws), 0
    for index in trange(draws, unit="draw", mininterval=5):
        cell.draw()
        batch = examples[torch.randint(len(examples), (batch_size,))].to(device_of(network))
        settled = network.settle(batch.inputs)
        errors[index] = (cell.readout(settled.state).argmax(1) != batch.targets).double().mean().item()
        converged += 0 if settled.converged is None else int(settled.converged.sum())
    return Draws(errors, converged / (draws * batch_size))


@torch.no_grad()
def _mistakes_at_the_mean(network: Network, cell: RandomCell, examples: Examples) -> int:
    cell.draw(at_mean=True)
    batches = (batch.to(device_of(network)) for batch in examples.batches(_HOLD_OUT_BATCH))
    return sum(int((network(batch.inputs).argmax(1) != batch.targets).sum()) for batch in batches)
