"""Modules keep the import paths that a release gave them."""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "deqlab.analysis.bound_claims": "deqlab.experiments.bounds.claims",
    "deqlab.analysis.shift_claims": "deqlab.experiments.shift.claims",
    "deqlab.config.bounds": "deqlab.experiments.bounds.settings",
    "deqlab.config.digests": "deqlab.planning.digests",
    "deqlab.config.experiment": "deqlab.experiments.shift.settings",
    "deqlab.config.layout": "deqlab.bridge.graph",
    "deqlab.config.plan": "deqlab.bridge.graph",
    "deqlab.config.resolve": "deqlab.planning.preflight",
    "deqlab.downloads": "deqlab.io.downloads",
    "deqlab.errors": "deqlab.core.errors",
    "deqlab.files": "deqlab.io.files",
    "deqlab.gpus": "deqlab.core.gpus",
    "deqlab.pipeline": "deqlab.bridge.pipeline",
    "deqlab.plugins": "deqlab.core.plugins",
    "deqlab.project": "deqlab.core.project",
    "deqlab.publication": "deqlab.planning.publication",
    "deqlab.radon": "deqlab.core.radon",
    "deqlab.tables": "deqlab.experiments.schemas",
    "deqlab.tensor_files": "deqlab.io.tensors",
}


class MovedModules(MetaPathFinder, Loader):
    """Answers an old path with the moved module itself, which is imported only then."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(MOVED[module.__name__])
