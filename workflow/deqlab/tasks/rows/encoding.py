"""Encoding targets as classes or numbers, and finding values that cannot be standardised, such as 1e300 among ages."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray

from deqlab.core.errors import InputError
from deqlab.tasks.names import are_numbers, class_indices, listed
from deqlab.tasks.rows.splits import Indices
from deqlab.tasks.targets import UNSCORED, standardised

MAX_CLASSES = 25_000
# Whole numbers that count up from 0 or 1 to at most this are taken for classes.
_MAX_CODES = 10
_MIN_QUANTITIES = 20
# float32 keeps about seven digits.
_RESOLUTION = 1e-7
# A standardised value beyond this would swamp every other input.
MOST_DEVIATIONS = 1 / _RESOLUTION
# Beyond these, a variance overflows or vanishes in float64.
_LARGEST, _SMALLEST = 1e150, 1e-150
_ROUNDING = 4 * np.finfo(np.float64).eps

TOO_EXTREME = "is too extreme to be standardised with the other values. Correct it, or mark it as missing."


@dataclass(frozen=True)
class Targets:
    """Every row's target. `classes` names the outputs, and the `untrained` ones occur in no training row."""

    values: torch.Tensor
    n_outputs: int
    classes: list[str] = field(default_factory=list)
    untrained: list[str] = field(default_factory=list)


def name_of(value: Any) -> str:
    """Return a domain's or class's name. 2019 and 2019.0 are both "2019"."""
    return str(int(value)) if isinstance(value, float | np.floating) and float(value).is_integer() else str(value)


def infer_kind(targets: NDArray[Any], place: str) -> Literal["classification", "regression"]:
    """Tell classes from quantities. Here and below, `place` names the file and the target in messages."""
    if targets.dtype.kind != "f":
        return "classification"
    if targets.ndim > 1 or (targets != targets.round()).any():
        return "regression"
    values = np.unique(targets)
    are_codes = values[0] in (0, 1) and (np.diff(values) == 1).all()
    if len(values) <= 2 or (are_codes and len(values) <= _MAX_CODES):
        return "classification"
    if not are_codes and len(values) > _MIN_QUANTITIES:
        return "regression"
    raise InputError(
        f"{place} holds {len(values)} whole numbers from {name_of(values[0])} to {name_of(values[-1])}, "
        "which may be classes or quantities. Set `kind` to classification or regression."
    )


def encode_classes(
    targets: NDArray[Any], scored: NDArray[np.bool_] | None, training: Indices, classes: list[str] | None, place: str
) -> Targets:
    """Number the classes, in the order of `classes` if given. With a label at each position, the `scored` count."""
    if targets.ndim > 1 and scored is None:
        raise InputError(f"{place} must have one value in each row, since this is a classification.")
    scored = np.ones(len(targets), dtype=np.bool_) if scored is None else scored
    values, codes = np.unique(targets[scored], return_inverse=True)
    names = [name_of(value) for value in values]
    if len(names) > MAX_CLASSES or 2 * len(names) > len(codes):
        raise InputError(
            f"{place} has {len(names):,} classes in {len(codes):,} rows, as {listed(names[:3])}. "
            f"Each class needs several rows, and the limit is {MAX_CLASSES:,} classes."
        )
    seen = {name_of(value) for value in np.unique(targets[training][scored[training]])}
    if len(seen) < 2:
        raise InputError(f"{place} has only one class in the training rows.")
    # Numbers keep their order. Among words, those that training lacks come last.
    classes = classes or (names if are_numbers(names) else sorted(names, key=lambda name: name not in seen))
    outputs = np.full(targets.shape, UNSCORED)
    outputs[scored] = np.array(class_indices(names, classes, place))[codes]
    trained = set(np.unique(outputs[training]).tolist())
    untrained = [name for output, name in enumerate(classes) if output not in trained]
    return Targets(torch.from_numpy(outputs).long(), len(classes), classes, untrained)


def encode_numbers(targets: NDArray[Any], training: Indices, place: str) -> Targets:
    """Standardise a regression's targets by the training rows."""
    if targets.dtype.kind != "f":
        raise InputError(f"{place} holds {str(targets[0])!r}, and a regression needs numbers.")
    values = torch.tensor(targets.reshape(len(targets), -1))
    known = values[torch.from_numpy(training)]
    if (known == known[0]).all():
        raise InputError(f"{place} is the same in all training rows.")
    extreme = first_extreme(values.numpy(), known.numpy())
    scale = known.std(0, correction=0)
    encoded = standardised(values, known.mean(0), scale.where(scale > 0, 1))
    # The mean and the scale are kept as float32 too.
    if extreme or not encoded.isfinite().all() or (encoded[0, :, 2] == 0).any():
        value = values[extreme] if extreme else values.abs().max()
        raise InputError(f"{place} holds {value:g}, which {TOO_EXTREME}")
    return Targets(encoded, values.shape[1])


def varies(low: Any, high: Any) -> Any:
    """Say whether values from `low` to `high` differ by more than rounding, as 0.3 and 0.1 + 0.2 do not."""
    return high > low + _ROUNDING * np.abs(low)


def first_extreme(values: NDArray[Any], known: NDArray[Any], axis: int | None = 0) -> tuple[int, ...] | None:
    """Return the place of a value that float32 cannot hold on one scale with the `known` ones, the training rows.

    Outside training, it would swamp every other input. In training, it would make all other values the same.
    """
    low, high = (np.float64(end(known, axis)) for end in (np.nanmin, np.nanmax))
    with np.errstate(over="ignore", invalid="ignore"):
        span = high - low
        reach = np.where(varies(low, high), span, np.maximum(np.abs(low), 1)) / _RESOLUTION
        extreme = (values < np.maximum(low - reach, -_LARGEST)) | (values > np.minimum(high + reach, _LARGEST))
        extreme |= (values == high) & varies(low, high) & (span < _SMALLEST)
        second_lowest = known.min(axis, where=known > low, initial=np.inf)
        second_highest = known.max(axis, where=known < high, initial=-np.inf)
        # The training values without the highest, without the lowest, and without either.
        for first, last in ((low, second_highest), (second_lowest, high), (second_lowest, second_highest)):
            flattened = (first < last) & (last - first < _RESOLUTION * span)
            if flattened.any():
                # Among 0, 6e-17 and 1 it is the tiny value that is odd, and no harm.
                extreme |= flattened & ((values < first) | (values > last)) & (np.abs(values) > 1 / _RESOLUTION)
    return tuple(map(int, np.unravel_index(extreme.argmax(), extreme.shape))) if extreme.any() else None
