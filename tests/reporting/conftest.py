from types import SimpleNamespace

import pytest

from tests.support.report import draw
from tests.support.study import own_study


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """The made-up study, with its figures."""
    folder = tmp_path_factory.mktemp("study")
    results = own_study(folder / "tables")
    names = (
        "effects",
        "scores/digits",
        "scores/sites",
        "accuracy",
        "conditions/digits",
        "budgets",
        "snapshots",
        "training",
    )
    return SimpleNamespace(
        results=results, folder=folder, figures={name: draw(name, results, folder) for name in names}
    )
