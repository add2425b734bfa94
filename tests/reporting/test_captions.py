import math

import pytest

from deqlab.reporting.captions import estimate, percentage


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ((1.234, -2.91, 5.38), "1.2 [−2.9, 5.4]"),
        ((-3.7e-15, -4.9, 4.9), "0.0 [−4.9, 4.9]"),
        ((0.00478, 0.00264, 0.00693), "0.0048 [0.0026, 0.0069]"),
        ((132_049.0001, 132_049, 132_049.0002), "132,000"),
        ((0, 0, 0), "0 in every seed"),
        ((0.25, math.nan, math.nan), "0.25"),
        ((math.nan,) * 3, "–"),
    ],
)
def test_an_estimate_is_rounded_to_its_precision(values, text):
    assert estimate(*values) == text


def test_a_tiny_share_does_not_read_as_zero():
    assert percentage(2.14e-5) == "0.0021%"
