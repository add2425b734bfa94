"""`deqlab.run`: the command, in a process of its own. Snakemake takes over the signals and logging of its process."""

import codecs
import io
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from deqlab.core.errors import InputError
from deqlab.core.plugins import is_library
from deqlab.core.project import IMPORT_ROOT, SCRATCH, preset_or_file
from deqlab.io.files import write_text
from deqlab.planning.config_files import run_folder
from deqlab.planning.digests import digest_of
from deqlab.planning.progress.caller import VARIABLE, Caller
from deqlab.reporting.results import Results

_BAD_INPUT = 2
_CHARACTERS_QUOTED = 2_000


def run(configs: Sequence[Any], cores: int | None) -> Results:
    if VARIABLE in os.environ:
        raise InputError(
            'deqlab.run was called by a file that the run imports. Put the call under `if __name__ == "__main__":`'
        )
    if cores is not None and not (isinstance(cores, Integral) and cores >= 1):
        raise InputError(f"cores: must be a whole number from 1, or None for all, not {cores!r}")
    files = [_as_file(config) for config in configs]
    # Now, since a file may be edited while the run lasts.
    tables = run_folder([Path(preset_or_file(name)) for name in files], []).absolute() / "tables"
    _run_command(["--configfile", *files, "--cores", str(cores or "all")])
    results = Results(tables)
    # The next run of this name replaces the files.
    for path in tables.glob("[!.]*.parquet"):
        results.table(path.stem)
    return results


def _as_file(config: Any) -> str:
    if isinstance(config, str | os.PathLike):
        return str(os.fspath(config))
    if not isinstance(config, Mapping):
        raise InputError(f"a config is a mapping or the path of a file, not a {type(config).__name__}")
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    # The order of a sweep's keys names its variants.
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(_as_yaml(config, ()), text)
    path = SCRATCH / "configs" / f"{digest_of(text.getvalue())[:12]}.yaml"
    write_text(path, text.getvalue())
    return str(path)


def _as_yaml(value: Any, keys: tuple[str, ...]) -> Any:
    """Return `value` as a config file would hold it. A class or a function becomes its import path."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, Mapping):
        return {_as_yaml(key, keys): _as_yaml(entry, (*keys, str(key))) for key, entry in value.items()}
    if isinstance(value, list | tuple | range):
        return [_as_yaml(entry, keys) for entry in value]
    if callable(value) and hasattr(value, "__qualname__"):
        if not value.__qualname__.isidentifier():
            raise InputError(
                f"{'.'.join(keys)}: jobs cannot import {value.__qualname__}. Define it at the top of a file."
            )
        return f"{value.__module__}:{value.__qualname__}"
    if hasattr(value, "tolist"):
        return _as_yaml(value.tolist(), keys)
    for kinds, plain in ((str | Path, str), (int, int), (float, float)):
        if isinstance(value, kinds):
            return plain(value)
    raise InputError(
        f"{'.'.join(keys)}: a config holds numbers, text, lists, mappings, classes and functions, "
        f"not a {type(value).__name__} object. Give a class with its options, and data as the path of a file."
    )


def _run_command(arguments: list[str]) -> None:
    """Show the command's output as it comes, and raise if it fails."""
    theirs, ours = os.pipe()
    with tempfile.TemporaryDirectory() as folder, os.fdopen(theirs), os.fdopen(ours, "w") as lifeline:
        is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
        caller = Caller(lifeline=theirs, failure_file=Path(folder, "failure.txt"), is_watched=is_watched)
        with subprocess.Popen(
            [sys.executable, "-m", "deqlab", "run", *arguments],
            env=_environment(caller),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[theirs],
            # An interrupt then reaches the jobs once, whether it was sent to this process or to its whole group.
            start_new_session=True,
        ) as process:
            try:
                last_output = _relay(process)
            except BaseException:
                lifeline.close()
                _relay(process)
                raise
        if process.returncode:
            unexplained = f"the run ended with status {process.returncode}, after this output:\n{last_output}"
            message = caller.failure_file.read_text("utf-8") if caller.failure_file.exists() else unexplained
            raise (InputError if process.returncode == _BAD_INPUT else RuntimeError)(message)


def _environment(caller: Caller) -> dict[str, str]:
    """Jobs can import what this program can, such as the modules beside a script."""
    own = (name for name in sys.path if Path(name).is_dir() and not is_library(Path(name)))
    folders = [str(IMPORT_ROOT), *filter(None, [*own, *os.environ.get("PYTHONPATH", "").split(os.pathsep)])]
    return os.environ | {
        VARIABLE: caller.model_dump_json(),
        "PYTHONPATH": os.pathsep.join(dict.fromkeys(folders)),
        "PYTHONIOENCODING": "utf-8",
        "COLUMNS": str(shutil.get_terminal_size().columns if sys.stderr.isatty() else 120),
        # A kernel names its own, which draws only in a notebook.
        "MPLBACKEND": "agg",
    }


def _relay(process: subprocess.Popen[bytes]) -> str:
    """Copy the process's output until it ends, and return the last of it."""
    assert process.stdout is not None
    descriptor, last = process.stdout.fileno(), ""
    for text in codecs.iterdecode(iter(lambda: os.read(descriptor, 4096), b""), "utf-8", "replace"):
        print(text, end="", file=sys.stderr, flush=True)
        last = (last + text)[-_CHARACTERS_QUOTED:]
    process.wait()
    return last
