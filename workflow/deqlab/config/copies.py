"""Snakemake parses every overlay itself, also in each cluster job, and refuses some that are valid YAML.

So our commands give it a copy as JSON. A note beside the copy leads back to the user's file.
"""

import hashlib
from pathlib import Path

from pydantic_core import to_json

from deqlab.config.yaml_file import read_yaml
from deqlab.core.project import SCRATCH
from deqlab.io.files import read_json, write_json, write_text

_FOLDER = SCRATCH / "overlays"


def copy_for_snakemake(overlay: Path, working_folder: Path = Path()) -> Path:
    content = to_json(read_yaml(overlay), bytes_mode="base64")
    name = hashlib.sha256(bytes(overlay.absolute()) + content).hexdigest()[:16]
    copy = (working_folder / _FOLDER / f"{name}.json").absolute()
    if not copy.exists():
        write_json(copy.with_suffix(".source"), str(overlay.absolute()))
        write_text(copy, content.decode())
    return copy


def original_of(overlay: Path) -> Path:
    is_copy = overlay.parent.parts[-len(_FOLDER.parts) :] == _FOLDER.parts
    return Path(read_json(overlay.with_suffix(".source"))) if is_copy else overlay
