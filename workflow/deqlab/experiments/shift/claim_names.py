"""The built-in claims' modules and names.

They are read from the source, since importing the claims would make the config's checks wait for pandas, and every
job's digest cover them.
"""

import ast
import functools
from pathlib import Path

_FOLDER = Path(__file__).with_name("claims")


def claim_modules() -> list[str]:
    return [f"{__package__}.claims.{path.stem}" for path in sorted(_FOLDER.glob("[a-z]*.py"))]


@functools.cache
def claim_names() -> list[str]:
    """Return each `name="..."` in the claims' files. A file that spells out none has the name of its claim."""
    names = ["gram_contrast_unequal"]
    for path in _FOLDER.glob("[a-z]*.py"):
        keywords = (node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.keyword))
        values = (keyword.value for keyword in keywords if keyword.arg == "name")
        in_file = [str(value.value) for value in values if isinstance(value, ast.Constant)] or [path.stem]
        names += in_file
        if path.stem == "gram":
            names += [f"{name}_per_step" for name in in_file]
    return sorted(names)
