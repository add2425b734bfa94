"""The covering-number bound. docs/bounds.md derives it."""

import math
from typing import Literal

Form = Literal["published", "corrected"]


def covering_bound(
    *,
    form: Form,
    n_samples: int,
    n_params: int,
    delta: float,
    l_hat: float,
    l_loss: float,
    c_out: float,
    c_params: float,
    c_loss: float,
) -> float:
    """Return 8·L_ℓ·C_out·√(p/N)·√(1 + ln(1 + r)) + 4·C_ℓ·√(2·ln(4/δ)/N).

    r is 4·L̂·C_params/C_out in the `corrected` form, and that over √N in the `published` one.
    """
    ratio = 4 * l_hat * c_params / c_out / {"published": math.sqrt(n_samples), "corrected": 1}[form]
    complexity = 8 * l_loss * c_out * math.sqrt(n_params / n_samples * (1 + math.log1p(ratio)))
    return complexity + 4 * c_loss * math.sqrt(2 * math.log(4 / delta) / n_samples)
