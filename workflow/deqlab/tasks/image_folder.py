"""Image sets with one folder per class."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from deqlab.core.errors import InputError

_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}


def _hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def subfolders(folder: Path) -> dict[str, Path]:
    """Map lower-case names to the visible folders in `folder`."""
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if path.is_dir() and not _hidden(path.name) and found.setdefault(path.name.casefold(), path) != path:
            raise InputError(f"{path} and {found[path.name.casefold()]} differ only in letter case. Merge them.")
    return dict(sorted(found.items()))


def class_files(folder: Path) -> dict[str, list[Path]]:
    """Map each class to its images. Other files, and folders without images, are passed over."""
    classes = {
        name: sorted(
            (
                path
                for path in subfolder.rglob("*")
                if path.suffix.lower() in _SUFFIXES and not any(map(_hidden, path.relative_to(subfolder).parts))
            ),
            key=lambda path: str(path).casefold(),
        )
        for name, subfolder in subfolders(folder).items()
    }
    return {name: paths for name, paths in classes.items() if paths}


def read_image(path: Path, size: int, colour: bool) -> NDArray[np.uint8]:
    """Return (channels, size, size): upright, on black if transparent, scaled and centre-cropped."""
    try:
        with Image.open(path) as stored:
            image = ImageOps.exif_transpose(stored)
            if image.mode.startswith("I"):
                # Pillow clips 16-bit values where it should scale them.
                image = Image.fromarray((np.asarray(image) // 257).astype(np.uint8))
            image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} is not a readable image ({error}). Replace or remove it.") from error
    fitted = ImageOps.fit(image.convert("RGB" if colour else "L"), (size, size))
    return np.atleast_3d(np.asarray(fitted)).transpose(2, 0, 1)
