"""A PAC-Bayes certificate on the 0-1 error of a randomised contractive implicit classifier."""

import math
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from tqdm import trange

from deqlab.bounds.confidence import empirical_bernstein, pac_bayes_bound
from deqlab.bounds.features import FEATURES
from deqlab.bounds.posterior import GaussianCell
from deqlab.config.certificate import Certificate
from deqlab.core.seeding import seed_torch, torch_stream
from deqlab.models.network import Network
from deqlab.models.policy import DepthPolicy
from deqlab.tasks.examples import Examples
from deqlab.training.checkpoint import Checkpoint
from deqlab.training.loop import fit
from deqlab.training.measuring import device_of

_SEED = 0
_TEST_DRAWS = 2_000
# The surrogate of the 0-1 error is 1 − p(label), with the logits sharpened by this factor.
_SHARPNESS = 3.0


def certify(
    settings: Certificate,
    pool: Examples,
    test: Examples,
    n_classes: int,
    policy: DepthPolicy,
    device: torch.device,
    checkpoint: Callable[[str], Checkpoint | None] = lambda _: None,
) -> dict[str, float]:
    """Learn a posterior on `pool` and bound its error. `test` is only reported, never used."""
    pool, test = (Examples(FEATURES[settings.features](part.inputs), part.targets) for part in (pool, test))
    seed_torch("prior", _SEED)
    cell = GaussianCell(pool.inputs.shape[1], settings.width, n_classes, settings.prior_scale)
    network = Network(cell, policy).to(device)
    prior_examples, certifying = split_pool(pool, settings)

    def cross_entropy(batch: Examples) -> tuple[Tensor, dict[str, Tensor]]:
        cell.draw()
        loss = functional.cross_entropy(network(batch.inputs), batch.targets)
        return loss, {"loss": loss}

    def relaxed_bound(batch: Examples) -> tuple[Tensor, dict[str, Tensor]]:
        """Relax kl⁻¹(e, c) to e + √(2ec) + c, which is close for small errors."""
        cell.draw()
        right = (_SHARPNESS * network(batch.inputs)).softmax(1).gather(1, batch.targets[:, None])
        error = (1 - right).mean().clamp(min=1e-3)
        budget = (cell.kl() + math.log(2 * math.sqrt(len(certifying)) / delta)) / len(certifying)
        return error + (2 * error * budget).sqrt() + budget, {"loss": error, "budget": budget}

    delta = settings.delta / settings.priors_tried
    if settings.prior_train:
        cell.learn_scales(False)
        fit(network, cross_entropy, prior_examples, settings.prior_train, _SEED, checkpoint("prior"))
        cell.centre_prior()
        cell.learn_scales(True)
    fit(network, relaxed_bound, certifying, settings.train, _SEED + 1, checkpoint("posterior"))

    errors = draw_errors(network, cell, certifying, settings.draws, settings.examples_per_draw, "certify")
    test_errors = draw_errors(network, cell, test, min(settings.draws, _TEST_DRAWS), settings.examples_per_draw, "test")
    upper = empirical_bernstein(errors, settings.delta_monte_carlo)
    kl = cell.double().kl().item()
    return {
        "n_samples": len(certifying),
        "kl": kl,
        "delta": settings.delta + settings.delta_monte_carlo,
        "delta_pac_bayes": delta,
        "delta_monte_carlo": settings.delta_monte_carlo,
        "draws": len(errors),
        "empirical_error": float(errors.mean()),
        "empirical_error_upper": upper,
        "certificate": pac_bayes_bound(upper, kl, len(certifying), delta),
        "test_error": float(test_errors.mean()),
    }


def split_pool(pool: Examples, settings: Certificate) -> tuple[Examples, Examples]:
    """Return the examples that the prior may see, and the others, which certify."""
    order = torch.randperm(len(pool), generator=torch_stream("prior split"))
    count = int(settings.prior_share * len(pool)) if settings.prior == "learned" else 0
    return pool[order[:count]], pool[order[count:]]


@torch.no_grad()
def draw_errors(
    network: Network, cell: GaussianCell, examples: Examples, draws: int, batch_size: int, stream: str
) -> NDArray[np.float64]:
    """Score each of `draws` independent networks on its own examples, sampled with replacement."""
    seed_torch("draws", stream)
    errors = np.empty(draws)
    for index in trange(draws, unit="draw", mininterval=5):
        cell.draw()
        batch = examples[torch.randint(len(examples), (batch_size,))].to(device_of(network))
        errors[index] = (network(batch.inputs).argmax(1) != batch.targets).double().mean().item()
    return errors
