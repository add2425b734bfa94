"""A Python file as a list of parts, each with a digest of what it computes.

Comments, docstrings and the wording of errors and prints are in no digest.
"""

import ast
import copy
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from deqlab.core.errors import InputError

# A task's methods that only judge or show a model. A job that never calls one does not depend on it.
_JUDGING = {
    *("score", "score_with_model", "classify", "describe", "picture"),
    *("level_name", "headline", "summary", "gram_obstacle", "public_name"),
}
# The methods of a job's settings that only the planner calls. What they decide is in the job's digest as data.
_PLANNING = {"of", "from_task", "code", "contents", "labels", "sample"}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@dataclass(frozen=True)
class Part:
    """A top-level statement, an imported name or a member of a class.

    It defines `name`, in the class `owner` if it is a member. It uses the `variables` of its file, the `attributes`
    of any object, and the modules or names in `imports`. With `needed_for`, it counts only where that name is used.
    """

    digest: str
    name: str | None = None
    owner: str | None = None
    is_import: bool = False
    variables: frozenset[str] = frozenset()
    attributes: frozenset[str] = frozenset()
    imports: tuple[str, ...] = ()
    needed_for: str | None = None


def read_parts(path: Path, package: str, by_name: bool = False) -> list[Part]:
    """Split a file. `package` anchors its relative imports.

    All parts count, but for those that only judge a model. With `by_name`, each counts only where it is used.
    """
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}") from None
    parts = [_part(node, owner, package) for statement in tree.body for node, owner in _split(statement)]
    if by_name:
        in_jobs = (part for part in parts if not (part.owner and part.name in _PLANNING))
        return [replace(part, needed_for=part.owner or part.name) for part in in_jobs]
    judging = _judging_parts(parts)
    return [replace(part, needed_for=part.name) if index in judging else part for index, part in enumerate(parts)]


def _judging_parts(parts: list[Part]) -> set[int]:
    """Return the judging methods, and all that they use of their class and their file."""
    found = {index for index, part in enumerate(parts) if part.owner and part.name in _JUDGING}
    pending = list(found)
    while pending:
        user = parts[pending.pop()]
        for index, part in enumerate(parts):
            if index not in found and _uses(user, part):
                found.add(index)
                pending.append(index)
    return found


def _uses(user: Part, part: Part) -> bool:
    if part.owner:
        return part.owner == user.owner and part.name in user.attributes
    return part.name in user.variables


def _split(statement: ast.stmt) -> Iterator[tuple[ast.stmt, str | None]]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        for alias in statement.names:
            single = copy.copy(statement)
            single.names = [alias]
            yield single, None
    elif isinstance(statement, ast.ClassDef):
        header = copy.copy(statement)
        header.body = []
        yield header, statement.name
        yield from ((member, statement.name) for member in statement.body if not _is_idle(member))
    elif not _is_idle(statement):
        yield statement, None


def _part(statement: ast.stmt, owner: str | None, package: str) -> Part:
    # A class's header has always been digested without an owner, and stamps hold such digests of users' files.
    tokens = [owner if owner and not isinstance(statement, ast.ClassDef) else ""]
    variables, attributes, imports = set(), set(), []
    for node in _walk(statement):
        if not isinstance(node, ast.AST):
            tokens.append(node)
            continue
        tokens.append(type(node).__name__)
        if isinstance(node, ast.Name):
            variables.add(node.id)
        elif isinstance(node, ast.Attribute):
            attributes.add(node.attr)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            attributes.add(node.value)
        elif isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            anchor = [package.rsplit(".", node.level - 1)[0]] if node.level else []
            base = ".".join([*anchor, *filter(None, [node.module])])
            imports += [f"{base}.{alias.name}" for alias in node.names]
    digest = hashlib.sha256("\0".join(tokens).encode(errors="backslashreplace")).hexdigest()[:16]
    is_import = isinstance(statement, ast.Import | ast.ImportFrom)
    name = _defined_name(statement, owner)
    return Part(digest, name, owner, is_import, frozenset(variables), frozenset(attributes), tuple(imports))


def _defined_name(statement: ast.stmt, owner: str | None) -> str | None:
    """Return the name of a part that has no effect unless that name is used."""
    match statement:
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]):
            return alias.asname or alias.name.partition(".")[0]
        case ast.FunctionDef(name=name) if not name.startswith("__"):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)) if owner is None:
            return name
    return None


def _walk(root: ast.AST) -> Iterator[ast.AST | str]:
    """Yield a tree's nodes and values in a form that is the same in every Python version, without recursion."""
    pending: list[ast.AST | str] = [root]
    messages = _message_assignments(root)
    while pending:
        yield (node := pending.pop())
        if isinstance(node, str) or node in messages:
            continue
        children: list[ast.AST | str] = []
        for field, value in _fields(node):
            if not isinstance(value, list):
                children += () if value is None else (field, value if isinstance(value, ast.AST) else repr(value))
            elif items := [item for item in value if not _is_idle(item)]:
                children += [field, *(item if isinstance(item, ast.AST) else repr(item) for item in items)]
        pending.append(")")
        pending += reversed(children)


def _fields(node: ast.AST) -> list[tuple[str, object]]:
    match node:
        case ast.Raise(exc=ast.Call(func=error)):
            return [("exc", error)]
        case ast.Assert(test=test):
            return [("test", test)]
        case ast.Call(func=ast.Name(id="print") | ast.Attribute(attr="warn"), args=arguments):
            return [("args", [item for item in arguments if not isinstance(item, ast.Constant | ast.JoinedStr)])]
    return [(field, getattr(node, field, None)) for field in node._fields]


def _message_assignments(root: ast.AST) -> set[ast.AST]:
    """Return a function's assignments of text that only its errors use."""
    if not isinstance(root, _FUNCTIONS):
        return set()
    nodes = list(ast.walk(root))
    raised = {inner for node in nodes if isinstance(node, ast.Raise) for inner in ast.walk(node)}
    if not raised:
        return set()
    reads = [node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]
    only_raised = {node.id for node in reads} - {node.id for node in reads if node not in raised}
    return {
        node
        for node in nodes
        if isinstance(node, ast.Assign)
        and isinstance(node.value, ast.Constant | ast.JoinedStr | ast.IfExp)
        and all(isinstance(target, ast.Name) and target.id in only_raised for target in node.targets)
    }


def _is_idle(node: object) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
