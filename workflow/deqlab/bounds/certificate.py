"""A PAC-Bayes certificate on the 0-1 error of a randomised implicit classifier, and its controls."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm import trange

from deqlab.bounds.confidence import binomial_upper, empirical_bernstein, pac_bayes_bound
from deqlab.bounds.convolutional import ConvolutionalCell
from deqlab.bounds.posterior import FEATURES, GaussianCell, RandomCell, RandomisedCell
from deqlab.config.certificate import Certificate
from deqlab.core.errors import InputError
from deqlab.models.cell import build_cell
from deqlab.models.network import Network
from deqlab.models.policy import DepthPolicy, Settled
from deqlab.models.unrolled import FixedDepth
from deqlab.problem import Problem
from deqlab.seeding import seed_globals, torch_stream
from deqlab.tasks.duplicates import are_repeats
from deqlab.tasks.examples import Examples
from deqlab.training.batches import count_updates
from deqlab.training.checkpoint import Checkpoint
from deqlab.training.loop import fit
from deqlab.training.measuring import device_of

_SEED = 0
_TEST_DRAWS = 2_000
_HOLD_OUT_BATCH = 500
# The least for which Maurer proves the inequality.
_MIN_EXAMPLES = 8
_ONCE = FixedDepth(1)

Result = dict[str, float]
Checkpoints = Callable[[str], Checkpoint | None]


class Draws(NamedTuple):
    """Each draw's share of wrong answers, and the share of all solves that converged."""

    errors: NDArray[np.float64]
    converged: float


class Posterior(NamedTuple):
    """What a certificate is about: the `weights` of each block's posterior and prior."""

    settings: Certificate
    weights: dict[str, Tensor]
    result: Result


class CertificateData(NamedTuple):
    """The classifier's inputs. `copies` further certifying examples repeat another image, and are left out."""

    prior: Examples
    certifying: Examples
    copies: int
    test: Examples


def policy_of(part: str, equilibrium: DepthPolicy) -> DepthPolicy:
    return equilibrium if part == "equilibrium" else _ONCE


def certify_with_controls(
    settings: Certificate,
    pool: Examples,
    test: Examples,
    n_classes: int,
    policy: DepthPolicy,
    device: torch.device,
    checkpoint: Checkpoints = lambda _: None,
    remembered: Callable[[str, Callable[[], Any]], Any] = lambda _, compute: compute(),
    keep: Callable[[str, Posterior], None] = lambda *_: None,
) -> Result:
    """Certify under `policy`, and then train and certify again with the cell applied once. `keep` gets each part."""

    def part(name: str, part_settings: Certificate) -> Result:
        def as_json() -> tuple[Result, dict[str, Any]]:
            part_policy = policy_of(name, policy)
            posterior = certify(
                part_settings, pool, test, n_classes, part_policy, device, lambda phase: checkpoint(f"{name}_{phase}")
            )
            return posterior.result, {key: tensor.tolist() for key, tensor in posterior.weights.items()}

        result: Result
        result, weights = remembered(name, as_json)
        keep(name, Posterior(part_settings, {key: torch.tensor(values) for key, values in weights.items()}, result))
        print(f"{name}: {result}", flush=True)
        return result

    controls = {"depth_one": settings, "tuned_depth_one": settings.tuned_control()}
    return part("equilibrium", settings) | {
        f"{name}_certificate": part(name, part_settings)["certificate"]
        for name, part_settings in controls.items()
        if part_settings
    }


def certify(
    settings: Certificate,
    pool: Examples,
    test: Examples,
    n_classes: int,
    policy: DepthPolicy,
    device: torch.device,
    checkpoint: Checkpoints = lambda _: None,
) -> Posterior:
    """Learn a posterior on `pool` and bound its error. `test` is only reported, never used."""
    split = split_examples(settings, pool, test, n_classes)
    cell = initial_cell(settings, split.certifying, n_classes, policy)
    network = Network(cell, policy).to(device)
    certifying, count, delta = split.certifying, len(split.certifying), _share_of_delta(settings, cell)
    updates, _ = count_updates(settings.train, count)
    # A buffer, so that a checkpoint holds it.
    made = torch.zeros((), dtype=torch.int64, device=device)
    network.register_buffer("updates_made", made)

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
        fit(network, prior_objective, split.prior, settings.prior_train, _SEED, checkpoint("prior"))
        cell.centre_prior()
        cell.learn_scales(True)
        mistakes = _mistakes_at_the_mean(network.eval(), cell, certifying) + split.copies
        allowed = (settings.delta + settings.delta_monte_carlo) / settings.priors_tried
        controls["hold_out_bound"] = binomial_upper(mistakes, count + split.copies, allowed)
    fit(network, posterior_objective, certifying, settings.train, _SEED + 1, checkpoint("posterior"))
    weights = {name: tensor.cpu().clone() for name, tensor in cell.registered.state_dict().items()}
    # A new cell, so that nothing that training saw reaches the predictor except through the weights that KL pays for.
    cell = initial_cell(settings, certifying, n_classes, policy)
    cell.registered.load_state_dict(weights)
    network = Network(cell, policy).to(device).eval()
    return Posterior(settings, weights, controls | measure(settings, network, cell, split, "certify"))


def measure(settings: Certificate, network: Network, cell: RandomCell, split: CertificateData, stream: str) -> Result:
    """Bound the error of the cell's present posterior, from the draws of `stream`. The cell is left in float64."""
    count, delta, size = len(split.certifying), _share_of_delta(settings, cell), settings.examples_per_draw
    errors, converged = draw_errors(network, cell, split.certifying, settings.draws, size, stream)
    on_test = draw_errors(network, cell, split.test, min(settings.draws, _TEST_DRAWS), size, "test")
    upper = empirical_bernstein(errors, settings.delta_monte_carlo)
    # A copy may be an accident, which must not count, or a true draw, which must. As an error it is safe either way.
    upper += (1 - upper) * split.copies / (count + split.copies)
    kl = cell.double().kl().item()
    return {
        "n_samples": count,
        "n_copies": split.copies,
        "n_params": sum(block.mean.numel() for block in cell.blocks.values()),
        "kl": kl,
        "delta": settings.delta + settings.delta_monte_carlo,
        "delta_pac_bayes": delta,
        "delta_monte_carlo": settings.delta_monte_carlo,
        "draws": len(errors),
        "converged": converged,
        "empirical_error": float(errors.mean()),
        "empirical_error_upper": upper,
        "certificate": pac_bayes_bound(upper, kl, count, delta),
        "test_error": float(on_test.errors.mean()),
    }


def initial_cell(settings: Certificate, examples: Examples, n_classes: int, policy: DepthPolicy) -> RandomCell:
    """Return the cell before any training. Of `examples` it sees only the shape."""
    seed_globals("prior", _SEED)
    if settings.cell:
        problem = Problem("classification", tuple(examples.inputs.shape[1:]), n_classes)
        return RandomisedCell(build_cell(settings.cell, problem), settings.prior_scale)
    if settings.architecture == "convolutional":
        return ConvolutionalCell(examples.inputs.shape[1:], n_classes, settings, is_recurrent=policy != _ONCE)
    return GaussianCell(examples.inputs.shape[1], settings.width, n_classes, settings.prior_scale)


def _share_of_delta(settings: Certificate, cell: RandomCell) -> float:
    return settings.delta / settings.priors_tried / cell.priors_to_choose_from()


def split_examples(settings: Certificate, pool: Examples, test: Examples, n_classes: int) -> CertificateData:
    """Split the pool, leave out each certifying image that repeats an earlier one, and compute the features."""
    for examples in (pool, test):
        check_labels(examples.targets, n_classes)
    order = torch.randperm(len(pool), generator=torch_stream("prior split"))
    for_prior = int(settings.prior_share * len(pool)) if settings.prior == "learned" else 0
    repeats = are_repeats(pool.inputs[order])[for_prior:]
    left = int((~repeats).sum())
    if left < _MIN_EXAMPLES:
        raise InputError(f"a certificate needs {_MIN_EXAMPLES} distinct images that its prior never saw, not {left}")
    if settings.prior == "learned" and for_prior == 0:
        raise InputError(f"prior_share {settings.prior_share:g} leaves none of the {len(pool)} examples to the prior")
    pool, test = (Examples(part.inputs, part.targets.long()) for part in (pool, test))
    if settings.architecture == "contractive" and not settings.cell:
        pool, test = (Examples(FEATURES[settings.features](part.inputs), part.targets) for part in (pool, test))
    return CertificateData(pool[order[:for_prior]], pool[order[for_prior:][~repeats]], int(repeats.sum()), test)


def check_labels(targets: Tensor, n_classes: int) -> None:
    """Require one class for each example. Other forms would broadcast against the predictions."""
    if targets.ndim != 1 or targets.is_floating_point() or not 0 <= targets.min() <= int(targets.max()) < n_classes:
        raise InputError(
            f"a certificate needs one class from 0 to {n_classes - 1} for each example, and the task's targets are "
            f"{targets.dtype} of shape {tuple(targets.shape)}, from {targets.min():g} to {targets.max():g}"
        )


@torch.no_grad()
def draw_errors(
    network: Network, cell: RandomCell, examples: Examples, draws: int, batch_size: int, stream: str
) -> Draws:
    """Score each of `draws` independent networks on its own examples, sampled with replacement."""
    seed_globals("draws", stream)
    errors, converged = np.zeros(draws), 0
    for index in trange(draws, unit="draw", mininterval=5):
        cell.draw()
        batch = examples[torch.randint(len(examples), (batch_size,))].to(device_of(network))
        settled = network.settle(batch.inputs)
        errors[index] = _is_wrong(network, settled, batch).double().mean().item()
        converged += 0 if settled.converged is None else int(settled.converged.sum())
    return Draws(errors, converged / (draws * batch_size))


@torch.no_grad()
def _mistakes_at_the_mean(network: Network, cell: RandomCell, examples: Examples) -> int:
    cell.draw(at_mean=True)
    batches = (batch.to(device_of(network)) for batch in examples.batches(_HOLD_OUT_BATCH))
    return sum(int(_is_wrong(network, network.settle(batch.inputs), batch).sum()) for batch in batches)


def _is_wrong(network: Network, settled: Settled, batch: Examples) -> Tensor:
    logits = network.cell.readout(settled.state)
    return (logits.argmax(1) != batch.targets) | settled.diverged | logits.isnan().any(1)
