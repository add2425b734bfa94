import pytest

from tests.support.project import Project


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep the tests that share the smoke run on one worker, so that it is made once."""
    for item in items:
        if "smoke" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("smoke"))


@pytest.fixture(scope="session")
def smoke(tmp_path_factory):
    """One finished smoke run that all tests share. A test leaves it as it found it."""
    project = Project(tmp_path_factory.mktemp("smoke") / "it's a project")
    project.snakemake()
    return project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")
