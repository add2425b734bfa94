"""What a certified bound assumes of a task and a cell: is it stated, and does anything that we observe refute it?

A constant is a supremum, which no sample can prove. So it counts only if it was stated for the very loss or layer in
use, and these checks then search for a counterexample. An observation more than 0.1% above a constant stops the run.

- The task's `input_bound()`: every training and held-out example.
- Its `loss_constants()`: every example's target, with outputs of three sizes in five directions.
- The cell's `radii` and `caps`: drawn weights after `project()`, and trained weights.
- Its `contraction()` and `drive_bound()`: random, constant and trained weights, at inputs of the largest norm. If
  L_x > 0.99, also the exact norm of the layer's matrix in float64.
- Its `weight_lipschitz()`: random and constant weights, with one block changed at a time.
- Its `is_clipped`: the range of the layer's outputs, and of every target.

A state of more than 4,096 entries is tried at constant weights only, with a shorter search.
"""

import math
from collections.abc import Callable, Iterable

import torch
from torch import Tensor
from torch.nn import functional

from deqlab.core.errors import InputError
from deqlab.models.ball import BallCell
from deqlab.problem import Problem
from deqlab.seeding import seeded
from deqlab.tasks.examples import Examples
from deqlab.tasks.loss_constants import LossConstants
from deqlab.tasks.task import Task
from deqlab.tasks.tomography import Tomography

# Both are relative, and allow for float32: the first in a norm, and the second in a difference of two values.
_TOLERANCE, _ROUNDING = 1e-3, 1e-5
_BATCH = 1_000
# With a state as large as the paper's images, a call of the layer takes seconds, so it gets one draw and one step.
_POWER_STEPS, _LARGE_STATE = 20, 4_096
_SHRUNK = 0.5
# Above this L_x, the tolerance would hide an error in 1 − L_x, by which the bound divides.
_SLOW_CONTRACTION, _WEIGHT_ROUNDING = 0.99, 1e-6
# Each constant of a cell, and the methods whose behaviour it describes.
_DESCRIBES = {
    "contraction": ("forward", "operator", "linear_part"),
    "drive_bound": ("forward", "operator", "embed"),
    "weight_lipschitz": ("forward", "operator", "linear_part", "embed"),
}


def stated_loss(task: Task, problem: Problem, output_bound: float) -> LossConstants | None:
    """Return the task's constants, unless it has none or inherits them from a class with another loss."""
    if _mro_index(task, "loss") < _mro_index(task, "loss_constants"):
        return None
    stated = task.loss_constants(problem, output_bound)
    return None if stated is None else LossConstants(*stated)


def has_unit_loss(task: Task) -> bool:
    """Say whether the loss is CT's mean ℓ1 distance. Between images in [0, 1] it is at most 1."""
    return type(task).loss is Tomography.loss


def has_no_negative_loss(task: Task) -> bool:
    return has_unit_loss(task) or type(task).loss is Task.loss


def is_in_unit_range(values: Tensor) -> bool:
    return bool(values.min() >= 0 and values.max() <= 1)


def check_targets(cell: BallCell, task: Task, examples: Examples) -> None:
    """Raise InputError if a clipped cell's C_ℓ of 1 would not hold for these examples."""
    if cell.is_clipped and has_unit_loss(task) and not is_in_unit_range(examples.targets):
        low, high = examples.targets.aminmax()
        raise InputError(f"{type(task).__name__}'s images must lie in [0, 1], but range from {low:g} to {high:g}.")


def stream_obstacle(task: Task) -> str | None:
    """Return why the task's `fresh_examples` may be of another distribution than its `examples`, or None."""
    for stored, fresh in (("examples", "fresh_examples"), ("images", "fresh_images")):
        if hasattr(task, fresh) and _mro_index(task, stored) < _mro_index(task, fresh):
            return f"{type(task).__name__} defines {stored}(), but no {fresh}() that draws more of them"
    return None


def obstacle(cell: BallCell, task: Task) -> str | None:
    """Return why no constants can be certified for this cell on this task, or None if they can."""
    name = type(cell).__name__
    if stated_loss(task, cell.problem, 1.0) is None:
        return f"{type(task).__name__} states no loss_constants() for its loss"
    in_balls = {id(cell.weights[block]) for block in cell.radii}
    outside = [key for key, weight in cell.named_parameters() if id(weight) not in in_balls]
    if outside:
        return f"{name} keeps {outside[0]} in no ball"
    if type(cell).readout is not BallCell.readout:
        return f"{name} overrides readout(), and the constants are derived for BallCell's"
    for constant, methods in _DESCRIBES.items():
        for method in methods:
            if _mro_index(cell, method) < _mro_index(cell, constant):
                return f"{name} overrides {method}(), and inherits a {constant}() that was derived for another layer"
    return None


def _mro_index(instance: object, method: str) -> int:
    """Return the index, in the object's method resolution order, of the class that defines its `method`."""
    return next(index for index, base in enumerate(type(instance).__mro__) if method in vars(base))


@torch.no_grad()
def check_task(task: Task, problem: Problem, sets: Iterable[Examples], c_data: float, output_bound: float) -> None:
    """Raise InputError if an example exceeds the task's `input_bound`, which is `c_data`, or its `loss_constants`."""
    source = f"{type(task).__name__}.input_bound()"
    with seeded("assumptions"):
        for batch in (task.collate(stored) for examples in sets for stored in examples.batches(_BATCH)):
            check_within(batch.inputs.flatten(1).double().norm(dim=1), c_data, source, "an input's norm")
            # A large bound would hide a wrong range of the targets.
            for size in (output_bound, 1.0, 0.01):
                stated = stated_loss(task, problem, size)
                if stated:
                    _check_loss(task, batch.targets, problem.n_outputs, size, stated)


def _check_loss(task: Task, targets: Tensor, n_outputs: int, size: float, stated: LossConstants) -> None:
    """Try outputs of norm `size`: constant ones, random ones, and those along the loss's gradient."""
    source = f"{type(task).__name__}.loss_constants() for outputs up to {size:.6g}"
    origin = torch.zeros(len(targets), n_outputs)
    at_origin, uphill = loss_and_gradient(task, origin, targets)
    check_within(at_origin.abs(), stated.maximum, source, "the loss")
    for direction in (uphill, -uphill, origin + 1, origin - 1, torch.randn_like(origin)):
        losses, gradients = loss_and_gradient(task, size * functional.normalize(direction), targets)
        check_within(losses.abs(), stated.maximum, source, "the loss")
        check_within(gradients.norm(dim=1), stated.lipschitz, source, "the loss's slope")
        # A jump has no gradient.
        rounding = _ROUNDING * torch.maximum(losses.abs(), at_origin.abs())
        check_within(((losses - at_origin).abs() - rounding) / size, stated.lipschitz, source, "the loss's slope")


def loss_and_gradient(task: Task, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Return each example's loss, and its gradient in that example's outputs."""
    with torch.enable_grad():
        outputs = outputs.detach().requires_grad_()
        losses = task.loss(outputs, targets)
        if not losses.requires_grad:
            return losses, torch.zeros_like(outputs)
        return losses.detach(), torch.autograd.grad(losses.sum(), outputs)[0]


@torch.no_grad()
def check_balls(cell: BallCell, inputs: Tensor, c_data: float) -> None:
    """Raise InputError if weights in the balls exceed one of the cell's constants. The cell's weights are overwritten.

    Beside random weights it tries those with all entries equal, which come close to the suprema.
    """
    with seeded("assumptions"):
        for sign in (0, 1, -1) if cell.state_size <= _LARGE_STATE else (1,):
            for name, radius in cell.radii.items():
                block = cell.weights[name].fill_(sign) if sign else cell.weights[name].normal_()
                # Beyond the ball, so that `project` is tried too.
                block.mul_(2 * radius / math.sqrt(block.numel()))
            cell.project()
            check_weights(cell, inputs, c_data)
            _check_weight_lipschitz(cell, inputs, c_data)


@torch.no_grad()
def check_weights(cell: BallCell, inputs: Tensor, c_data: float) -> None:
    """Raise InputError if the cell's present weights lie outside its balls, or exceed its constants."""
    name, norms = type(cell).__name__, []
    for block, radius in cell.radii.items():
        weight = cell.weights[block]
        norms.append(weight.norm(dim=-1).double().norm())
        check_within(norms[-1], radius, f"{name}'s radius of {block}", "its norm after project()")
        if cell.gain(block) < radius and weight.ndim == 2:
            spectral = torch.linalg.matrix_norm(weight.cpu(), 2)
            check_within(spectral, cell.gain(block), f"{name}'s cap on {block}", "its spectral norm after project()")
    check_within(torch.stack(norms).norm(), cell.parameter_bound(), f"{name}.parameter_bound()", "the weights' norm")

    with seeded("assumptions"):
        drive, states = _extreme_points(cell, inputs, c_data)
        layer = cell.operator()
        at_zero = layer(torch.zeros_like(states), *drive).norm(dim=1)
        check_within(at_zero, cell.drive_bound(c_data), f"{name}.drive_bound()", "‖T(0; d)‖")
        slopes = _steepest_slopes(lambda z: layer(z, *drive), states)
        check_within(slopes, cell.contraction(), f"{name}.contraction()", "the layer's slope in the state")
        if cell.is_clipped and not is_in_unit_range(layer(states, *drive)):
            raise InputError(f"{name} says that it is_clipped, but its layer leaves [0, 1]. Correct it.")
    if cell.contraction() > _SLOW_CONTRACTION and cell.has_plain_layer() and cell.state_size <= _LARGE_STATE:
        exact = float(torch.linalg.matrix_norm(cell.in_float64().matrix().cpu(), 2))
        if exact > cell.contraction() + _WEIGHT_ROUNDING:
            raise InputError(f"{name}.contraction() is {cell.contraction():.8g}, but ‖M‖₂ is {exact:.8g}. Correct it.")


def _steepest_slopes(layer: Callable[[Tensor], Tensor], states: Tensor) -> Tensor:
    """Return ‖T(x′) − T(x)‖/‖x′ − x‖ for a direction from power iteration, and states x of every size."""
    # A saturating layer is steepest near zero.
    states = (states * torch.logspace(0, -3, len(states)).to(states)[:, None]).requires_grad_()
    steps = 0.1 * states.norm(dim=1, keepdim=True)
    with torch.enable_grad():
        # The second term keeps the state in the graph of a layer that ignores it.
        moved = layer(states) + 0 * states
    change = torch.randn_like(moved)
    for _ in range(_POWER_STEPS if states.shape[1] <= _LARGE_STATE else 1):
        # Through a scalar, since a vector of output gradients makes torch import its symbolic shapes, in a second.
        with torch.enable_grad():
            (direction,) = torch.autograd.grad((moved * change).sum(), states, retain_graph=True)
        change = layer(states + steps * functional.normalize(direction)) - moved
    return (change.norm(dim=1) - _ROUNDING * moved.norm(dim=1)) / steps[:, 0]


def _check_weight_lipschitz(cell: BallCell, inputs: Tensor, c_data: float) -> None:
    """Shrink one block at a time, which stays within the balls, and needs no copy of the weights."""
    stated = cell.weight_lipschitz(cell.state_bound(c_data), c_data)
    drive, states = _extreme_points(cell, inputs, c_data)
    before = cell.operator()(states, *drive)
    for name in cell.radii:
        distance = (1 - _SHRUNK) * cell.weights[name].norm(dim=-1).double().norm()
        cell.weights[name].mul_(_SHRUNK)
        after = cell.operator()(states, *_extreme_points(cell, inputs, c_data)[0])
        cell.weights[name].div_(_SHRUNK)
        slopes = ((after - before).norm(dim=1) - _ROUNDING * before.norm(dim=1)) / distance
        check_within(slopes, stated, f"{type(cell).__name__}.weight_lipschitz()", f"the layer's slope in {name}")


def _extreme_points(cell: BallCell, inputs: Tensor, c_data: float) -> tuple[tuple[Tensor, ...], Tensor]:
    """Return embedded inputs and states, all of the largest norm: constant ones of each sign, and ordinary ones."""
    inputs = inputs.to(next(cell.parameters()))
    signs = inputs.new_tensor([1, 1, -1, -1])[:, None]
    flat = torch.cat([signs.expand(-1, inputs[0].numel()), inputs.flatten(1)])
    embedded = cell.embed(c_data * functional.normalize(flat).view(-1, *inputs.shape[1:]))
    states = torch.cat([signs.roll(1).expand(-1, cell.state_size), torch.randn(len(inputs), cell.state_size).to(flat)])
    drive = (embedded,) if isinstance(embedded, Tensor) else tuple(embedded)
    return drive, cell.state_bound(c_data) * functional.normalize(states)


def check_within(observed: Tensor, stated: float, source: str, quantity: str) -> None:
    """Raise InputError if an observation of `quantity` exceeds the constant that `source` has `stated`."""
    largest = float(observed.max())
    if not (math.isfinite(stated) and largest <= stated * (1 + _TOLERANCE)):
        raise InputError(f"{source} is {stated:.6g}, but {quantity} reaches {largest:.6g}. Correct it.")
