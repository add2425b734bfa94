"""Which examples make up each batch. That depends only on the seed, the batch's number and its levels."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from deqlab.config.training import Training
from deqlab.core.errors import InputError
from deqlab.seeding import torch_stream
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Level

# Where each training level's examples lie. Its order is the one in which a curriculum adds them.
LevelRows = Mapping[Level, range]


def rows_of_levels(counts: Sequence[tuple[Level, int]], order: Sequence[Level] = ()) -> LevelRows:
    """`counts` says how many examples of each level follow one another. An `order` reorders the levels."""
    rows, start = {}, 0
    for level, count in counts:
        rows[level], start = range(start, start + count), start + count
    return {level: rows[level] for level in order or rows if rows.get(level)}


def count_updates(settings: Training, n_examples: int) -> tuple[int, int]:
    """Return the number of updates in all, and in an epoch. Each segment of a batch is one.

    Under `flops` the former is not known beforehand, and is 0.
    """
    per_epoch = n_examples // min(settings.batch_size, n_examples) * settings.segments
    return settings.steps or (settings.epochs or 0) * per_epoch, per_epoch


def check_warmup(settings: Training, n_examples: int) -> None:
    """The config has checked a length in `steps`. How many updates its `epochs` are depends on the data."""
    try:
        if not settings.flops:
            settings.check_warmup(count_updates(settings, n_examples)[0])
    except ValueError as error:
        raise InputError(str(error)) from None


class Batches:
    """Passes over the examples again and again, each time in a new order, and drops what fills no batch."""

    def __init__(self, examples: Examples, settings: Training, seed: int, level_rows: LevelRows | None) -> None:
        self.examples, self.size, self.seed = examples, settings.batch_size, seed
        self.by_level, self.level_rows = settings.batch_by_level, level_rows
        self._shuffled: tuple[list[range], int] | None = None
        self._batches: Sequence[Tensor] = ()

    def levels(self) -> list[Level]:
        if self.level_rows is None:
            raise InputError(
                "`curriculum`, `batch_by_level` and choose_levels() must know each example's level, and here that is "
                "unknown. A task that overrides mixture() hides it: override mixture_parts() instead. "
                "If the data was taken from another run, remove that run from `reuse`."
            )
        return list(self.level_rows)

    def get(self, number: int, levels: Sequence[Level] | None = None) -> Examples:
        """Return a batch that holds only `levels`, or any."""
        groups = self._groups(levels)
        if self.by_level:
            per_pass = sum(max(1, len(group) // self.size) for group in groups)
        else:
            per_pass = max(1, sum(map(len, groups)) // self.size)
        passes, position = divmod(number, per_pass)
        if self._shuffled != (groups, passes):
            self._shuffled, self._batches = (groups, passes), self._shuffle(groups, passes)
        rows, examples = self._batches[position], self.examples
        # By whole rows, which is several times faster than indexing.
        return Examples(*(part.index_select(0, rows.to(part.device)) for part in (examples.inputs, examples.targets)))

    def _groups(self, levels: Sequence[Level] | None) -> list[range]:
        if levels is None and not self.by_level:
            return [range(len(self.examples))]
        known = self.levels()
        if levels is not None and not (levels and set(levels) <= set(known)):
            raise InputError(f"choose_levels() must return one or more of the training levels {known}, not {levels}")
        assert self.level_rows
        chosen = [rows for level, rows in self.level_rows.items() if levels is None or level in levels]
        return sorted(chosen, key=lambda rows: rows.start)

    def _shuffle(self, groups: list[range], passes: int) -> Sequence[Tensor]:
        stream = torch_stream("order", self.seed, passes)

        def batches_of(rows: Tensor) -> Tensor:
            size = min(self.size, len(rows))
            return rows[torch.randperm(len(rows), generator=stream)][: len(rows) // size * size].view(-1, size)

        parts = [torch.arange(group.start, group.stop) for group in groups]
        if not self.by_level:
            return batches_of(torch.cat(parts)).unbind()
        batches = [batch for rows in parts for batch in batches_of(rows)]
        return [batches[index] for index in torch.randperm(len(batches), generator=stream).tolist()]
