"""Image sets in IDX files, as MNIST and Fashion-MNIST come."""

import gzip
import math
import re
import struct
import zlib
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from deqlab.core.errors import InputError

Part = Literal["train", "t10k"]
Bytes = NDArray[np.uint8]

_REMEDY = "Replace it with a fresh copy."


def idx_files(folder: Path) -> dict[str, Path]:
    """Map each usual name to its file in `folder`, or in torchvision's `<set>/raw` below it."""
    for place in (folder, folder / "raw", folder / "MNIST" / "raw", *sorted(folder.glob("*/raw"))):
        # Reversed, so that an unpacked file wins over its archive.
        files = {
            re.sub(r"\.idx", "-idx", path.name.lower()).removesuffix(".gz"): path
            for path in sorted(place.glob("*"), reverse=True)
            if path.is_file() and re.fullmatch(r"(train|t10k)-\w+[-.]idx\d-ubyte(\.gz)?", path.name.lower())
        }
        if files:
            return files
    return {}


def file_names(part: Part) -> tuple[str, str]:
    return f"{part}-images-idx3-ubyte", f"{part}-labels-idx1-ubyte"


def read_part(folder: Path, part: Part) -> tuple[Bytes, Bytes]:
    """Return the images (count, height, width) and labels of one part."""
    files = idx_files(folder)
    for name in file_names(part):
        if name not in files:
            raise InputError(f"{folder / name} (or .gz) is missing. Put the file there, or name another source.")
    image_file, label_file = (files[name] for name in file_names(part))
    images, labels = read_idx(image_file, dimensions=3), read_idx(label_file, dimensions=1)
    if len(images) != len(labels):
        raise InputError(
            f"{image_file} holds {len(images)} images but {label_file} holds {len(labels)} labels. "
            "Replace them with a matching pair."
        )
    return images, labels


def read_idx(path: Path, dimensions: int) -> Bytes:
    try:
        content = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read, or is truncated ({error}). {_REMEDY}") from error
    header_size = 4 + 4 * dimensions
    if len(content) < header_size or content[:4] != bytes([0, 0, 8, dimensions]):
        raise InputError(f"{path} is not an IDX file of {'images' if dimensions == 3 else 'labels'}. {_REMEDY}")
    shape = struct.unpack(f">{dimensions}I", content[4:header_size])
    if len(content) - header_size != math.prod(shape):
        raise InputError(
            f"{path} is truncated or damaged: its header promises {math.prod(shape)} bytes of data, "
            f"and it holds {len(content) - header_size}. {_REMEDY}"
        )
    return np.frombuffer(content, np.uint8, offset=header_size).reshape(shape)
