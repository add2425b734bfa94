"""`deqlab init`: a commented config to start from."""

import sys
from pathlib import Path

from deqlab.core.project import DEFAULT_CONFIG, PRESETS
from deqlab.io.files import write_text


def init(folder: Path, question: bool = False) -> None:
    source = PRESETS / "question.yaml" if question else DEFAULT_CONFIG
    target = folder / "config.yaml"
    if target.exists():
        sys.exit(f"deqlab: {target} exists already, and was left as it is.")
    try:
        write_text(target, source.read_text(encoding="utf-8"))
    except OSError as error:
        sys.exit(f"deqlab: cannot write {target}: {error.strerror}")
    print(f"Wrote {target}. Edit it, then run `deqlab run` in that folder.")
