"""Workarounds for Snakemake: its speed with many jobs, a deadlock on signals, its benchmarks and its hooks."""

import csv
import gc
import inspect
import io
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from deqlab.core.signals import stop_signals
from deqlab.io.files import write_text
from deqlab.planning.stamps import Stamp

_TIMES = ("s", "h:m:s")


def pause_garbage_collection() -> None:
    """Planning makes millions of lasting objects, and collecting among them would take a third of its time."""
    gc.disable()


def resume_garbage_collection() -> None:
    gc.freeze()
    gc.enable()


def remember_signatures(rule: Any) -> None:
    """Snakemake asks for the signature of each of a rule's functions several times for every job."""
    for function in filter(callable, [*rule.input, *rule.params]):
        remember_signature(function)


def remember_signature(function: Any) -> None:
    # A bound method takes no attributes.
    with suppress(AttributeError):
        function.__signature__ = inspect.signature(function)


def drop_default_rate_limit(workflow: Any) -> None:
    """Under a limit, Snakemake sets a timer after every round of scheduling, and that timer starts another round.

    So each finished job adds a round a second for good, and a few hundred of them fill a core.
    """
    limit = workflow.scheduling_settings.max_jobs_per_timespan
    if limit and (limit.max_jobs, limit.timespan) == (100, 1):
        workflow.scheduler.job_rate_limiter = None


def handle_stop_signals() -> None:
    """Make Snakemake's handler for SIGTERM safe, once it is installed, and use it for a closed terminal's SIGHUP too.

    That handler takes the scheduler's lock. A handler interrupts the main thread, which may hold that very lock, and
    the run would then hang for good. So it gets a thread of its own.
    """
    exit_gracefully = signal.getsignal(signal.SIGTERM)
    if not callable(exit_gracefully):
        return

    def in_a_thread(*arguments: object) -> None:
        threading.Thread(target=exit_gracefully, args=arguments, daemon=True).start()

    signal.signal(signal.SIGTERM, in_a_thread)
    if signal.SIGHUP in stop_signals():
        signal.signal(signal.SIGHUP, in_a_thread)


def correct_benchmark(path: Path, stamp: Stamp) -> None:
    """Take the peak memory and CPU time from the stamp. After a warm start, Snakemake measures only the client."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    if len(rows) != 1:
        return
    (row,), text = rows, io.StringIO()
    load = round(100 * stamp.cpu_seconds / float(row["s"]), 2)
    known = {name: row[name] for name in _TIMES} | {
        "max_rss": stamp.peak_mb,
        "cpu_time": stamp.cpu_seconds,
        "mean_load": load,
    }
    writer = csv.DictWriter(text, list(row), restval="NA", delimiter="\t", lineterminator="\n", extrasaction="ignore")
    writer.writeheader()
    writer.writerow(known)
    write_text(path, text.getvalue())


def add_handlers(workflow: Any, on_start: Callable[[], None], on_success: Callable[[], None]) -> None:
    """Snakemake keeps only the last `onstart` and `onsuccess`, and none of a module. So add these at the end."""

    def after(added: Callable[[], None], existing: Callable[[Any], None]) -> Callable[[Any], None]:
        def both(log: Any) -> None:
            added()
            existing(log)

        return both

    def execute_with_handlers(*arguments: Any, **options: Any) -> Any:
        workflow._onstart = after(on_start, workflow._onstart)
        workflow._onsuccess = after(on_success, workflow._onsuccess)
        return execute(*arguments, **options)

    execute, workflow.execute = workflow.execute, execute_with_handlers
