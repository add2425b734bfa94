"""Draw a small image set with one folder per class, to try own_images.yaml on."""

import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw

CORNERS = {"triangle": 3, "square": 4, "circle": 30}


def draw_shapes(folder: Path, per_class: int = 400) -> None:
    rng = random.Random(0)
    for name, corners in CORNERS.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for index in range(per_class):
            side = rng.randint(40, 64)
            circle = (side * rng.uniform(0.45, 0.55), side * rng.uniform(0.45, 0.55), side * rng.uniform(0.3, 0.4))
            image = Image.new("L", (side, side))
            ImageDraw.Draw(image).regular_polygon(circle, corners, fill=rng.randint(160, 255))
            image.save(folder / name / f"{index:03}.png")


if __name__ == "__main__":
    draw_shapes(Path(sys.argv[1]))
