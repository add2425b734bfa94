"""Reading one YAML file, within limits that hold before any alias is expanded."""

import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer, ComposerError
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import AliasEvent
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.reader import ReaderError

from deqlab.core.errors import InputError

MAX_BYTES = 4_000_000
MAX_VALUES = 20_000
MAX_NESTING = 30
# A long text counts as several values, since every alias repeats it.
_CHARACTERS_PER_VALUE = 100
# Text that is copied from a web page has no-break spaces where YAML needs plain ones.
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}".encode()
_STRUCTURAL_SPACES = re.compile(rb"(?m)(?:^|[:,-])(?: |%b)+" % _NO_BREAK_SPACE)


class _BoundedComposer(Composer):
    """Counts values and levels as they will be once aliases are expanded."""

    def __init__(self, loader: Any = None) -> None:
        super().__init__(loader)
        self.warn_double_anchors = False
        self._keys: list[str | None] = []
        self._values = self._deepest = 0
        self._extents: dict[int, tuple[int, int]] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, values_before, deepest_before = self.parser.peek_event(), self._values, self._deepest
        self._keys.append(index.value if isinstance(index, ScalarNode) else None)
        level = self._deepest = len(self._keys)
        self._check(event)
        node = super().compose_node(parent, index)
        if not isinstance(event, AliasEvent):
            self._values += 1 + (len(node.value) // _CHARACTERS_PER_VALUE if isinstance(node, ScalarNode) else 0)
            self._extents[id(node)] = self._values - values_before, self._deepest - level
        elif id(node) in self._extents:
            self._values += self._extents[id(node)][0]
            self._deepest += self._extents[id(node)][1]
        else:
            self._refuse(f"*{event.anchor} stands inside the value that it names", event)
        self._check(event)
        self._keys.pop()
        self._deepest = max(self._deepest, deepest_before)
        return node

    def _check(self, event: Any) -> None:
        if self._values > MAX_VALUES:
            self._refuse(f"a file may hold at most {MAX_VALUES:,} values, with all that its aliases repeat", event)
        if self._deepest > MAX_NESTING:
            self._refuse(f"values may be nested at most {MAX_NESTING} deep", event)

    def _refuse(self, cause: str, event: Any) -> None:
        path = ".".join(filter(None, self._keys))
        raise ComposerError(problem=f"{path}: {cause}" if path else cause, problem_mark=event.start_mark)


class _Constructor(SafeConstructor):
    def construct_object(self, node: Any, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, KeyError) as error:
            raise ConstructorError(problem=f"cannot read this value: {error}", problem_mark=node.start_mark) from None

    def check_mapping_key(self, node: Any, key_node: Any, mapping: Any, key: Any, value: Any) -> bool:
        if not isinstance(key_node, ScalarNode):
            raise ConstructorError(problem="a key must be a name", problem_mark=key_node.start_mark)
        return super().check_mapping_key(node, key_node, mapping, key, value)


# No setting is a date, and `name: 2026-03-01` is a name.
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def read_yaml(path: Path) -> dict[str, Any]:
    """Read YAML 1.2, in which 1e-3 is a number and a duplicate key is an error."""
    try:
        with path.open("rb") as file:
            stored = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(stored) > MAX_BYTES:
        raise InputError(f"{path}: a config file may have at most {MAX_BYTES:,} bytes")
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer, yaml.Constructor = _BoundedComposer, _Constructor
    try:
        content = yaml.load(_STRUCTURAL_SPACES.sub(lambda match: match[0].replace(_NO_BREAK_SPACE, b" "), stored))
    except YAMLError as error:
        raise InputError(f"{path}{_describe(error)}") from None
    except TypeError:
        raise InputError(f"{path}: a key must be a name") from None
    if not isinstance(content, dict | None):
        raise InputError(f"{path}: the top level must be a mapping of keys to values")
    return content or {}


def _describe(error: YAMLError) -> str:
    if isinstance(error, ReaderError):
        return f": cannot be read as text at position {error.position} ({error.reason}). Save it as UTF-8."
    mark, opened = getattr(error, "problem_mark", None), getattr(error, "context_mark", None)
    cause = str(getattr(error, "problem", None) or error).split(" with value ")[0]
    if "'\\t'" in cause:
        cause = "YAML allows no tab here: use spaces"
    elif "'`'" in cause:
        cause = "remove the backticks, which are no part of YAML"
    elif mark and opened and opened.line != mark.line and "duplicate" not in cause:
        cause += f", {getattr(error, 'context', '')} that starts on line {opened.line + 1}"
    return f"{f', line {mark.line + 1}' if mark else ''}: {cause}"
