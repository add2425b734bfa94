"""Fixed-point solvers that stop sample by sample, and ways to differentiate through them. See docs/how-to/solver.md."""

from deqlab.solvers.anderson import Anderson
from deqlab.solvers.base import BackwardReport, ConvergenceWarning, Solution, Solver, Status
from deqlab.solvers.broyden import Broyden
from deqlab.solvers.dropout import Dropout
from deqlab.solvers.gradients import Gradient, Implicit, JacobianFree, Phantom
from deqlab.solvers.implicit import solve
from deqlab.solvers.penalty import jacobian_penalty
from deqlab.solvers.picard import Picard
from deqlab.solvers.spectrum import spectral_radius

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
