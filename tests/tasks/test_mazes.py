"""The mazes, against scipy's graph algorithms."""

import hashlib
import random

import numpy as np
import pytest
import torch
from scipy.sparse import csgraph

from deqlab.models.convolution2d import Convolution2dCell
from deqlab.models.network import Network
from deqlab.models.unrolled import FixedDepth
from deqlab.tasks.checks import checked_probe
from deqlab.tasks.mazes import GOAL, OPEN, START, Mazes, _carve_kruskal
from deqlab.tasks.targets import UNSCORED


def neighbours(maze):
    """Return which open pixels touch."""
    pixels = np.argwhere(maze[OPEN])
    return np.abs(pixels[:, None] - pixels).sum(2) == 1


@pytest.mark.parametrize(
    ("cells", "cycles", "n_cycles"), [(4, 0, 0), (5, 0, 0), (9, 0, 0), (5, 0.01, 1), (9, 0.25, 16)]
)
@pytest.mark.parametrize("carving", ["depth_first", "kruskal"])
def test_the_labels_are_the_one_shortest_path(carving, cells, cycles, n_cycles):
    examples = Mazes(test_size=40, carving=carving, cycles=cycles).examples("test", cells)
    assert examples.inputs.shape == (40, 3, 2 * cells - 1, 2 * cells - 1)
    for maze, labels in zip(examples.inputs.bool().numpy(), examples.targets.numpy(), strict=True):
        graph, is_open = neighbours(maze), maze[OPEN]
        assert csgraph.connected_components(graph)[0] == 1
        assert graph.sum() // 2 - (len(graph) - 1) == n_cycles
        assert is_open[::2, ::2].all()
        assert not is_open[1::2, 1::2].any()
        (start,), (goal,) = (np.flatnonzero(maze[end][is_open]) for end in (START, GOAL))
        from_start, from_goal = csgraph.shortest_path(graph, unweighted=True, indices=[start, goal])
        # Had two paths tied, more pixels would lie on a shortest one than one path has.
        on_a_shortest_path = from_start + from_goal == from_start[goal]
        assert on_a_shortest_path.sum() == from_start[goal] + 1 > 1
        assert np.array_equal(labels[is_open], on_a_shortest_path)
        assert (labels[~is_open] == UNSCORED).all()


@pytest.mark.parametrize(("carving", "share"), [("depth_first", 0.11), ("kruskal", 0.31)])
def test_each_carving_has_its_known_share_of_dead_ends(carving, share):
    mazes = Mazes(test_size=5, carving=carving).examples("test", 16).inputs.bool().numpy()
    dead_ends = np.mean([(neighbours(maze).sum(1) == 1).sum() for maze in mazes])
    assert dead_ends / 16**2 == pytest.approx(share, abs=0.03)


@pytest.mark.parametrize("cells", [4, 5, 12])
def test_a_kruskal_maze_is_the_minimum_spanning_tree_under_the_order_of_its_walls(cells):
    class Recording(random.Random):
        def shuffle(self, walls):
            super().shuffle(walls)
            self.walls = np.array(walls)

    rng = Recording(cells)
    layout, walls = _carve_kruskal(rng, cells), rng.walls
    assert len(np.unique(walls, axis=0)) == 2 * cells * (cells - 1)
    before, after = (np.ravel_multi_index(side.T, (cells, cells)) for side in (walls // 2, (walls + 1) // 2))
    ranks = np.zeros((cells**2, cells**2))
    ranks[before, after] = 1 + np.arange(len(walls))
    tree = csgraph.minimum_spanning_tree(ranks)
    assert set(tree.data) == set(1 + np.flatnonzero(layout[tuple(walls.T)]))


def test_the_published_mazes_stay_the_same():
    mazes = Mazes(train_size=20, crossroads=0.1, cycles=0.1).examples("train", 5)
    assert hashlib.sha256(mazes.inputs.numpy().tobytes()).hexdigest()[:16] == "8be5a2f73261d3a4"


@pytest.mark.parametrize("cells", [4, 5])
def test_crossroads_are_made_common_in_training_alone(cells):
    def crossed(task):
        mazes = task.examples("train", cells).inputs.bool().numpy()
        return sum(neighbours(maze).sum(1).max() == 4 for maze in mazes)

    plain, enriched = (Mazes(train_size=20, test_size=20, crossroads=share) for share in (0, 0.25))
    assert (crossed(plain), crossed(enriched)) == (0, 5)
    assert torch.equal(plain.examples("test", cells).inputs, enriched.examples("test", cells).inputs)


@pytest.mark.parametrize("cycles", [0, 0.1])
def test_no_walls_are_in_two_splits_even_turned_or_mirrored(cycles):
    task, found = Mazes(train_size=300, validation_size=100, test_size=100, cycles=cycles), []
    for split in ("train", "validation", "test"):
        walls = task.examples(split, 4).inputs[:, OPEN]
        images = torch.cat([each.rot90(turns, (1, 2)) for each in (walls, walls.flip(1)) for turns in range(4)])
        found.append({image.numpy().tobytes() for image in images})
    assert len(set.union(*found)) == sum(map(len, found))


def test_a_small_maze_gets_the_same_answer_among_larger_ones():
    task = Mazes(train_size=3)
    checked_probe(task, task.problem(), 5)
    network = Network(Convolution2dCell(task.problem(), mask_channel=OPEN), FixedDepth(4))
    mixed, alone = task.mixture("train", [4, 6]), task.collate(task.examples("train", 4))
    assert torch.equal(task.collate(mixed[:3]).targets, alone.targets)
    batch = task.collate(mixed)
    torch.testing.assert_close(
        task.loss(network(batch.inputs), batch.targets)[:3], task.loss(network(alone.inputs), alone.targets)
    )


@pytest.mark.parametrize("level", [3, 5.5, 257, "big"])
def test_a_level_that_is_no_size_of_maze_is_refused(level):
    with pytest.raises(ValueError, match="4 to 256"):
        Mazes().probe_batch(level)
