"""Try deqlab on this machine's GPU, and write one file with the result and the cost of the `paper` preset.

It needs no network. On a cluster: srun --gpus=1 --cpus-per-task=4 --mem=16G --time=10 make gpu-check
"""

import argparse
import signal
import socket
import sys
import tempfile
import time
from datetime import date
from pathlib import Path

from benchmarks.gpu_check.commands import Commands, Failure
from benchmarks.gpu_check.parts import Parts
from deqlab.core.project import ROOT, SCRATCH
from deqlab.io.files import write_text

# For starting this program, stopping the last command and writing the file.
_RESERVED_SHARE = 0.03


def check(parts: Parts, seconds: float, sections: dict[str, tuple[str, str]]) -> None:
    """Run the parts in turn, and enter each one's verdict and text into `sections`."""
    started = time.monotonic()
    # Each must have ended by this share of the time. So it can use what earlier ones left, and starve no later one.
    schedule = {
        "GPU": (parts.find_gpu, 0.2),
        "Cost of the `paper` preset": (parts.time_paper, 0.45),
        "CUDA tests": (parts.run_tests, 0.7),
        "Smoke preset, GPU against CPU": (parts.compare_smoke, 1 - _RESERVED_SHARE),
    }
    sections |= dict.fromkeys(schedule, ("NOT RUN", ""))
    for title, (part, share) in schedule.items():
        print(f"{title} ...", end=" ", flush=True)
        began = time.monotonic()
        try:
            verdict, text = "passed", part(started + share * seconds)
        except Exception as error:
            verdict, text = "FAILED", str(error) if isinstance(error, Failure) else f"{error!r}"
        sections[title] = verdict, f"{text.strip()}\n\nThis took {time.monotonic() - began:.0f} s."
        print(verdict if verdict == "passed" else f"{verdict}\n{text.strip()}", flush=True)
        if part == parts.find_gpu and verdict != "passed":
            return


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument("--output", type=Path, default=ROOT / "results" / "gpu-check.md", help="the file to write")
    parser.add_argument("--minutes", type=float, default=8, help="the longest that this may take (default: 8)")
    parser.add_argument("--stack-updates", type=int, default=60, help="timed for each unrolled model, at least 4")
    parser.add_argument("--deq-updates", type=int, default=10, help="the same for each DEQ")
    options = parser.parse_args()
    if options.minutes <= 0 or min(options.stack_updates, options.deq_updates) < 4:
        parser.error("--minutes must be above 0, and --stack-updates and --deq-updates at least 4")
    # Slurm's time limit sends this.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sections: dict[str, tuple[str, str]] = {}
    (ROOT / SCRATCH).mkdir(parents=True, exist_ok=True)
    try:
        with (
            tempfile.TemporaryDirectory(prefix="gpu-check-", dir=ROOT / SCRATCH, ignore_cleanup_errors=True) as folder,
            Commands(Path(folder)) as commands,
        ):
            check(Parts(commands, options.stack_updates, options.deq_updates), 60 * options.minutes, sections)
    except KeyboardInterrupt:
        print("interrupted")
    has_passed = {verdict for verdict, _ in sections.values()} == {"passed"}
    heading = f"# GPU check on {socket.gethostname()}, {date.today()}: {'passed' if has_passed else 'FAILED'}"
    texts = (f"## {title}: {verdict}\n\n{text}".strip() for title, (verdict, text) in sections.items())
    write_text(options.output, "\n\n".join([heading, *texts]) + "\n")
    print(f"The check {'passed' if has_passed else 'FAILED'}. Wrote {options.output}")
    sys.exit(0 if has_passed else 1)


if __name__ == "__main__":
    main()
