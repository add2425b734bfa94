"""What a Python file computes, without its comments and docstrings, and what it imports."""

import ast
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from deqlab.core.errors import InputError

# The methods by which a task judges a model. Training does not depend on them.
_SCORING = ("score", "score_with_model")


@dataclass(frozen=True)
class Source:
    """`imports` are modules, or names in them. With `names_a_score`, the file may call a scoring method."""

    digest: str
    imports: tuple[str, ...] = ()
    names_a_score: bool = False


def read_source(path: Path, package: str = "", with_scores: bool = True) -> Source:
    """Read a file whose relative imports start from `package`, with or without its classes' scoring methods."""
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}") from None
    for node in () if with_scores else ast.walk(tree):
        if isinstance(node, ast.ClassDef):
            node.body = [
                each for each in node.body if not (isinstance(each, ast.FunctionDef) and each.name in _SCORING)
            ]
    nodes = list(ast.walk(tree))
    return Source(
        digest=hashlib.sha256("\0".join(_tokens(tree)).encode(errors="backslashreplace")).hexdigest()[:16],
        imports=tuple(name for node in nodes for name in _imported(node, package)),
        names_a_score=any(map(_names_a_score, nodes)),
    )


def _imported(node: ast.AST, package: str) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        anchor = [package.rsplit(".", node.level - 1)[0]] if node.level else []
        base = ".".join([*anchor, *filter(None, [node.module])])
        return [f"{base}.{alias.name}" for alias in node.names]
    return []


def _names_a_score(node: ast.AST) -> bool:
    match node:
        case ast.Attribute(attr=name) | ast.Call(func=ast.Name(id="getattr"), args=[_, ast.Constant(value=name), *_]):
            return name in _SCORING
        case ast.ClassDef(body=body):
            # As in `loss = score`.
            values = (each.value for each in body if isinstance(each, ast.Assign))
            return any(isinstance(value, ast.Name) and value.id in _SCORING for value in values)
    return False


def _tokens(root: ast.AST) -> Iterator[str]:
    """Spell a tree out. `ast.dump` would differ between Python versions, and overflow on a long expression."""
    pending: list[ast.AST | str] = [root]
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            yield node
            continue
        yield type(node).__name__
        children: list[ast.AST | str] = []
        for field, value in ast.iter_fields(node):
            items = [item for item in value if not _is_idle(item)] if isinstance(value, list) else [value]
            if value is not None and items:
                children += [field, *(item if isinstance(item, ast.AST) else repr(item) for item in items)]
        pending += [")", *reversed(children)]


def _is_idle(node: object) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
