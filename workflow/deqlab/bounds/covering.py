"""The covering-number bound. docs/reference/bounds.md derives it."""

import math
from dataclasses import dataclass
from typing import Literal

Form = Literal["published", "corrected"]


@dataclass(frozen=True)
class Constants:
    """Bounds (`c_`) on the input, fixed point, output, weights and loss, and Lipschitz constants (`l_`)."""

    n_params: int
    c_data: float
    c_state: float
    c_out: float
    c_params: float
    c_loss: float
    l_x: float
    l_psi: float
    l_hat: float
    l_loss: float

    def bound(self, form: Form, n_samples: int, delta: float) -> float:
        """Return 8·L_ℓ·C_out·√(p/N)·√(1 + ln(1 + r)) + 4·C_ℓ·√(2·ln(4/δ)/N).

        r is 4·L̂·C_params/C_out in the `corrected` form, and that over √N in the `published` one.
        """
        ratio = 4 * self.l_hat * self.c_params / self.c_out / {"published": math.sqrt(n_samples), "corrected": 1}[form]
        complexity = 8 * self.l_loss * self.c_out * math.sqrt(self.n_params / n_samples * (1 + math.log1p(ratio)))
        return complexity + 4 * self.c_loss * math.sqrt(2 * math.log(4 / delta) / n_samples)
