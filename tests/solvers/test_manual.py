import pytest

from tests.support.project import code_blocks


@pytest.mark.filterwarnings("error::deqlab.solvers.ConvergenceWarning")
def test_the_manuals_examples_run_in_order_and_their_assertions_hold():
    blocks = code_blocks("solver.md", "python")
    assert len(blocks) >= 5
    exec("\n".join(blocks), {})
