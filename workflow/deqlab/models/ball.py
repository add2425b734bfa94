"""What the contractive cells share: each weight block lives in a Frobenius ball, and may have a spectral cap."""

import copy
import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from deqlab.core.radon import radon_of
from deqlab.models.cell import Cell
from deqlab.problem import Problem

Block = tuple[tuple[int, ...], float]
# The negative slope of the leaky ReLU.
LEAK = 0.01


def leaky_slopes(values: Tensor, leak: float) -> Tensor:
    """Return the leaky ReLU's derivative at `values`, which may be its inputs or its outputs: their signs agree."""
    return torch.ones_like(values).masked_fill_(values <= 0, leak)


class BallCell(Cell):
    """A cell that states its constants, for the generalisation bound: T(x; d) = σ(Mx + u(d)).

    Each weight block stays in a Frobenius ball, and ‖M‖₂ ≤ `contraction()` < 1 for all weights in the balls.
    Tomography uses ReLU and reads the state out as it is. Classification uses leaky ReLU and a linear head without
    a bias.

    Args:
        problem: The task's shapes.
        state_size: The number of entries of x.
        blocks: Each weight block's shape and radius, by its name.
        head_radius: The radius of the head, in classification.

    Attributes:
        weights: The blocks, by name.
        radii: The largest Frobenius norm of each block.
        caps: Limits on some blocks' spectral norms. A subclass may set them before it calls this constructor.
        is_clipped: Whether σ clips to [0, 1].
    """

    caps: Mapping[str, float] = {}
    is_clipped = False

    def __init__(self, problem: Problem, state_size: int, blocks: Mapping[str, Block], head_radius: float) -> None:
        super().__init__()
        if problem.per_position:
            raise ValueError(f"{type(self).__name__} needs inputs of one fixed shape, not sequences")
        self.problem, self.state_size = problem, state_size
        self.leak = 0.0 if problem.kind == "tomography" else LEAK
        if problem.kind == "classification":
            blocks = {**blocks, "head": ((problem.n_outputs, state_size), head_radius)}
        # A cap limits the Frobenius norm too.
        self.radii = {
            name: min(radius, self.caps.get(name, math.inf) * math.sqrt(min(shape) if len(shape) > 1 else 1))
            for name, (shape, radius) in blocks.items()
        }
        self.weights = nn.ParameterDict({name: torch.empty(shape) for name, (shape, _) in blocks.items()})
        # Torch's usual scale, or the limit if that is smaller.
        self.draw_weights({name: min(self.gain(name), math.sqrt(shape[0] / 3)) for name, (shape, _) in blocks.items()})
        if problem.kind == "tomography" and "U" in blocks and not self.weights["U"].is_meta:
            self._start_from_back_projection(problem)

    @torch.no_grad()
    def _start_from_back_projection(self, problem: Problem) -> None:
        """From a random U, most pixels' ReLUs die on the all-positive sinograms."""
        basis = torch.eye(math.prod(problem.input_shape)).view(-1, *problem.input_shape)
        self.weights["U"].copy_(radon_of(problem).filtered_back_projection(basis).T)
        self.weights["b"].zero_()
        self.project()

    @abstractmethod
    def linear_part(self) -> tuple[Callable[[Tensor], Tensor], Callable[[Tensor], Tensor]]:
        """Return the maps x ↦ Mx and v ↦ Mᵀv on batches."""

    @abstractmethod
    def contraction(self) -> float:
        """Return L_x: a bound on ‖M‖₂ over the balls."""

    @abstractmethod
    def drive_bound(self, c_data: float) -> float:
        """Return a bound on ‖T(0; d)‖ over the balls, for ‖d‖ ≤ `c_data`."""

    @abstractmethod
    def weight_lipschitz(self, c_state: float, c_data: float) -> float:
        """Return L_ψ: T's Lipschitz constant in its weights, for ‖x‖ ≤ `c_state` and ‖d‖ ≤ `c_data`."""

    def gain(self, name: str) -> float:
        """Return a bound on a block's spectral norm."""
        return min(self.radii[name], self.caps.get(name, math.inf))

    def state_bound(self, c_data: float) -> float:
        """Return C_x: a bound on the fixed point's norm."""
        bound = self.drive_bound(c_data) / (1 - self.contraction())
        return min(bound, math.sqrt(self.state_size)) if self.is_clipped else bound

    def parameter_bound(self) -> float:
        """Return C_params."""
        return math.hypot(*self.radii.values())

    def require_contraction(self, remedy: str) -> None:
        if not self.contraction() < 1:
            raise ValueError(f"the operator is no contraction: L_x may reach {self.contraction():.6g}. {remedy}")

    def operator(self) -> Callable[..., Tensor]:
        return self if self._overrides_forward() else self._layer()

    def forward(self, z: Tensor, drive: Tensor) -> Tensor:
        return self._layer()(z, drive) if self._overrides_forward() else self.operator()(z, drive)

    def has_plain_layer(self) -> bool:
        """Say whether the layer is this class's σ(Mx + u), so that `linear_part` describes it."""
        return not self._overrides_forward() and type(self).operator is BallCell.operator

    def matrix(self) -> Tensor:
        """Return Mᵀ, dense, for the present weights."""
        weight = next(self.parameters())
        return self.linear_part()[0](torch.eye(self.state_size, dtype=weight.dtype, device=weight.device))

    def in_float64(self) -> Self:
        """Return a copy, for the checks that float32 is too coarse for."""
        return copy.deepcopy(self).double()

    def _overrides_forward(self) -> bool:
        """A subclass may override `forward` or `operator`, and the other then follows it."""
        return type(self).forward is not BallCell.forward

    def _layer(self) -> Callable[..., Tensor]:
        multiply, _ = self.linear_part()
        if self.is_clipped:
            return lambda z, drive: (multiply(z) + drive).clamp(0, 1)
        return lambda z, drive: functional.leaky_relu(multiply(z) + drive, self.leak)

    def linearize(self, z: Tensor, drive: Tensor) -> tuple[Callable[..., Tensor], Sequence[Tensor]]:
        multiply, transposed = self.linear_part()
        values = multiply(z) + drive
        slopes = ((values >= 0) & (values <= 1)).to(values) if self.is_clipped else leaky_slopes(values, self.leak)
        return lambda v, slopes: transposed(v * slopes), [slopes]

    def readout(self, z: Tensor) -> Tensor:
        return z @ self.weights["head"].T if "head" in self.radii else z

    @torch.no_grad()
    def project(self) -> None:
        for name, radius in self.radii.items():
            self._cap(name)
            block = self.weights[name]
            block.mul_((radius / _norm(block)).clamp(max=1))

    def _cap(self, name: str) -> None:
        block, cap = self.weights[name], self.gain(name)
        if cap < self.radii[name] and cap < _norm(block).item() < math.inf:
            clip_singular_values(block, cap)

    @torch.no_grad()
    def draw_weights(self, norms: Mapping[str, float]) -> None:
        """Give each block a random direction and its norm in `norms`, or as much of that as its cap allows."""
        for name, norm in norms.items():
            # The preflight sizes large cells on the meta device, where arithmetic is slow to load.
            if not self.weights[name].is_meta:
                block = self.weights[name]
                # On the CPU, so that a seed gives the same weights on every device.
                block.copy_(block.cpu().normal_()).mul_(norm / _norm(block))
                self._cap(name)


def state_size(problem: Problem, width: int) -> int:
    """In tomography the state is the image, whatever the width."""
    return problem.n_outputs if problem.kind == "tomography" else width


def clip_singular_values(matrix: Tensor, cap: float) -> None:
    """Replace a finite `matrix` by the nearest one whose spectral norm is at most `cap`."""
    wide = matrix if len(matrix) <= matrix.shape[1] else matrix.T
    precise = wide.double()
    gram = precise @ precise.T
    room = -gram
    room.diagonal().add_(cap**2)
    # This factorisation exists just if the norm is below the cap, and costs a tenth of the eigenvalues.
    if torch.linalg.cholesky_ex(room).info:
        squares, directions = torch.linalg.eigh(gram)
        # After one update, only a few directions exceed the cap.
        within = int((squares <= cap**2).sum())
        squares, directions = squares[within:], directions[:, within:]
        wide.copy_(precise.addmm(directions * (cap / squares.sqrt() - 1), directions.T @ precise))


def _norm(block: Tensor) -> Tensor:
    # By rows: one float32 sum over a paper-size block would lose most of its terms.
    return block.norm(dim=-1).double().norm().to(block.dtype)
