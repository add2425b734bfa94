"""A run folder and a publication that each release wrote, without their training data and figures."""

import tarfile
from pathlib import Path

from tests.support.idx_files import write_idx_folder

STORED = Path(__file__).parents[1] / "stored" / "v1"
SECOND_RELEASE = STORED.with_name("b328dca")
THIRD_RELEASE = STORED.with_name("f8f57ae")


def unpack(project, name, stored=STORED):
    """Put `run` or `publication` into the project, with the images that it was made from. Return its config."""
    with tarfile.open(stored / f"{name}.tar.xz") as archive:
        archive.extractall(project.folder, filter="data")
    write_idx_folder(project.folder / "digits")
    return f"{name}/config.yaml"
