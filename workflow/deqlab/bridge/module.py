"""Where the config comes from, and how the run is started, when another workflow uses this one."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from deqlab.config.loading import config_files
from deqlab.core.errors import InputError
from deqlab.core.project import DEFAULT_CONFIG


def is_module(workflow: Any) -> bool:
    return not workflow.modifier.is_main_snakefile()


def check_module(workflow: Any) -> None:
    """Refuse the ways of using a module that the plan could not follow."""
    modifier = workflow.modifier
    if modifier.path_modifier.modify("results/laptop") != "results/laptop":
        raise InputError("the module deqlab takes no `prefix`. Set `results_dir` in its config.")
    if modifier.rule_whitelist is not None or modifier.rule_exclude_list:
        raise InputError("the module deqlab plans all its rules together, so write `use rule * from ...`.")
    if getattr(workflow, "has_deqlab", False):
        raise InputError("a workflow can use the module deqlab once. List all experiments in that one's `run`.")
    workflow.has_deqlab = True


def config_layers(workflow: Any) -> tuple[list[Path], Mapping[str, Any]]:
    """Return the config's files, and the settings to lay over them."""
    if is_module(workflow) and workflow.modifier.skip_configfile:
        # The working folder's config.yaml and the command line's are the other workflow's.
        return [DEFAULT_CONFIG], workflow.config
    on_command_line = list(workflow.config_settings.configfiles)
    # As in a Snakefile that has a `configfile:` and then includes ours.
    declared = [path for path in workflow.configfiles if path not in on_command_line]
    return config_files([Path(path) for path in (*declared, *on_command_line)]), workflow.config_settings.config


def add_handlers(workflow: Any, on_start: Callable[[], None], on_success: Callable[[], None]) -> None:
    """Snakemake keeps only the last `onstart` and `onsuccess`, and none of a module. So add ours once all are read."""

    def after(ours: Callable[[], None], theirs: Callable[[Any], None]) -> Callable[[Any], None]:
        def both(log: Any) -> None:
            ours()
            theirs(log)

        return both

    def execute_with_handlers(*arguments: Any, **options: Any) -> Any:
        workflow._onstart = after(on_start, workflow._onstart)
        workflow._onsuccess = after(on_success, workflow._onsuccess)
        return execute(*arguments, **options)

    execute, workflow.execute = workflow.execute, execute_with_handlers
