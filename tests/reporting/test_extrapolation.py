"""The table of how many seeds succeed at the last level, on the published prefix sums."""

from deqlab.experiments.shift import extrapolation
from tests.support.published import RESULTS


def test_the_seeds_that_succeed_and_their_path_independence():
    (sheet,) = extrapolation.sheets(RESULTS, RESULTS.experiment("prefix_sums"))
    found = {label: (successes, independence.partition(" ")[0]) for label, _, successes, independence in sheet.rows}
    assert found == {
        "DEQ": ("16 of 20 [56%, 94%]", "0.96"),
        "phantom-gradient DEQ": ("16 of 20 [56%, 94%]", "0.96"),
        "Jacobian-free DEQ": ("14 of 20 [46%, 88%]", "0.96"),
        "fixed depth": ("20 of 20 [83%, 100%]", "1.00"),
        "random depth": ("13 of 20 [41%, 85%]", "1.00"),
        "depth 1": ("12 of 20 [36%, 81%]", "0.96"),
    }
