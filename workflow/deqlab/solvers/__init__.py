"""Fixed-point solvers that stop sample by sample, and ways to differentiate through them. See docs/how-to/solver.md.

Only the names in `__all__` are public.
"""

from deqlab.solvers.base import BackwardReport, ConvergenceWarning, Solution, Status
from deqlab.solvers.dropout import Dropout
from deqlab.solvers.fixed_point import solve
from deqlab.solvers.gradients import Gradient, Implicit, JacobianFree, Phantom
from deqlab.solvers.methods import Anderson, Broyden, Picard, Solver
from deqlab.solvers.stability import jacobian_penalty, spectral_radius

__all__ = [
    "Anderson",
    "BackwardReport",
    "Broyden",
    "ConvergenceWarning",
    "Dropout",
    "Gradient",
    "Implicit",
    "JacobianFree",
    "Phantom",
    "Picard",
    "Solution",
    "Solver",
    "Status",
    "jacobian_penalty",
    "solve",
    "spectral_radius",
]
