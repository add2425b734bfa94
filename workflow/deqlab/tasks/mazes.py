"""Mazes after Schwarzschild et al. (2021), who carve depth-first from the start cell and so have longer paths."""

import random
from collections import deque
from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from deqlab.problem import Problem
from deqlab.seeding import stream_seed
from deqlab.tasks.examples import Examples
from deqlab.tasks.targets import UNSCORED
from deqlab.tasks.task import ExampleCount, GeneratedTask, Level, Split, split_by_hash, whole_level

# The input's channels.
OPEN, START, GOAL = range(3)

Pixel = tuple[int, int]
OpenPixels = NDArray[np.bool_]

_MIN_CELLS, _MAX_CELLS = 4, 256
_DIRECTIONS = ((-1, 0), (1, 0), (0, -1), (0, 1))
_MAX_REJECTIONS = 5_000
# Orange for the path, green for the start and blue for the goal, from Okabe and Ito's colour-blind safe palette.
_COLOURS = ((0.90, 0.62, 0.0), (0.0, 0.62, 0.45), (0.0, 0.45, 0.70))


class Mazes(GeneratedTask):
    """Mark the shortest path from a start to a goal. The level is the number of cells a side.

    Cells and walls are one pixel wide, so n cells make a picture of 2n − 1 pixels a side. Its channels mark the open
    pixels, the start and the goal. Open pixels are labelled 1 on the shortest path and 0 off it. Walls are not scored.
    Start and goal are two random cells with a single shortest path.

    A hash of the walls assigns each maze to one split, together with its turned and mirrored images. So no test maze
    is a training maze with another start or goal, though small mazes repeat within a split.

    Attributes:
        train_size, validation_size, test_size: The number of mazes at each level.
        carving: `depth_first` makes long corridors. `kruskal` opens walls in a random order, unless that would close a
            cycle, and so makes shorter paths and about three times as many dead ends.
        cycles: The share of the walls between cells that is opened after carving. With 0, two cells have one path.
        crossroads: The share of the training mazes that is drawn to have a cell that is open on all four sides. By
            chance, under 1% of depth-first mazes of 5 cells a side have one, and most of 30 cells do.
    """

    train_size: ExampleCount = 10_000
    validation_size: ExampleCount = 200
    test_size: ExampleCount = 100
    carving: Literal["depth_first", "kruskal"] = "depth_first"
    cycles: float = Field(0.0, ge=0, le=0.5)
    crossroads: float = Field(0.0, ge=0, le=1)

    def problem(self) -> Problem:
        return Problem("segmentation", (3, 9, 9), 2)

    def level_name(self) -> str:
        return "cells a side"

    def examples(self, split: Split, level: Level) -> Examples:
        return self._draw(split, self._cells(level), self.size_of(split))

    def probe_batch(self, level: Level) -> Examples:
        return self._draw("validation", self._cells(level), 2)

    def mixture_parts(self, split: Split, levels: Sequence[Level]) -> list[Examples]:
        """Smaller mazes are filled up with walls, below and to the right."""
        side = 2 * max(map(self._cells, levels)) - 1
        return [_walled_in(self.examples(split, level), side) for level in levels]

    def collate(self, batch: Examples) -> Examples:
        side = int(batch.inputs[:, OPEN].flatten(0, 1).any(0).sum())
        return Examples(batch.inputs[..., :side, :side].float(), batch.targets[..., :side, :side].long())

    def picture(self, inputs: Tensor) -> Tensor:
        return _coloured(inputs, torch.zeros_like(inputs[OPEN]))

    def answer_picture(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        return _coloured(inputs, outputs.softmax(-1)[..., 1])

    def _cells(self, level: Level) -> int:
        cells = whole_level(level, _MIN_CELLS, _MAX_CELLS)
        self.check_sizes(3 * (2 * cells - 1) ** 2)
        return cells

    def _draw(self, split: Split, cells: int, count: int) -> Examples:
        rng, side = random.Random(stream_seed("mazes", split, cells, self.cycles)), 2 * cells - 1
        inputs = np.zeros((count, 3, side, side), dtype=np.uint8)
        targets = np.full((count, side, side), UNSCORED, dtype=np.int8)
        n_crossed = round(self.crossroads * count) if split == "train" else 0
        for index, (maze, labels) in enumerate(zip(inputs, targets, strict=True)):
            layout, path = self._maze_in_split(rng, split, cells, needs_crossroads=index >= count - n_crossed)
            maze[OPEN], maze[START][path[0]], maze[GOAL][path[-1]] = layout, 1, 1
            labels[layout] = 0
            labels[tuple(np.transpose(path))] = 1
        return Examples(torch.from_numpy(inputs), torch.from_numpy(targets))

    def _maze_in_split(
        self, rng: random.Random, split: Split, cells: int, needs_crossroads: bool
    ) -> tuple[OpenPixels, list[Pixel]]:
        carve = _carve_kruskal if self.carving == "kruskal" else _carve_depth_first
        for _ in range(_MAX_REJECTIONS):
            layout = carve(rng, cells)
            while needs_crossroads and not _has_crossroads(layout):
                layout = carve(rng, cells)
            _open_walls(rng, layout, self.cycles)
            if _split_of(layout) != split:
                continue
            start, goal = ((2 * (cell // cells), 2 * (cell % cells)) for cell in rng.sample(range(cells**2), 2))
            path = _only_shortest_path(layout, start, goal)
            if path:
                return layout, path
        raise ValueError(f"found no {split} maze of {cells} cells a side with a single shortest path: lower `cycles`")


def _walled_in(mazes: Examples, side: int) -> Examples:
    extra = (0, side - mazes.inputs.shape[-1]) * 2
    return Examples(functional.pad(mazes.inputs, extra), functional.pad(mazes.targets, extra, value=UNSCORED))


def _coloured(inputs: Tensor, on_path: Tensor) -> Tensor:
    """Return a maze as (3, height, width). Open pixels go from white to the path's colour as `on_path` goes to 1."""
    path, start, goal = torch.tensor(_COLOURS, device=inputs.device)[..., None, None]
    picture = torch.ones_like(path).lerp(path, on_path.float()) * inputs[OPEN]
    return picture.where(inputs[START] == 0, start).where(inputs[GOAL] == 0, goal)


def _closed_cells(cells: int) -> OpenPixels:
    """Return the open pixels of a maze with all its walls. Cells lie at even coordinates."""
    layout = np.zeros((2 * cells - 1, 2 * cells - 1), dtype=np.bool_)
    layout[::2, ::2] = True
    return layout


def _walls_between_cells(layout: OpenPixels) -> list[Pixel]:
    return [(row, column) for row, column in np.argwhere(~layout).tolist() if (row + column) % 2]


def _carve_depth_first(rng: random.Random, cells: int) -> OpenPixels:
    layout, side = _closed_cells(cells), 2 * cells - 1
    unvisited = {(row, column) for row in range(0, side, 2) for column in range(0, side, 2)}
    trail = [(2 * rng.randrange(cells), 2 * rng.randrange(cells))]
    unvisited.remove(trail[0])
    while unvisited:
        row, column = trail[-1]
        ways = [(down, right) for down, right in _DIRECTIONS if (row + 2 * down, column + 2 * right) in unvisited]
        if not ways:
            trail.pop()
            continue
        down, right = rng.choice(ways)
        layout[row + down, column + right] = True
        trail.append((row + 2 * down, column + 2 * right))
        unvisited.remove(trail[-1])
    return layout


def _carve_kruskal(rng: random.Random, cells: int) -> OpenPixels:
    layout = _closed_cells(cells)
    walls = _walls_between_cells(layout)
    rng.shuffle(walls)
    # Cells that are connected share one list.
    regions = {(row, column): [(row, column)] for row, column in np.argwhere(layout).tolist()}
    for row, column in walls:
        down, right = row % 2, column % 2
        smaller, larger = sorted((regions[row - down, column - right], regions[row + down, column + right]), key=len)
        if smaller is not larger:
            layout[row, column] = True
            larger += smaller
            regions |= dict.fromkeys(smaller, larger)
    return layout


def _open_walls(rng: random.Random, layout: OpenPixels, share: float) -> None:
    """Open `share` of the walls between two cells, and at least one. Each makes a cycle."""
    if share == 0:
        return
    walls = _walls_between_cells(layout)
    for wall in rng.sample(walls, max(1, round(share * len(walls)))):
        layout[wall] = True


def _has_crossroads(layout: OpenPixels) -> bool:
    above, below, left, right = layout[:-2, 1:-1], layout[2:, 1:-1], layout[1:-1, :-2], layout[1:-1, 2:]
    return bool((layout[1:-1, 1:-1] & above & below & left & right).any())


def _split_of(layout: OpenPixels) -> Split:
    images = (np.rot90(mirrored, turns).tobytes() for mirrored in (layout, layout.T) for turns in range(4))
    return split_by_hash(min(images))


def _only_shortest_path(layout: OpenPixels, start: Pixel, goal: Pixel) -> list[Pixel] | None:
    """Return the pixels from `start` to `goal`, or None if two paths tie, so that no one label would be right."""
    is_open = {(row, column) for row, column in np.argwhere(layout).tolist()}
    distance, frontier = {goal: 0}, deque([goal])
    while start not in distance:
        pixel = frontier.popleft()
        for neighbour in _neighbours(pixel):
            if neighbour in is_open and neighbour not in distance:
                distance[neighbour] = distance[pixel] + 1
                frontier.append(neighbour)
    path = [start]
    while path[-1] != goal:
        nearer = [pixel for pixel in _neighbours(path[-1]) if distance.get(pixel) == distance[path[-1]] - 1]
        if len(nearer) > 1:
            return None
        path += nearer
    return path


def _neighbours(pixel: Pixel) -> list[Pixel]:
    return [(pixel[0] + down, pixel[1] + right) for down, right in _DIRECTIONS]
