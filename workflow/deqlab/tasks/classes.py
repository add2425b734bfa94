"""Which of a model's outputs stands for which class."""

from collections.abc import Sequence

from deqlab.core.errors import InputError
from deqlab.tasks.names import as_number, listed, named_by


def outputs_of(found: Sequence[str], classes: Sequence[str], source: str) -> list[int]:
    """Return the place of each class that `source` holds in the option `classes`, which may list further ones."""
    places = {name: place for place, name in enumerate(classes)}
    if len(places) < len(classes):
        raise InputError("`classes` lists a class more than once. Put names that look like numbers in quotes.")
    taken: dict[int, str] = {}
    for name in found:
        matches = [name] if name in places else named_by(name, classes)
        if len(matches) != 1 or places[matches[0]] in taken:
            raise InputError(f"{source} has the class {name!r}, which `classes` must list. It has: {listed(found)}")
        taken[places[matches[0]]] = name
    return list(taken)


def are_numbers(names: Sequence[str]) -> bool:
    return all(as_number(name) is not None for name in names)


def doubt_about_order(names: list[str], source: str) -> str | None:
    """Say why weights from elsewhere may number the classes otherwise. Most tools sort them, as text or as numbers."""
    by_number = sorted(names, key=float) if are_numbers(names) else names
    if names == sorted(names) == by_number:
        return None
    return (
        f"the classes of {source} would be numbered in the order {listed(names)}, and these weights may use another. "
        "List them under the task's `classes`, in the order of the model's outputs."
    )
