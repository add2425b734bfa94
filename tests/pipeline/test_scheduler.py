"""The controller stays idle while jobs run, however many have finished."""

from tests.support.project import COLD, SMOKE, TINY, Project

RULES = """
rule threads_of_the_controller:
    output: "threads/{number}"
    shell: "ls /proc/$PPID/task | wc -l > {output}"
"""


def test_finished_jobs_leave_no_timers_behind(tmp_path):
    project, targets = Project(tmp_path / "project"), [f"threads/{number}" for number in range(30)]
    overlay = project.overlay(TINY | COLD | {"rules": [project.write("own.smk", RULES)]})
    project.run("snakemake", *targets, "--cores", "1", "--configfile", SMOKE, overlay)
    counts = [int((project.folder / target).read_text()) for target in targets]
    assert min(counts) > 1
    assert max(counts) - min(counts) < 10
