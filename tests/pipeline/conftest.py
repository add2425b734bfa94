import pytest

from tests.support.project import Project


@pytest.fixture(scope="session")
def smoke(tmp_path_factory):
    """One finished smoke run that all tests share. A test leaves it as it found it."""
    project = Project(tmp_path_factory.mktemp("smoke") / "it's a project")
    project.snakemake()
    return project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")
