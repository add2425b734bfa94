"""What every stage does around its work: read its ticket, lock the job, check its inputs, and stamp it."""

import argparse
import gc
import inspect
import platform
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, get_args

from filelock import FileLock, Timeout

from deqlab.bridge.cluster import causes
from deqlab.core.errors import InputError, Interrupted
from deqlab.core.project import ROOT
from deqlab.io.files import read_json, write_json
from deqlab.planning import saved_plan
from deqlab.planning.code import code_of
from deqlab.planning.digests import checksum
from deqlab.planning.loaded import edited_files, watch_loading
from deqlab.planning.saved_plan import Ticket
from deqlab.planning.stamps import Stamp, read_stamp, stamp_path
from deqlab.stages.checkpoints import prune_checkpoints
from deqlab.stages.job import Job

_RECORDED_PACKAGES = ("torch", "numpy", "numba", "scipy", "pandas", "snakemake")
_RSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10

# Calls a stage's function with its job and its paths, and returns the name of the device that it used.
Caller = Callable[[Callable[..., None], Job[Any], dict[str, Path | None]], str | None]


def run_stage(work: Callable[..., None], call: Caller = lambda work, job, paths: work(job, **paths)) -> None:
    """Run `work(job: Job[SomeSettings], *, a_path: Path, ...)` for the job named on the command line.

    Each keyword-only parameter is a flag, and the rule's input or output of that name if the flag is left out.
    """
    gc.freeze()
    gc.enable()
    stage = getattr(sys.modules["__main__"].__spec__, "name", "")
    first, *others = inspect.signature(work, eval_str=True).parameters.values()
    roles = [parameter.name for parameter in others if parameter.kind is parameter.KEYWORD_ONLY]
    parser = argparse.ArgumentParser(prog=f"python -m {stage}", description=sys.modules["__main__"].__doc__)
    parser.add_argument("job", help="its rule and wildcards, such as train/blurry_mnist/deq/0")
    parser.add_argument("--configfile", nargs="+", default=[], help="overlays, as for Snakemake")
    for role in roles:
        parser.add_argument(f"--{role.replace('_', '-')}", metavar="PATH", help="by default, as in the rule")
    arguments = vars(parser.parse_args())
    with saved_plan.issued(arguments["job"], stage, arguments["configfile"]):
        ticket = saved_plan.read_ticket(arguments["job"])
    paths = {role: Path(arguments[role]) if arguments[role] else ticket.paths.get(role) for role in roles}
    try:
        _run(ticket, get_args(first.annotation)[0], lambda job: call(work, job, paths))
    except (InputError, Interrupted) as error:
        causes.leave(ticket.stamp.job, causes.INTERRUPTED if isinstance(error, Interrupted) else causes.REFUSED)
        sys.exit(f"deqlab: {error}")
    except Exception:
        causes.leave(ticket.stamp.job, causes.CRASHED)
        raise


def _run(ticket: Ticket, settings: Any, work: Callable[[Job[Any]], str | None]) -> None:
    planned, folder = ticket.stamp, ticket.folder
    _check_code(ticket)
    checkpoints = folder / "checkpoints" / planned.job / planned.digest
    with _locked(folder, planned.job):
        upstream = _upstream_stamps(ticket)
        stamp_path(folder, planned.job).unlink(missing_ok=True)
        prune_checkpoints(checkpoints)
        loaded = _watch_users_code(ticket, checkpoints)
        commit, started = _commit(), time.monotonic()
        reused = frozenset(name for name, needed in ticket.upstream.items() if needed.is_reused)
        typed = settings.model_validate(planned.settings)
        device = work(
            Job(
                planned.job,
                ticket.wildcards,
                ticket.labels,
                typed,
                planned.provenance,
                ticket.compute,
                folder,
                checkpoints,
                upstream,
                reused,
            )
        )
        if _upstream_stamps(ticket) != upstream:
            raise InputError(f"an input of {planned.job} was made again while it ran. Start the run again.")
        for name, source in upstream.items():
            # Making data again outdates nothing, so what the data's job loaded must count here too.
            loaded |= source.loaded if ticket.upstream[name].is_data else {}
        read = {path.relative_to(folder).as_posix() for needed in ticket.upstream.values() for path in needed.files}
        record = {
            "loaded": loaded,
            "upstream": {name: source.execution for name, source in upstream.items()},
            "inputs": {
                path: found for source in upstream.values() for path, found in source.outputs.items() if path in read
            },
            "outputs": {path.relative_to(folder).as_posix(): checksum(path) for path in ticket.outputs},
            "seconds": round(time.monotonic() - started, 2),
            "cpu_seconds": round(time.process_time(), 2),
            "peak_mb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _RSS_PER_MB),
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "device": device,
            "commit": commit,
            "versions": {"python": platform.python_version()} | {name: version(name) for name in _RECORDED_PACKAGES},
        }
        planned.model_copy(update=record).write(folder)
        shutil.rmtree(checkpoints.parent, ignore_errors=True)


def _check_code(ticket: Ticket) -> None:
    untouched = all(path.is_file() and checksum(path) == found for path, found in ticket.code_files.items())
    if not untouched and code_of(ticket.code_roots, ticket.uncovered).digest != ticket.stamp.code_digest:
        raise InputError(f"the code of {ticket.stamp.job} changed after the run started. Start the run again.")


@contextmanager
def _locked(folder: Path, job: str) -> Iterator[None]:
    """A job can outlive a killed controller, and must not write beside its replacement."""
    stamp_path(folder, job).parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(stamp_path(folder, job).with_suffix(".lock"))
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        print(f"Waiting for another job that is working on {job}", flush=True)
        held = lock.acquire()
    with held:
        yield


def _upstream_stamps(ticket: Ticket) -> dict[str, Stamp]:
    stamps = {}
    for name, needed in ticket.upstream.items():
        stamp = read_stamp(ticket.folder, name)
        if stamp is None or stamp.digest != needed.digest or not all(map(Path.exists, needed.files)):
            raise InputError(
                f"{ticket.stamp.job} needs {name}, which is missing or was made from other settings or code. "
                f"Start the run again, or run: python -m {needed.stage} {name}"
            )
        stamps[name] = stamp
    return stamps


def _watch_users_code(ticket: Ticket, checkpoints: Path) -> dict[str, str]:
    """Record the code that the digest could not foresee, and resume no checkpoint that other such code wrote."""
    record, earlier = checkpoints / "loaded code.json", {}
    with suppress(FileNotFoundError, ValueError):
        earlier = read_json(record)
    if edited_files(earlier):
        shutil.rmtree(checkpoints)
        earlier = {}
    loaded = watch_loading(ticket.code_files, lambda loaded: write_json(record, loaded))
    loaded |= earlier
    return loaded


def _commit() -> str | None:
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        return None
    # `git describe --dirty` would lock the index, which many jobs at once cannot share.
    git = ["git", "--no-optional-locks", "-C", str(ROOT)]
    head, changes = (
        subprocess.run([*git, *command], capture_output=True, text=True, check=False).stdout.strip()
        for command in (["rev-parse", "--short=12", "HEAD"], ["status", "--porcelain", "--untracked-files=no"])
    )
    return f"{head}, with uncommitted changes" if changes else head or None
