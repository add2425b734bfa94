"""Power analysis: the seeds and test examples with which a new study would establish the effect that a run has seen."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, ndtr, stdtrit

from deqlab.analysis.claims import TOO_CLOSE, Claim, ClaimResult, ClaimTest, Reason
from deqlab.analysis.intervals import LEVEL, MIN_SEEDS, SEEDS_TO_ESTABLISH, Interval

POWER = 0.8
# A few seeds give the spread only roughly, so finer or larger counts would claim a precision that they lack.
SEED_COUNTS = np.arange(SEEDS_TO_ESTABLISH, 101, 5)
EXAMPLE_FACTORS = 2 ** np.arange(7)
_QUANTILES = (np.arange(20) + 0.5) / 20


class StudySize(NamedTuple):
    """The test examples are `examples_factor` times the present ones."""

    seeds: int
    examples_factor: int


def add_study_sizes(tests: Sequence[ClaimTest], results: Sequence[ClaimResult], n_dropped: int) -> None:
    """Give each test's result, unless it is established, the size of a study that would establish it.

    That study's primary claims are the present ones, or else the hypotheses. Holm's correction also counts the
    `n_dropped` claims that were primary once.
    """
    has_primary = any(test.primary for test in tests)
    chosen = [test.primary if has_primary else test.is_hypothesis for test in tests]
    for test, result, is_chosen in zip(tests, results, chosen, strict=True):
        # No size makes up for a model that fails, or for test examples that were trained on.
        is_hopeless = result.verdict == "untestable" or result.n_failed or test.leak
        if is_hopeless or result.established or result.interim or result.n_seeds < MIN_SEEDS:
            continue
        evidence, result.family_size = test.evidence, sum(chosen) + n_dropped + (not is_chosen)
        pilot = Interval.of(evidence.effects, evidence.step, evidence.sampling_variances or ())
        size = study_size(pilot, test.claim, result.family_size)
        if size:
            result.seeds_to_establish, result.examples_factor = size
            result.reasons = [_advice(size) if reason == TOO_CLOSE else reason for reason in result.reasons]


def _advice(size: StudySize) -> Reason:
    examples = " and {examples_factor} times the test examples" * (size.examples_factor > 1)
    template = "about {seeds} fresh seeds" + examples + " would establish an effect of this size"
    return Reason("study_size", template, **size._asdict())


def study_size(pilot: Interval, claim: Claim, family_size: int) -> StudySize | None:
    """Return a size with enough power, if there is one. It adds test examples only while that could halve the seeds.

    Args:
        pilot: The effect that is taken to be the true one, and its variances.
        claim: Its bounds.
        family_size: The number of primary claims. Holm's correction may divide the level by it.
    """
    has_power = _power(pilot, claim, LEVEL / family_size) >= POWER
    sizes = [
        StudySize(int(SEED_COUNTS[row.argmax()]), int(factor))
        for factor, row in zip(EXAMPLE_FACTORS, has_power, strict=True)
        if row.any()
    ]
    return next((size for size in sizes if size.seeds < 2 * sizes[-1].seeds), None)


def _power(pilot: Interval, claim: Claim, level: float) -> NDArray[np.float64]:
    """Return the chance of the verdict that the pilot's mean points to, by factor on the examples and by seed count.

    A pilot's variances are themselves uncertain, so this is the mean over the values that they may really have.
    """
    factors, seeds = EXAMPLE_FACTORS[:, None, None], SEED_COUNTS[:, None]
    # More examples also narrow the seeds' spread, since each seed is lucky on examples of its own.
    noise = sum(part.in_each_seed for part in pilot.examples)
    between_seeds = np.maximum(_plausible(pilot.deviation**2, pilot.count - 1) - noise, 0)
    parts: list[tuple[Any, Any]] = [((between_seeds + noise / factors) / seeds, seeds - 1)]
    parts += [
        # The variance of the examples that were not seen has no degrees of freedom, and falls with their square.
        (_plausible(part.value, part.degrees) / factors, part.degrees * factors)
        if np.isfinite(part.degrees)
        else (part.value / factors**2, np.inf)
        for part in pilot.examples
    ]
    variance = sum(value for value, _ in parts) + np.finfo(float).tiny
    inverse_degrees = sum((value / variance) ** 2 / degrees for value, degrees in parts)
    critical = stdtrit(1 / np.maximum(inverse_degrees, 1e-6), 1 - level / 2)

    def clears(distance: float) -> NDArray[np.float64]:
        """The usual normal approximation to the noncentral t."""
        return ndtr((distance / np.sqrt(variance) - critical) / np.sqrt(1 + critical**2 * inverse_degrees / 2))

    if claim.above < pilot.mean < claim.below:
        return np.maximum(clears(pilot.mean - claim.above) + clears(claim.below - pilot.mean) - 1, 0).mean(-1)
    return clears(pilot.distance(claim.above, claim.below)).mean(-1)


def _plausible(variance: float, degrees: float) -> NDArray[np.float64]:
    """Return equally likely true values of a variance that was estimated with these degrees of freedom."""
    return variance * degrees / chdtri(degrees, _QUANTILES)
