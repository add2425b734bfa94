"""Running on Slurm. This file sets up both ends: the executor on the login node, and Snakemake in an allocation."""

import os
import signal
from functools import partial
from types import FrameType
from typing import Any

from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from deqlab.bridge import clock
from deqlab.bridge.graph import Graph, Wildcards
from deqlab.core.signals import EARLY_WARNING
from deqlab.stages.support import warm_server


def replace_slurm_executor(graph: Graph) -> None:
    """Make `--executor slurm` mean deqlab's, in any profile. A local run imports none of it."""

    class LazyExecutor:
        def __new__(cls, workflow: Any, logger: Any) -> Any:
            from deqlab.bridge.cluster.executor import SlurmExecutor

            return SlurmExecutor(workflow, logger, graph)

    registry = ExecutorPluginRegistry()
    if registry.is_installed("slurm"):
        registry.get_plugin("slurm").executor = LazyExecutor


class Allocation:
    """Makes the Snakemake process inside an allocation run one pack."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._targets: set[tuple[str, frozenset[tuple[str, str]]]] = set()
        signal.signal(EARLY_WARNING, _forward_signal)
        for rule in graph.rules:
            rule.set_input(partial(self._extra_input, rule))

    def _extra_input(self, rule: Any, wildcards: Wildcards) -> Any:
        """Run the pack's jobs and no others, with the inputs that the controller will expect of them."""
        # Snakemake names its targets only after it has read the Snakefile.
        if not self._targets:
            specs, compute = self.graph.workflow.dag_settings.target_jobs, self.graph.run.config.compute
            self._targets = {(spec.rulename, frozenset(spec.wildcards_dict.items())) for spec in specs}
            if compute.warm_start and len(self._targets) > 1:
                warm_server.start(compute.threads)
        return clock.UP_TO_DATE if (rule.name, frozenset(wildcards.items())) in self._targets else clock.KEPT


def _forward_signal(number: int, _: FrameType | None) -> None:
    """Slurm's early warning reaches only this process, which must not catch its own copy."""
    signal.signal(number, signal.SIG_IGN)
    os.killpg(0, number)
    signal.signal(number, _forward_signal)
