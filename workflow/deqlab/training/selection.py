"""Model selection and early stopping, by the validation scores in the training curve."""

import math
from collections.abc import Mapping, Sequence

Point = Mapping[str, float]


def best_point(curve: Sequence[Point], metric: str) -> Point | None:
    """Return the validated point with the best `metric`, then the lowest loss, and of equals the earliest.

    Unless `metric` is `accuracy`, lower is better. A point whose loss is not finite is never the best.
    """

    def rank(point: Point) -> tuple[float, float]:
        score = point[f"validation_{metric}"]
        error = -score if metric == "accuracy" else score
        return math.inf if math.isnan(error) else error, point["validation_loss"]

    usable = (point for point in curve if math.isfinite(point.get("validation_loss", math.nan)))
    return min(usable, key=rank, default=None)


def validations_since_best(curve: Sequence[Point], metric: str) -> int:
    best = best_point(curve, metric)
    return sum("validation_loss" in point and (best is None or point["step"] > best["step"]) for point in curve)
