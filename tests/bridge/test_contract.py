"""Each thing that deqlab/bridge/ relies on beyond the documented interface of Snakemake and its Slurm plugin.

If one fails after an upgrade, its name says what to mend. tests/pipeline and tests/cluster test the whole.
"""

import ast
import inspect
import json
import pkgutil
import re
import subprocess
import sys
import tomllib
from importlib.metadata import version

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from deqlab.core.project import IMPORT_ROOT, ROOT

PLUGIN = "snakemake_executor_plugin_slurm"
# What we call, set or override: the owner, and each member with the parameters that we pass by position or name.
MEMBERS = {
    "snakemake.cli": "parse_args(argv) args_to_api(args,parser)",
    "snakemake.exceptions": "print_exception(ex)",
    "snakemake.io": "IOFile(file,rule) ancient(value) apply_wildcards(pattern,wildcards)",
    "snakemake.settings.types:DAGSettings": "targets target_jobs batch forceall forcetargets forcerun until omit_from",
    "snakemake.iocontainers": "ResourceList",
    "snakemake.logging": "logger",
    "snakemake.settings.types": "DeploymentMethod RerunTrigger",
    "snakemake.modules:WorkflowModifier": "is_main_snakefile()",
    "snakemake.workflow:Workflow": "execute",
    "snakemake.path_modifier:PathModifier": "modify(path)",
    "snakemake.utils": "available_cpu_count()",
    "snakemake.rules:Rule": "set_input expand_input(wildcards) expand_priority",
    "snakemake.dag:DAG": "needrun(job) needrun_jobs(exclude_finished) jobid(job) job_dependencies(job) "
    "update_groups() update_ready() ready_jobs",
    "snakemake.jobs:Job": "get_target_spec() get_wait_for_files log_info log_error(msg) restart_times attempt is_local",
    "snakemake.jobs:GroupJob": "__init__(id,jobs,global_resources) resources restart_times name priority "
    "get_target_spec() "
    "get_wait_for_files() register(external_jobid) postprocess(error) log_info log_error(msg)",
    "snakemake.jobs:GroupJobFactory": "new(id,jobs,resources)",
    f"{PLUGIN}:Executor": "__init__(workflow,logger) run_job(job) run_jobs(jobs) "
    "check_active_jobs(active_jobs) sleep() shutdown() "
    "cancel_jobs(active_jobs) get_account_arg(job) get_partition_arg(job) get_python_executable() "
    "additional_general_args() format_job_exec(job) report_job_submission(job_info) tmpdir",
    f"{PLUGIN}:ExecutorSettings": "array_jobs requeue no_requeue keep_successful_logs exclude_failed_nodes "
    "status_attempts init_seconds_before_status_checks",
    f"{PLUGIN}.submit_string": "get_submit_command(job,params,settings,failed_nodes)",
    f"{PLUGIN}.job_status_query": "get_min_job_age()",
    f"{PLUGIN}.utils": "get_job_wildcards(job)",
    f"{PLUGIN}.validation": "validate_slurm_extra(job)",
}
# Attributes that exist only on an instance, so that the test looks for their use in the class.
ATTRIBUTES = {
    "snakemake.dag:DAG": "group_job_factory",
    "snakemake.workflow:Workflow": "_onstart _onsuccess configfiles",
    "snakemake.modules:WorkflowModifier": "rule_whitelist rule_exclude_list path_modifier",
    "snakemake.scheduling.job_scheduler:JobScheduler": "job_rate_limiter",
    f"{PLUGIN}:Executor": "run_uuid slurm_logdir array_jobs _fallback_partition _job_submission_executor",
    "snakemake_interface_executor_plugins.executors.remote:RemoteExecutor": "active_jobs lock wait",
}
SNAKEFILE = """
import json, logging, os, signal
from snakemake.io import IOFile
from snakemake.logging import logger
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

found, events = {}, []
relay = logging.Handler()
relay.emit = lambda record: events.append(vars(record))

rule all:
    input: expand("{name}.txt", name=["outdated", "current", "kept", "unconfirmed", "fails"])

rule make:
    output: "{name}.txt"
    shell: "echo new > {output}; test {wildcards.name} != fails"

def extra_input(wildcards):
    if wildcards.name == "unconfirmed":
        workflow.persistence.cleanup_metadata(IOFile("unconfirmed.txt", rules.make.rule))
    return {"outdated": "clock", "kept": "nothing makes this"}.get(wildcards.name, ancient("clock"))

rules.make.rule.set_input(extra_input)
workflow.register_resource("local_gpu", 2)
found["the Snakefile sees the overlays apart from --config"] = (
    not workflow.config_settings.configfiles and workflow.config_settings.config == {"key": 1}
)
found["the Snakefile can tell the controller from a job"] = workflow.is_main_process and not workflow.remote_exec
slurm = ExecutorPluginRegistry().get_plugin("slurm")
slurm.executor = int
found["an executor can be swapped"] = ExecutorPluginRegistry().get_plugin("slurm").executor is int

onstart:
    logger.addHandler(relay)
    dag = workflow.dag
    jobs = {job.wildcards_dict["name"]: dag.jobid(job) for job in dag.needrun_jobs() if not job.rule.norun}
    limit = workflow.scheduling_settings.max_jobs_per_timespan
    found["jobs"] = jobs
    found["a newer input that is added to a rule reruns its job"] = "outdated" in jobs
    found["an ancient input does not"] = "current" not in jobs
    found["an input that nothing can make keeps a file"] = "kept" not in jobs
    found["cleanup_metadata clears the mark of an incomplete file"] = "unconfirmed" not in jobs
    found["the default rate limit is 100 a second"] = (limit.max_jobs, limit.timespan) == (100, 1)
    found["a registered resource is global"] = "local_gpu" in workflow.global_resources
    found["onstart knows the executor"] = workflow.local_exec and not workflow.touch and not workflow.dryrun
    found["SIGTERM asks for a graceful exit"] = signal.getsignal(signal.SIGTERM) == workflow.scheduler.exit_gracefully
    found["nolock leaves no lock"] = not os.listdir(".snakemake/locks")

onerror:
    jobs = found.pop("jobs")
    def told(event, key, name):
        return [facts for facts in events if facts.get("event") == event and facts[key] == jobs[name]]
    found["events name a job that starts, and one that finishes"] = bool(
        told("job_info", "jobid", "outdated") and told("job_finished", "job_id", "outdated")
    )
    found["the event of a failed job has the executor's message"] = "rule_msg" in told("job_error", "jobid", "fails")[0]
    found["a failed command is also logged as a RuleException"] = any(
        facts.get("exception") == "RuleException" for facts in events
    )
    with open("found.json", "w") as file:
        json.dump(found, file)
"""
BEHAVIOURS = [name for name in re.findall(r'found\["(.*?)"\] =', SNAKEFILE) if name != "jobs"]


def sources(pattern="**/*.py"):
    return sorted((IMPORT_ROOT / "deqlab").glob(pattern))


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


@pytest.mark.parametrize(("owner", "member"), [(key, one) for key, listed in MEMBERS.items() for one in listed.split()])
def test_a_member_is_there(owner, member):
    name, bracket, parameters = member.rstrip(")").partition("(")
    found = getattr(pkgutil.resolve_name(owner), name)
    if bracket:
        ours = list(filter(None, parameters.split(",")))
        assert [name for name in inspect.signature(found).parameters if name != "self"][: len(ours)] == ours


@pytest.mark.parametrize(
    ("owner", "name"), [(key, one) for key, listed in ATTRIBUTES.items() for one in listed.split()]
)
def test_an_attribute_is_used(owner, name):
    assert len(re.findall(rf"self\.{name}\b", inspect.getsource(pkgutil.resolve_name(owner)))) > 1


@pytest.fixture(scope="module")
def behaviour(tmp_path_factory):
    folder = tmp_path_factory.mktemp("contract")
    command = [sys.executable, "-m", "snakemake", "--cores=1", "--keep-going", "--nolock", "--rerun-incomplete"]
    # A job that kills its controller leaves its output marked as incomplete.
    (folder / "Snakefile").write_text('rule a:\n output: "unconfirmed.txt"\n shell: "touch {output}; kill -9 $PPID"')
    subprocess.run(command, cwd=folder, capture_output=True)
    assert list(folder.glob(".snakemake/incomplete/*"))
    (folder / "Snakefile").write_text(SNAKEFILE)
    for name in ("outdated.txt", "current.txt", "kept.txt"):
        (folder / name).touch()
    (folder / "clock").touch()
    subprocess.run(["touch", "-t", "200001010000", *folder.glob("*.txt")], check=True)
    process = subprocess.run([*command, "--config", "key=1"], cwd=folder, capture_output=True, text=True)
    assert (folder / "found.json").exists(), process.stderr
    return json.loads((folder / "found.json").read_text())


@pytest.mark.xdist_group("contract")
@pytest.mark.parametrize("name", BEHAVIOURS)
def test_snakemake_behaves_so(behaviour, name):
    assert behaviour[name]


def test_only_the_bridge_imports_snakemake_and_all_that_it_imports_is_named_here_or_an_interface():
    named = {owner.partition(":")[0] for owner in MEMBERS}
    for path in sources():
        imported = {name for name in imports_of(path) if name.startswith("snakemake")}
        assert not imported or path in sources("bridge/**/*.py"), path
        assert {name for name in imported if not name.startswith("snakemake_interface_")} <= named, path


def test_each_package_is_declared_and_those_that_we_reach_into_are_held_to_the_tested_minor_version():
    declared = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    allowed = {requirement.name.replace("-", "_"): requirement.specifier for requirement in declared}
    imported = {name.partition(".")[0] for path in sources("bridge/**/*.py") for name in imports_of(path)}
    assert {name for name in imported if name.startswith("snakemake")} <= allowed.keys()
    for package in ("snakemake", PLUGIN, "torch", "torchvision"):
        tested = Version(version(package))
        assert tested in allowed[package]
        assert f"{tested.major}.{tested.minor + 1}" not in allowed[package]


def test_a_local_run_needs_nothing_of_the_slurm_plugin():
    script = f"""
import sys, snakemake.cli
sys.modules.update({{name: None for name in sys.modules if name.startswith({PLUGIN!r})}})
import deqlab.bridge.pipeline, deqlab.commands.run
"""
    subprocess.run([sys.executable, "-c", script], check=True)
