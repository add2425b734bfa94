"""Numbers that cannot be standardised: 1e300 among ages, or a column that varies only by rounding."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# float32 keeps about seven digits.
_RESOLUTION = 1e-7
# A standardised value beyond this would swamp every other input.
MOST_DEVIATIONS = 1 / _RESOLUTION
# Beyond these, a variance overflows or vanishes in float64.
_LARGEST, _SMALLEST = 1e150, 1e-150
_ROUNDING = 4 * np.finfo(np.float64).eps

TOO_EXTREME = "is too extreme to be standardised with the other values. Correct it, or mark it as missing."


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
            if (flattened := (first < last) & (last - first < _RESOLUTION * span)).any():
                # Among 0, 6e-17 and 1 it is the tiny value that is odd, and no harm.
                extreme |= flattened & ((values < first) | (values > last)) & (np.abs(values) > 1 / _RESOLUTION)
    return tuple(map(int, np.unravel_index(extreme.argmax(), extreme.shape))) if extreme.any() else None
