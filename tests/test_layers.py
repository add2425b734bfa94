"""Imports point down the list in docs/reference/architecture.md, with no circles."""

import ast
from graphlib import TopologicalSorter

from deqlab.core.project import IMPORT_ROOT

LAYERS = "cli commands bridge stages planning experiments reporting prediction bounds analysis training tasks models"
ORDER = [*LAYERS.split(), "solvers", "config", "io", "core", "problem", "seeding"]
FILES = {
    ".".join(path.relative_to(IMPORT_ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (IMPORT_ROOT / "deqlab").rglob("*.py")
}


def imports(nodes):
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("deqlab"):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in FILES else node.module for name in names)


def layer(module):
    return ORDER.index(module.split(".")[1])


def test_imports_point_down():
    upward = [
        (module, imported)
        for module, path in FILES.items()
        if module.partition(".")[2].partition(".")[0] in ORDER
        for imported in imports(ast.walk(ast.parse(path.read_bytes())))
        # A migration stands beside the layer whose files it reads.
        if not imported.startswith("deqlab.migrations") and layer(imported) < layer(module)
    ]
    assert upward == []


def test_no_modules_import_each_other_in_a_circle():
    graph = {module: set(imports(ast.parse(path.read_bytes()).body)) for module, path in FILES.items()}
    assert set(TopologicalSorter(graph).static_order()) == FILES.keys()
