"""Image files as bytes, whatever their depth, transparency and orientation."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from deqlab.core.errors import InputError

Background = Literal["black", "white"]
# A file, or an image that the user has opened.
ImageSource = Path | Image.Image

_WHITES = (1, 2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)
# Resampling leaves floats a little outside their range.
_OVERSHOOT = 1 / 16
_NEARLY_BLACK = 16
_DARK_INK = 32
# Pillow keeps only the high byte of these.
_DEEP_COLOUR = "16-bit colour"


@dataclass
class ImageReader:
    """Reads the `paths` of one set.

    Files of more than 8 bits do not say how many they use. Unless `white` does, the brightest pixel
    of all such files decides, so that a dark image stays darker than the others.
    """

    paths: Sequence[ImageSource]
    # A square's side, or (width, height).
    size: int | tuple[int, int]
    colour: bool
    white: float | None = None
    background: Background | None = None
    # The value of white that was inferred for each bit depth.
    whites: dict[str, float] = field(default_factory=dict)
    nearly_black: list[ImageSource] = field(default_factory=list)

    def read(self, path: ImageSource) -> NDArray[np.uint8]:
        """Return (channels, height, width): upright, opaque, scaled and centre-cropped."""
        with _opened(path) as stored:
            depth = _depth(stored)
            image = ImageOps.exif_transpose(stored)
            if depth == _DEEP_COLOUR:
                self._white_of(depth)
            elif depth:
                image = self._to_bytes(path, np.asarray(image), self.white or self._white_of(depth))
            image = self._opaque(image.convert("RGBA"))
        size = (self.size, self.size) if isinstance(self.size, int) else self.size
        pixels = np.atleast_3d(np.asarray(ImageOps.fit(image, size))).transpose(2, 0, 1)
        if depth and pixels.max() < _NEARLY_BLACK:
            self.nearly_black.append(path)
        return pixels

    def refuse_other_depths(self) -> None:
        """Raise if a file is brighter than the `whites` that came from another set, since it would be clipped."""
        for depth, white in self.whites.items():
            for peak, path in self._peaks(depth):
                if peak > white * (1 + _OVERSHOOT):
                    raise InputError(
                        f"{path} holds values up to {peak:g}, and white was {white:g} in training. Rescale it."
                    )

    def _opaque(self, image: Image.Image) -> Image.Image:
        def on(background: Background) -> Image.Image:
            flat = Image.alpha_composite(Image.new("RGBA", image.size, background), image)
            return flat.convert("RGB" if self.colour else "L")

        flat = on(self.background or "black")
        hidden_ink = np.asarray(flat).max() < _DARK_INK and image.getchannel("A").getbbox()
        # An opaque image is the same on both.
        return on("white") if hidden_ink and self.background is None else flat

    def _to_bytes(self, path: ImageSource, values: NDArray[np.generic], white: float) -> Image.Image:
        scaled = values.astype(np.float64) * 255 / white
        if not np.isfinite(scaled).all():
            raise InputError(f"{path} holds NaN or infinity. Replace or remove it.")
        if self.white is None and scaled.min() < -255 * _OVERSHOOT:
            raise InputError(f"{path} holds negative values. Rescale it, or set `white` to read them as black.")
        # k/255 as a float32 may lie just below its step.
        return Image.fromarray((scaled + 1e-4 * (white == 1)).clip(0, 255).astype(np.uint8))

    def _white_of(self, depth: str) -> float:
        if depth not in self.whites:
            peak, path = max(self._peaks(depth), key=lambda each: each[0])
            slack = 1 + _OVERSHOOT * (depth == "float")
            white = next((white for white in _WHITES if peak <= white * slack), None)
            if depth == _DEEP_COLOUR:
                if 0 < peak < _NEARLY_BLACK:
                    raise InputError(f"{path} uses 12 or fewer of its 16 bits of colour. Save such images with 8 bits.")
                white = _WHITES[-1]
            if white is None or (depth == "float" and slack < peak < _NEARLY_BLACK):
                raise InputError(f"{path} holds values up to {peak:g}, which fits no usual range. Set `white`.")
            self.whites[depth] = white
        return self.whites[depth]

    def _peaks(self, depth: str) -> Iterator[tuple[float, ImageSource]]:
        for path in self.paths:
            with _opened(path) as stored:
                if _depth(stored) == depth:
                    values = np.asarray(stored.convert("RGB") if depth == _DEEP_COLOUR else stored)
                    yield float(values.max(initial=0, where=np.isfinite(values))), path


@contextmanager
def _opened(path: ImageSource) -> Iterator[Image.Image]:
    try:
        if isinstance(path, Image.Image):
            yield path
            return
        # Given a path, Pillow maps an uncompressed TIFF into memory, and scrambles it if it is rotated.
        with path.open("rb") as file, Image.open(file) as stored:
            yield stored
    except InputError:
        raise
    # Each decoder has its own errors for a damaged file, SyntaxError among them.
    except Exception as error:
        raise InputError(f"{path} is not a readable image ({error}). Replace or remove it.") from error


def _depth(stored: Image.Image) -> str | None:
    """Name the kind of an unloaded file of more than 8 bits."""
    if stored.mode.startswith(("I", "F")):
        return {"F": "float", "I": "32-bit"}.get(stored.mode, "16-bit")
    return _DEEP_COLOUR if stored.format in ("PNG", "TIFF") and ";16" in str(getattr(stored, "tile", "")) else None
