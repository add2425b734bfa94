"""What Snakemake does differently inside an allocation, where it runs one pack."""

import os
import signal
from collections.abc import Mapping
from functools import partial
from types import FrameType
from typing import Any

from snakemake.io import ancient

from deqlab.bridge.controller import CLOCK, NEVER_MADE
from deqlab.bridge.graph import Graph
from deqlab.config.compute import Compute
from deqlab.stages import warm_server


class Allocation:
    def __init__(self, graph: Graph, compute: Compute) -> None:
        self.graph, self.compute = graph, compute
        self._targets: set[tuple[str, frozenset[tuple[str, str]]]] = set()
        signal.signal(signal.SIGURG, _pass_on)
        for rule in graph.rules():
            rule.set_input(partial(self._verdict, rule))

    def _verdict(self, rule: Any, wildcards: Mapping[str, str]) -> Any:
        """Run the pack's jobs and no others, with the inputs that the controller will expect of them."""
        # Snakemake names its targets only after it has read the Snakefile.
        if not self._targets:
            specs = self.graph.workflow.dag_settings.target_jobs
            self._targets = {(spec.rulename, frozenset(spec.wildcards_dict.items())) for spec in specs}
            if self.compute.warm_start and len(self._targets) > 1:
                warm_server.start(self.compute.threads)
        return ancient(str(CLOCK)) if (rule.name, frozenset(wildcards.items())) in self._targets else str(NEVER_MADE)


def _pass_on(number: int, _: FrameType | None) -> None:
    """Slurm's early warning reaches only this process."""
    signal.signal(number, signal.SIG_IGN)
    os.killpg(0, number)
