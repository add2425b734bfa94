import gzip
import struct

import numpy as np


def idx_bytes(array):
    return bytes([0, 0, 8, array.ndim]) + struct.pack(f">{array.ndim}I", *array.shape) + array.astype("u1").tobytes()


def write_idx_folder(folder, suffix="", dot="-", counts=(100, 40)):
    """Write random images under MNIST's file names."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    for part, count in zip(("train", "t10k"), counts, strict=True):
        arrays = {
            f"images{dot}idx3": rng.integers(256, size=(count, 28, 28)),
            f"labels{dot}idx1": np.arange(count) % 10,
        }
        for name, array in arrays.items():
            content = idx_bytes(array)
            (folder / f"{part}-{name}-ubyte{suffix}").write_bytes(gzip.compress(content) if suffix else content)
    return folder
