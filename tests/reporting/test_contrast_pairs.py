"""What the equilibrium adds is taken only from two models with the same gradient."""

from itertools import product

import pytest

from tests.support.judging import judged, plan_of

TWINS = {"deq": "equilibrium", "fixed": "fixed", "short": "fixed"}
ACCURACY = {"deq": 0.6, "fixed": 0.9, "short": 0.5}


@pytest.mark.parametrize(
    ("of_the_deq", "steps", "baseline"),
    [
        (None, 6, "fixed"),
        ({"method": "implicit"}, 6, "fixed"),
        ({"method": "phantom", "steps": 6}, 6, "short"),
        ({"method": "jacobian_free"}, 1, "short"),
        ({"method": "phantom", "steps": 3}, 6, None),
    ],
)
def test_the_fixed_depth_has_the_deqs_gradient(of_the_deq, steps, baseline):
    place = {"experiment": "x", "metric": "accuracy", "level": 1, "in_distribution": False, "n": 100, "probe": "native"}
    rows = [place | {"variant": name, "seed": seed, "value": ACCURACY[name]} for name, seed in product(TWINS, range(4))]
    gradients = {"deq": of_the_deq, "fixed": None, "short": {"method": "truncated", "steps": steps}}
    plan = plan_of(TWINS, range(4)) | {"twins": TWINS, "gradients": gradients}
    (row,) = judged([plan], {"metrics": rows}, depths=dict.fromkeys(TWINS, 8)).tables["contrasts"].to_pylist()
    if baseline:
        assert (row["baseline"], row["effect"]) == (baseline, pytest.approx(0.6 - ACCURACY[baseline]))
    assert (row["verdict"] == "untestable") == (baseline is None)
