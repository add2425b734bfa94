"""The precisions in which a cell can compute, and the tolerances that a solver can reach with each."""

import math
from typing import Literal

from deqlab.config.solver import SolverSettings

Precision = Literal["float32", "tf32", "bfloat16"]
# The largest relative error of rounding a number once. With float32, any tolerance is taken as it is given.
_ROUNDING: dict[Precision, float] = {"float32": 0, "tf32": 2**-11, "bfloat16": 2**-8}


def reachable_tolerance(solver: SolverSettings, precision: Precision, state_size: int | None) -> float:
    """Return the solver's tolerance if the precision can reach it, and else the nearest that it can.

    Rounding leaves a residual in proportion to the state's norm, whose entries are taken to be about 1. A backward
    solve has no `state_size`: its norm is the gradient's, which is unknown. So its only absolute tolerance is 0, with
    which a solver runs to its cap.
    """
    lowest = _ROUNDING[precision]
    if lowest and solver.stop != "relative":
        if state_size is None:
            return 0
        lowest *= math.sqrt(state_size)
    if solver.tol == 0 or solver.tol >= lowest:
        return solver.tol
    # Rounded up to two digits.
    decimals = 1 - math.floor(math.log10(lowest))
    return round(math.ceil(lowest * 10**decimals) * 10.0**-decimals, decimals)
