"""The built-in claims by name. Each is a file under `claims/`, so the config is checked without importing any."""

from pathlib import Path

_FOLDER = Path(__file__).with_name("claims")


def claim_modules() -> tuple[str, ...]:
    files = sorted(path.relative_to(_FOLDER) for path in _FOLDER.rglob("[a-z]*.py"))
    return tuple(".".join([str(__package__), "claims", *path.with_suffix("").parts]) for path in files)


def claim_names() -> list[str]:
    """A claim on Gram statistics is judged under each reading, and the contrast also under unequal ones."""
    names = [module.rpartition(".")[2] for module in claim_modules()]
    per_step = [f"{path.stem}_per_step" for path in _FOLDER.glob("gram/[a-z]*.py")]
    return sorted([*names, *per_step, "gram_contrast_unequal"])
