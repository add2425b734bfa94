"""Time the first run of `deqlab init --question`, and the next ones after an edit to its hypothesis."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def deqlab(folder: Path, *arguments: str) -> float:
    """Return the command's seconds."""
    started = time.perf_counter()
    process = subprocess.run([sys.executable, "-m", "deqlab", *arguments], cwd=folder, capture_output=True, text=True)
    if process.returncode:
        sys.exit(process.stdout + process.stderr)
    return time.perf_counter() - started


def time_run(folder: Path, name: str) -> None:
    seconds = deqlab(folder, "run")
    logs = list(folder.glob("results/question/logs/figure/**/*.log"))
    drawn = sum("is kept" not in log.read_text(encoding="utf-8") for log in logs)
    print(f"{name}: {seconds:.1f} s, and {drawn} of {len(logs)} figures drawn", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=2, help="how often to move the hypothesis's bound (default: 2)")
    edits = parser.parse_args().edits
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        deqlab(folder, "init", "--question", ".")
        config = (folder / "config.yaml").read_text(encoding="utf-8")
        time_run(folder, "first run")
        for edit in range(1, edits + 1):
            (folder / "config.yaml").write_text(config.replace("above: 0", f"above: {edit / 100}"), encoding="utf-8")
            time_run(folder, "edited hypothesis")


if __name__ == "__main__":
    main()
