"""The training curve as it grows, for TensorBoard."""

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

# Is shown the whole curve so far: when training starts or resumes, and after each new point.
CurveListener = Callable[[Sequence[Mapping[str, float]]], None]


@contextmanager
def tensorboard_events(folder: Path) -> Iterator[CurveListener | None]:
    """Write events into `folder`, if the optional package is installed.

    Those of earlier attempts are deleted. A resumed run writes its points again from its checkpoint, so what was
    logged after that checkpoint, or with other settings, never shows.
    """
    shutil.rmtree(folder, ignore_errors=True)
    if find_spec("tensorboard") is None:
        yield None
        return
    from torch.utils.tensorboard import SummaryWriter

    written = 0

    def write(curve: Sequence[Mapping[str, float]]) -> None:
        nonlocal written
        for point in curve[written:]:
            for name in point.keys() - {"step"}:
                group = "validation" if name.startswith("validation_") else "training"
                writer.add_scalar(f"{group}/{name.removeprefix('validation_')}", point[name], point["step"])
        written = len(curve)
        writer.flush()

    # `purge_step` has a TensorBoard that is already running forget the earlier attempts too.
    with SummaryWriter(str(folder), purge_step=0) as writer:
        yield write
