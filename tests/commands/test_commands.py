import re
import shlex
import sys

import pytest

from deqlab import cli
from deqlab.bridge import command_line
from deqlab.bridge.command_line import Invocation
from deqlab.commands import run
from deqlab.core.project import DEFAULT_CONFIG
from deqlab.planning.config_files import config_files, copy_for_snakemake


@pytest.fixture
def deqlab(tmp_path, monkeypatch, capsys):
    """Return the exit status and all that the command printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run, "CURRENT", Invocation())

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["deqlab", *arguments])
        with pytest.raises(SystemExit) as stop:
            sys.exit(cli.main())
        return stop.value.code or 0, "".join(capsys.readouterr())

    return call


@pytest.fixture
def options(monkeypatch):
    """Stop short of Snakemake's work, and keep the options that it would get."""
    given = []
    monkeypatch.setattr(command_line, "args_to_api", lambda options, _: not given.append(options))
    return given


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("compute:\n\tthreads: 2", "deqlab: mine.yaml, line 2: .*tab"),
        ("run: [copy\nname: a", "deqlab: mine.yaml, line 2: .*']'"),
        ("a: &a {b: *a}", "deqlab: mine.yaml, line 1: a.b: \\*a"),
        (None, "deqlab: mine.yaml: No such file"),
    ],
)
def test_a_broken_overlay_is_named_before_snakemake_reads_it(deqlab, tmp_path, content, message):
    if content:
        (tmp_path / "mine.yaml").write_text(content)
    status, output = deqlab("run", "--configfile", "smoke", "mine.yaml")
    assert (status, len(output.splitlines())) == (2, 1)
    assert re.match(message, output)


def test_the_copy_for_snakemake_leads_back_to_the_users_file(tmp_path):
    (tmp_path / "mine.yaml").write_text("name: café", encoding="utf-16")
    copy = copy_for_snakemake(tmp_path / "mine.yaml", tmp_path)
    assert copy.read_text(encoding="utf-8") == '{"name":"café"}'
    assert config_files([copy]) == [DEFAULT_CONFIG, tmp_path / "mine.yaml"]


@pytest.mark.parametrize(
    ("arguments", "is_brief"),
    [([], True), (["--snakemake-output"], False), (["-p"], False), (["--quiet", "rules"], False)],
)
def test_progress_is_the_default_and_needs_no_arguments(deqlab, options, arguments, is_brief):
    assert deqlab("run", *arguments) == (0, "")
    assert run.CURRENT.is_brief == is_brief
    assert options[0].configfile == []
    assert options[0].cores >= 1


def test_snakemakes_own_options_pass(deqlab, options):
    deqlab("run", "--cores", "all", "publish", "-n", "--cores", "3", "--config", "name=x")
    (given,) = options
    assert (given.targets, given.dryrun, given.cores, given.config) == (["publish"], True, 3, ["name=x"])


def test_status_finds_the_folder_even_while_the_config_has_a_mistake(deqlab, tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "mine.yaml").write_text("results_dir: out\nnonsense: 1")
    status, output = deqlab("status", "--configfile", "smoke", "mine.yaml", "--config", "name=7", "-d", "study")
    assert (status, output.split(".")[0]) == (0, "out/7: not started")
    assert not list((tmp_path / "study").iterdir())


@pytest.mark.parametrize(
    ("typed", "partial"),
    [
        ("-c2 -F publish", "--config partial=true"),
        ("--configfile a 'b c' --cores 2 publish", "--configfile a 'b c' --config partial=true"),
        ("-C name=x partial=false --profile=slurm all", "--profile slurm --config name=x partial=true"),
    ],
)
def test_the_command_for_a_partial_report_selects_the_same_run(typed, partial):
    assert Invocation(arguments=shlex.split(typed)).for_partial_report() == f"snakemake --cores all {partial}"
