"""The folder of a study's batches. Each is laid out like a publication, and has only the rows of its own jobs."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

BATCHES = "batches"


def new_batch(folder: Path) -> Path:
    """Name it by the time, so that batches sort by age, and those of two machines do not clash."""
    return folder / datetime.now(UTC).strftime("%Y%m%dT%H%M%SZ")


def reused_folders(reuse: Iterable[str]) -> Iterator[Path]:
    """Yield the folders that `reuse` names. A folder of batches stands for each, the newest first."""
    for folder in (Path(name).expanduser() for name in reuse):
        yield from sorted(folder.glob(f"{'[0-9]' * 8}T{'[0-9]' * 6}Z"), reverse=True) or [folder]
