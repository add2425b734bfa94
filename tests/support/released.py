"""A run folder and a publication that the first release wrote, without their data files and figures."""

import tarfile
from pathlib import Path

from tests.support.idx_files import write_idx_folder

STORED = Path(__file__).parents[1] / "stored" / "v1"


def unpack(project, name):
    """Put `run` or `publication` into the project, with the images that it was made from. Return its config."""
    with tarfile.open(STORED / f"{name}.tar.xz") as archive:
        archive.extractall(project.folder, filter="data")
    write_idx_folder(project.folder / "digits")
    return f"{name}/config.yaml"
