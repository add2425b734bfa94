"""The inequalities behind a certificate and the hold-out bounds."""

import math

import numpy as np
import scipy  # It loads `optimize` at its first use, which a run without certificates never makes.
from numpy.typing import NDArray
from scipy.special import betainccinv, rel_entr

_ROOT_TOLERANCE = 1e-12


def kl_inverse(error: float, budget: float) -> float:
    """Return the largest p with kl(error ‖ p) ≤ budget, rounded up."""

    def excess(p: float) -> float:
        return float(rel_entr(error, p) + rel_entr(1 - error, 1 - p)) - budget

    almost_one = 1 - _ROOT_TOLERANCE
    if error >= almost_one or not excess(almost_one) > 0:
        return 1.0
    return min(1.0, float(scipy.optimize.brentq(excess, error, almost_one, xtol=_ROOT_TOLERANCE)) + _ROOT_TOLERANCE)


def pac_bayes_bound(error: float, kl: float, n_samples: int, delta: float) -> float:
    """Return kl⁻¹(error, (KL + ln(2√n/δ))/n), the bound of Seeger and Maurer."""
    return kl_inverse(error, (kl + math.log(2 * math.sqrt(n_samples) / delta)) / n_samples)


def hold_out_upper(mean: float, count: int, delta: float, lowest: float = 0, highest: float = 1) -> float:
    """Bound the expectation of independent losses in a known range from above, by their mean (Hoeffding, 1963)."""
    width = highest - lowest
    return lowest + width * kl_inverse((mean - lowest) / width, math.log(1 / delta) / count)


def empirical_bernstein(scores: NDArray[np.floating], delta: float) -> float:
    """Bound the mean of independent scores in [0, 1] from above (Maurer and Pontil, 2009)."""
    count, log_term = len(scores), math.log(2 / delta)
    slack = math.sqrt(2 * scores.var(ddof=1) * log_term / count) + 7 * log_term / (3 * (count - 1))
    return min(1.0, float(scores.mean()) + slack)


def binomial_upper(errors: int, trials: int, delta: float) -> float:
    """Bound an error rate from above, exactly, by independent trials (Clopper and Pearson)."""
    return 1.0 if errors == trials else float(betainccinv(errors + 1, trials - errors, delta))
