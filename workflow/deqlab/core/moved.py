"""Modules keep the import paths that a release gave them."""

import importlib
import sys
from functools import partial
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# The old path leads to the very same module.
MOVED = {
    "deqlab.analysis.bound_claims": "deqlab.experiments.bounds.claims",
    "deqlab.config.bounds": "deqlab.experiments.bounds.settings",
    "deqlab.config.departures": "deqlab.experiments.departures",
    "deqlab.downloads": "deqlab.io.downloads",
    "deqlab.engine.benchmarks": "deqlab.bridge.benchmarks",
    "deqlab.engine.checkpoints": "deqlab.stages.checkpoints",
    "deqlab.engine.cluster.allocation": "deqlab.bridge.cluster.allocation",
    "deqlab.engine.cluster.checks": "deqlab.bridge.cluster.checks",
    "deqlab.engine.cluster.commands": "deqlab.bridge.cluster.commands",
    "deqlab.engine.cluster.executor": "deqlab.bridge.cluster.executor",
    "deqlab.engine.cluster.packing": "deqlab.bridge.cluster.packing",
    "deqlab.engine.cluster.packs": "deqlab.bridge.cluster.packs",
    "deqlab.engine.cluster.site": "deqlab.bridge.cluster.site",
    "deqlab.engine.code": "deqlab.planning.code",
    "deqlab.engine.devices": "deqlab.stages.devices",
    "deqlab.engine.digests": "deqlab.planning.digests",
    "deqlab.engine.file_times": "deqlab.bridge.file_times",
    "deqlab.engine.gpus": "deqlab.core.gpus",
    "deqlab.engine.libraries": "deqlab.planning.libraries",
    "deqlab.engine.loaded": "deqlab.planning.loaded",
    "deqlab.engine.matching": "deqlab.planning.matching",
    "deqlab.engine.notices": "deqlab.planning.notices",
    "deqlab.engine.preflight": "deqlab.planning.preflight",
    "deqlab.engine.sources": "deqlab.planning.sources",
    "deqlab.engine.stamps": "deqlab.planning.stamps",
    "deqlab.engine.warm_server": "deqlab.stages.warm_server",
    "deqlab.errors": "deqlab.core.errors",
    "deqlab.estimating.rehearsal": "deqlab.commands.estimating.rehearsal",
    "deqlab.estimating.stand_in": "deqlab.commands.estimating.stand_in",
    "deqlab.estimating.timing": "deqlab.commands.estimating.timing",
    "deqlab.estimating.totals": "deqlab.commands.estimating.totals",
    "deqlab.files": "deqlab.io.files",
    "deqlab.gpus": "deqlab.core.gpus",
    "deqlab.launcher.arguments": "deqlab.commands.arguments",
    "deqlab.launcher.estimate": "deqlab.commands.estimate",
    "deqlab.launcher.run": "deqlab.commands.run",
    "deqlab.launcher.status": "deqlab.commands.status",
    "deqlab.launcher.text_table": "deqlab.commands.text_table",
    "deqlab.monitor.console": "deqlab.planning.progress.console",
    "deqlab.monitor.full_disk": "deqlab.io.full_disk",
    "deqlab.monitor.invocation": "deqlab.bridge.invocation",
    "deqlab.monitor.liveness": "deqlab.planning.progress.liveness",
    "deqlab.monitor.outlook": "deqlab.planning.progress.outlook",
    "deqlab.monitor.troubles": "deqlab.planning.progress.troubles",
    "deqlab.pipeline": "deqlab.bridge.pipeline",
    "deqlab.plugins": "deqlab.core.plugins",
    "deqlab.project": "deqlab.core.project",
    "deqlab.radon": "deqlab.core.radon",
    "deqlab.tables": "deqlab.experiments.schemas",
    "deqlab.tensor_files": "deqlab.io.tensors",
}
# These were split or rebuilt. A name that still exists is found in its new module, and any other says where to look.
REPLACED = {
    "deqlab.analysis.shift_claims": ["deqlab.experiments.shift.claims"],
    "deqlab.config.digests": ["deqlab.planning.digests", "deqlab.planning.code"],
    "deqlab.config.experiment": ["deqlab.experiments.shift.settings", "deqlab.experiments.shift.variants"],
    "deqlab.config.graph": ["deqlab.bridge.graph"],
    "deqlab.config.layout": ["deqlab.bridge.graph"],
    "deqlab.config.plan": ["deqlab.planning.planner", "deqlab.bridge.graph"],
    "deqlab.config.plan_bounds": ["deqlab.experiments.bounds.jobs"],
    "deqlab.config.plan_shift": ["deqlab.experiments.shift.jobs"],
    "deqlab.config.resolve": ["deqlab.planning.preflight", "deqlab.config.resolved"],
    "deqlab.engine": ["deqlab.planning", "deqlab.bridge"],
    "deqlab.engine.cluster": ["deqlab.bridge.cluster"],
    "deqlab.engine.cluster.causes": ["deqlab.planning.progress.reports"],
    "deqlab.engine.cluster.queue": ["deqlab.bridge.cluster.queue", "deqlab.bridge.cluster.sbatch"],
    "deqlab.engine.controller": ["deqlab.bridge.controller", "deqlab.bridge.clock"],
    "deqlab.engine.first_release": ["deqlab.planning.first_release", "deqlab.planning.conversion"],
    "deqlab.engine.graph": ["deqlab.bridge.graph", "deqlab.planning.job"],
    "deqlab.engine.ledger": ["deqlab.planning.planner"],
    "deqlab.engine.pipeline": ["deqlab.bridge.pipeline", "deqlab.core.environment"],
    "deqlab.engine.resources": ["deqlab.bridge.resources", "deqlab.config.run"],
    "deqlab.engine.scheduler": ["deqlab.bridge.controller"],
    "deqlab.engine.tickets": ["deqlab.planning.saved_plan", "deqlab.planning.job"],
    "deqlab.engine.warm_start": ["deqlab.stages.warm_start", "deqlab.core.signals"],
    "deqlab.estimating": ["deqlab.commands.estimating"],
    "deqlab.estimating.plan": ["deqlab.planning.saved_plan", "deqlab.planning.job"],
    "deqlab.estimating.shortcuts": ["deqlab.core.budget"],
    "deqlab.experiments.bounds.caveats": ["deqlab.experiments.bounds.claims"],
    "deqlab.experiments.shift.gram_claims": [
        "deqlab.experiments.shift.claims.gram",
        "deqlab.experiments.shift.readings",
    ],
    "deqlab.experiments.shift.iteration_claims": ["deqlab.experiments.shift.iterations"],
    "deqlab.experiments.shift.paper": ["deqlab.experiments.shift.claims", "deqlab.experiments.shift.readings"],
    "deqlab.launcher": ["deqlab.commands"],
    "deqlab.monitor": ["deqlab.planning.progress"],
    "deqlab.monitor.job_log": ["deqlab.planning.progress.reports"],
    "deqlab.monitor.record": ["deqlab.planning.progress.record", "deqlab.planning.job"],
    "deqlab.monitor.roster": ["deqlab.bridge.controller", "deqlab.core.project"],
    "deqlab.monitor.watcher": ["deqlab.planning.progress.tracker", "deqlab.bridge.events"],
    "deqlab.reporting.caveats": ["deqlab.experiments.shift.caveats"],
    "deqlab.stages.job_files": ["deqlab.stages.problem_file", "deqlab.stages.job"],
}


class MovedModules(MetaPathFinder, Loader):
    """Answers an old path. The new module is imported only then."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in MOVED or name in REPLACED:
            return ModuleSpec(name, self, is_package=name in REPLACED)
        return None

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__
        if old in MOVED:
            sys.modules[old] = importlib.import_module(MOVED[old])
        else:
            vars(module)["__getattr__"] = partial(_look_up, old)


def _look_up(old: str, name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    if f"{old}.{name}" in MOVED | REPLACED:
        return importlib.import_module(f"{old}.{name}")
    for new in map(importlib.import_module, REPLACED[old]):
        if hasattr(new, name):
            return getattr(new, name)
    raise ImportError(
        f"{old}.{name} was internal, and is gone. The work of its module is now done in "
        f"{' and '.join(REPLACED[old])}. docs/reference/python.md lists the names that stay."
    )
