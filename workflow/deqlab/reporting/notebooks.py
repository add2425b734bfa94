"""Figures are notebooks. The YAML header of each says where it goes in the report, and when it can be drawn."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import ValidationError, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from deqlab.config.base import NAME_PATTERN, Settings, describe_errors
from deqlab.core.errors import InputError
from deqlab.core.project import NOTEBOOKS

_HEADER = re.compile(r"\A\s*# ---\n(.*?)^# ---$", re.DOTALL | re.MULTILINE)
Place = Literal[
    "answer", "replication", "shift", "budgets", "iterations", "gram", "bounds", "bound_details", "reconstructions",
    "more", "inputs", "diagnostics", "block", "details",
]  # fmt: skip
# The tasks of Liang et al., by their experiments' names, and the networks of Wu Fung and Berkels on CT and on MNIST.
Subject = Literal["blurry_mnist", "copy", "rewrite", "ct", "mnist"]
PAPER_ARCHITECTURES = ("contractive", "monotone", "gradient_descent")


class Header(Settings):
    """The figure is drawn if every table in `needs` will have rows. Its `section` is a place on the page.

    One that is drawn `per_experiment` gets that parameter too, and is named `<figure>/<experiment>`.
    With `only` or `without`, the rows must be of one of those subjects of the papers, or of anything else.
    """

    title: str
    description: str = ""
    section: Place = "more"
    order: float = 100
    needs: list[str] = []
    per_experiment: bool = False
    only: list[Subject] = []
    without: list[Subject] = []

    @model_validator(mode="after")
    def _has_a_place(self) -> Self:
        if self.section not in ("answer", "more") and self.per_experiment != (self.section in ("block", "details")):
            raise ValueError("the sections `block` and `details` are an experiment's, and go with `per_experiment`")
        return self


@dataclass(frozen=True)
class Notebook:
    path: Path
    header: Header


@functools.cache
def notebooks(user_paths: tuple[str, ...]) -> dict[str, Notebook]:
    """Return every figure by name. A user's notebook replaces the built-in one of its name."""
    every = {path.stem: _read(path, Header(title=path.stem)) for path in sorted(NOTEBOOKS.glob("*.py"))}
    paths = [Path(name).expanduser() for name in user_paths]
    for path in paths:
        namesakes = [str(other) for other in paths if other.stem == path.stem]
        if len(namesakes) > 1:
            raise InputError(f"figures: {' and '.join(namesakes)} would both be the figure {path.stem!r}. Rename one.")
        if path.suffix != ".py" or not re.fullmatch(NAME_PATTERN, path.stem) or not path.is_file():
            raise InputError(
                f"figures: {path} must be a .py file whose name has only letters, digits, '_', '-' and '.'"
            )
        defaults = every[path.stem].header if path.stem in every else Header(title=path.stem)
        # A user's notebook need not leave anything to the papers' figures.
        every[path.stem] = _read(path, defaults.model_copy(update={"without": []}))
    return every


def _read(path: Path, defaults: Header) -> Notebook:
    match = _HEADER.match(path.read_text(encoding="utf-8-sig"))
    try:
        given = YAML(typ="safe", pure=True).load(re.sub(r"^# ?", "", match[1], flags=re.MULTILINE)) if match else {}
        header = given.get("jupyter", {}).get("deqlab", {})
        return Notebook(path.absolute(), Header(**defaults.model_dump() | header))
    except ValidationError as error:
        raise InputError.listing(describe_errors(error, f"{path}: deqlab")) from None
    except (YAMLError, AttributeError, TypeError) as error:
        raise InputError(f"{path}: its header must be YAML with a mapping under jupyter.deqlab ({error})") from None
