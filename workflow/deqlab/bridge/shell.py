"""The words that stand before every rule's command."""

import os
import shlex
import shutil
import sys


def shell_prefix() -> str:
    """Have `python` mean this process's interpreter, unless the rule's conda environment or the like brings its own."""
    own_conda, on_path = os.environ.get("CONDA_PREFIX", ""), shutil.which("python") or ""
    commands = [
        "set -euo pipefail",
        # These reach every process of a job. The shell must outlast a stage that is saving its checkpoint.
        "trap : TERM HUP",
        # Snakemake drops this before it activates a conda environment, which has no deqlab of its own.
        f"export PYTHONPATH={shlex.quote(os.environ['PYTHONPATH'])}",
        # Where conda's base is active, an environment takes its place on PATH, which is behind our own interpreter.
        f'case "${{CONDA_PREFIX:-}}" in "" | {shlex.quote(own_conda)}) ;; *) PATH="$CONDA_PREFIX/bin:$PATH" ;; esac',
        # Outside a venv, `python` may be missing, or be another version.
        f'if [ "$(command -v python)" = {shlex.quote(on_path)} ]; '
        f'then python() {{ {shlex.quote(sys.executable)} "$@"; }}; fi',
    ]
    # Snakemake fills in the braces.
    return "; ".join([*commands, ""]).replace("{", "{{").replace("}", "}}")
