"""Running on Slurm: packing small jobs into submissions, and following them."""

from typing import Any

from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from deqlab.bridge.graph import Graph


def use_own_slurm_executor(graph: Graph) -> None:
    """Make `--executor slurm` mean ours, in any profile. A local run imports none of it."""

    class WhenNeeded:
        def __new__(cls, workflow: Any, logger: Any) -> Any:
            from deqlab.bridge.cluster.executor import SlurmExecutor

            return SlurmExecutor(workflow, logger, graph)

    registry = ExecutorPluginRegistry()
    if registry.is_installed("slurm"):
        registry.get_plugin("slurm").executor = WhenNeeded
