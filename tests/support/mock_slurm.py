"""Slurm's commands as scripts, which give the answers that the test Slurm cannot."""

import sys

# Each call takes the next line of `<command>.answers`, and the last line stays.
_SCRIPT = """#!{python} -S
import os, subprocess, sys

command, folder = os.path.basename(sys.argv[0]), os.path.dirname(sys.argv[0])
if "--test-only" in sys.argv:
    command = "trial"
if not os.path.exists(f"{{folder}}/{{command}}.answers"):
    sys.exit()
with open(f"{{folder}}/{{command}}.calls", "a+") as calls:
    print(*sys.argv[1:], "SLURM_CONF=" + os.environ.get("SLURM_CONF", ""), file=calls)
    calls.seek(0)
    number = len(calls.readlines())
answers = open(f"{{folder}}/{{command}}.answers").read().split("\\n")
answer = answers[min(number, len(answers)) - 1]
if answer.startswith("error"):
    sys.exit(f"{{command}}: {{answer}}")
if command == "sbatch":
    script = sys.stdin.read()
    if answer == "run":
        subprocess.run(["sh", "-c", script], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, process_group=0)
    answer = 1
print(str(answer).replace(";;", "\\n"))
"""


class MockSlurm:
    """Every job has the number 1. `sbatch` answers with an error, or takes the job, which it may `run` at once.

    `trial` holds the answers to `sbatch --test-only`. In an answer, `;;` starts a new line.
    """

    def __init__(self, folder, **answers):
        self.folder = folder
        folder.mkdir()
        defaults = {"sbatch": ["take"], "scancel": [""], "sinfo": ["main*|infinite|64000|(null)"]}
        for command, lines in (defaults | answers).items():
            (folder / f"{command}.answers").write_text("\n".join(lines))
        for command in ("sacct", "sbatch", "scancel", "scontrol", "sinfo", "squeue"):
            (folder / command).write_text(_SCRIPT.format(python=sys.executable))
            (folder / command).chmod(0o755)

    def calls(self, command):
        path = self.folder / f"{command}.calls"
        return path.read_text().splitlines() if path.exists() else []
