"""Fixed-point solvers that stop sample by sample, and implicit gradients through them."""

from deqlab.solvers.anderson import Anderson
from deqlab.solvers.base import Solution, Solver, Status
from deqlab.solvers.broyden import Broyden
from deqlab.solvers.implicit import solve
from deqlab.solvers.picard import Picard

__all__ = ["Anderson", "Broyden", "Picard", "Solution", "Solver", "Status", "solve"]
