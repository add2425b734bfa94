"""The gradient-descent cell with a convolutional regulariser: few enough weights for the bound to say something."""

import math
from collections.abc import Callable

from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional

from deqlab.core.radon import radon_of
from deqlab.models.ball import BallCell
from deqlab.problem import Problem


class ConvolutionalRegulariserCell(BallCell):
    """T(x; d) = clip(x − α(Aᵀ(Ax − d) + RᵀRx + μx), 0, 1), where A is the CT operator and μ is `ridge`.

    R applies `filters` filters of `kernel` × `kernel` weights, without padding. Together they have a norm of at most
    `radius`. The fixed point minimises ‖Ax − d‖² + ‖Rx‖² + μ‖x‖² over the images in [0, 1].
    """

    is_clipped = True

    def __init__(
        self,
        problem: Problem,
        *,
        filters: PositiveInt = 1,
        kernel: PositiveInt = 2,
        radius: PositiveFloat = 0.015,
        ridge: PositiveFloat = 1e-4,
    ) -> None:
        if problem.kind != "tomography":
            raise ValueError(f"{type(self).__name__} reconstructs CT images, and this task is a {problem.kind}")
        side = math.isqrt(problem.n_outputs)
        if kernel > side:
            raise ValueError(f"a `kernel` of {kernel} does not fit into images of {side} × {side} pixels")
        super().__init__(problem, problem.n_outputs, {"R": ((filters, kernel**2), radius)}, radius)
        self.radon, self.side, self.kernel, self.ridge = radon_of(problem), side, kernel, ridge
        # The range of the eigenvalues of AᵀA + RᵀR + μI. A filter's gain is at most its ℓ1 norm, so ‖R‖₂ ≤ kernel·‖ψ‖.
        self.curvatures = (ridge, 1 + (kernel * radius) ** 2 + ridge)
        self.step = 2 / sum(self.curvatures)
        self.require_contraction("Raise the ridge.")

    def embed(self, inputs: Tensor) -> Tensor:
        return self.step * self.radon.adjoint(inputs.flatten(1)).contiguous()

    def linear_part(self) -> tuple[Callable[[Tensor], Tensor], Callable[[Tensor], Tensor]]:
        filters = self.weights["R"].view(-1, 1, self.kernel, self.kernel)

        def multiply(x: Tensor) -> Tensor:
            responses = functional.conv2d(x.reshape(-1, 1, self.side, self.side), filters)
            regularised = functional.conv_transpose2d(responses, filters).flatten(1)
            return x - self.step * (regularised + self.ridge * x + self.radon.adjoint(self.radon.project(x)))

        return multiply, multiply

    def contraction(self) -> float:
        return max(abs(1 - self.step * curvature) for curvature in self.curvatures)

    def drive_bound(self, c_data: float) -> float:
        return self.step * c_data

    def weight_lipschitz(self, c_state: float, c_data: float) -> float:
        # ‖RᵀR − SᵀS‖₂ ≤ (‖R‖₂ + ‖S‖₂)·‖R − S‖₂, and R is linear in its weights.
        return 2 * self.step * self.kernel**2 * self.radii["R"] * c_state
