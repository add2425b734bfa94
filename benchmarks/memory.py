"""The peak memory of a run on a `TorchDataset`, at one size of the data and at ten times that."""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path

import numpy as np

from deqlab.core.project import DEFAULT_CONFIG
from deqlab.planning.config_files import load_config
from deqlab.planning.preflight import resolve

SHAPE = (3, 128, 128)
DATASET = f"""
import math
import os

import numpy as np

SHAPE = {SHAPE}
BYTES = 4 * math.prod(SHAPE)


class Images:
    def __init__(self, split, level):
        self.path, self.level = f"data/{{split}}", level

    def __len__(self):
        return os.path.getsize(self.path) // BYTES

    def __getitem__(self, index):
        image = np.fromfile(self.path, np.float32, BYTES // 4, offset=index * BYTES).reshape(SHAPE)
        return image + self.level * np.random.randn(), int(image[0, 0, 0] > 0.5)
"""
TASK = {"class": "deqlab.tasks.torch_dataset:TorchDataset", "make": "images:Images", "source": "data"}
EXPERIMENT = {
    "task": TASK | {"kind": "classification", "n_outputs": 2},
    "cell": {"class": "deqlab.models.dense:DenseCell", "width": 8},
    "variants": ["deq"],
    "seeds": [0],
    "train_levels": [0],
    "test_levels": [0, 0.1],
    "train": {"epochs": 1, "batch_size": 50},
    "eval_batch_size": 50,
    "validations": 2,
}


def write_data(folder: Path, train_size: int) -> float:
    """Write the three splits, and return their megabytes."""
    random = np.random.default_rng(0)
    folder.mkdir()
    for split, size in {"train": train_size, "validation": train_size // 10, "test": train_size // 10}.items():
        with (folder / split).open("wb") as file:
            for _ in range(size):
                random.random(SHAPE, np.float32).tofile(file)
    return sum(path.stat().st_size for path in folder.iterdir()) / 2**20


def measure(train_size: int) -> dict[str, float]:
    """Return the megabytes of the data, and the peak resident memory of the preflight and of each stage."""
    with tempfile.TemporaryDirectory() as temporary:
        folder, peaks = Path(temporary), defaultdict[str, float](float)
        peaks["data"] = write_data(folder / "data", train_size)
        (folder / "images.py").write_text(DATASET, encoding="utf-8")
        config = {"name": "memory", "run": ["large"], "experiments": {"large": EXPERIMENT}}
        (folder / "config.yaml").write_text(json.dumps(config), encoding="utf-8")
        with chdir(folder):
            resolve(load_config([DEFAULT_CONFIG], config))
        # The preflight is this process's only child so far.
        peaks["preflight"] = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**10
        command = [sys.executable, "-m", "deqlab", "run", "--cores", "1", "--until", "evaluate"]
        process = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if process.returncode:
            sys.exit(process.stdout + process.stderr)
        for stamp in (json.loads(path.read_bytes()) for path in folder.glob("results/memory/jobs/**/*.json")):
            rule = stamp["job"].partition("/")[0]
            peaks[rule] = max(peaks[rule], stamp["peak_mb"])
        return peaks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1_000, help="the smaller number of training images (default: 1000)")
    size = parser.parse_args().size
    for train_size in (size, 10 * size):
        # A process for each size, since the peak of a process's children never falls.
        with ProcessPoolExecutor(1) as pool:
            peaks = pool.submit(measure, train_size).result()
        print(f"{train_size:,} images: " + ", ".join(f"{name} {mb:,.0f} MB" for name, mb in peaks.items()), flush=True)


if __name__ == "__main__":
    main()
