"""Which jobs share a submission. No pack may need a pack that needs it in turn."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Item:
    """A job that is to run, and those of them that it `needs`.

    Only items of one `kind` share a pack, and one without a kind joins none. A pack of this kind
    should ask for at most `budget` minutes, and may run `lanes` items at once.
    """

    needs: tuple["Item", ...] = ()
    kind: Hashable | None = None
    minutes: int = 0
    budget: int = 0
    lanes: int = 1


def width(pack: Sequence[Item]) -> int:
    """Return how many of a pack's items run at once."""
    needed = {source for item in pack for source in item.needs}
    return min(pack[0].lanes, sum(item not in needed for item in pack))


def minutes(pack: Sequence[Item]) -> int:
    """Return the time of a pack, whose items each stand after those that they need."""
    ends: dict[Item, int] = {}
    for item in pack:
        ends[item] = item.minutes + max((ends.get(source, 0) for source in item.needs), default=0)
    return max(*ends.values(), math.ceil(sum(item.minutes for item in pack) / width(pack)))


def packs_of(items: Sequence[Item]) -> list[list[Item]]:
    """Pack `items`, which each stand after those that they need.

    Items that need each other, as those of one seed do, form a chain. Chains then share a pack
    if they wait for the same packs, so that none starts later than it could.
    """
    chains = [chain for related in _related(items) for chain in _fitting(related)]
    packs: list[list[Item]] = []
    # An item's pack goes by the pack's first item.
    place = {item: item for item in items if item.kind is None}
    last_pack: dict[Hashable, list[Item]] = {}
    while chains:
        ready = [chain for chain in chains if _needs(chain) <= place.keys()]
        for chain in sorted(ready, key=minutes, reverse=True):
            key = chain[0].kind, frozenset(place[source] for source in _needs(chain))
            pack = last_pack.get(key)
            if pack is None or minutes(pack + chain) > max(chain[0].budget, minutes(pack)):
                pack = last_pack[key] = []
                packs.append(pack)
            pack += chain
            place |= dict.fromkeys(chain, pack[0])
        chains = [chain for chain in chains if chain[0] not in place]
    return packs


def _needs(chain: Sequence[Item]) -> set[Item]:
    return {source for item in chain for source in item.needs}.difference(chain)


def _related(items: Sequence[Item]) -> list[list[Item]]:
    """Group items by kind, and by how often the kind changes on the way to them. No path then returns to a group."""
    changes: dict[Item, int] = {}
    groups: dict[Hashable, list[Item]] = defaultdict(list)
    for item in items:
        counts = [changes[source] + (source.kind != item.kind) for source in item.needs if source in changes]
        if counts or item.kind is not None:
            changes[item] = max(counts, default=0)
        if item.kind is not None:
            groups[item.kind, changes[item]].append(item)
    return list(groups.values())


def _fitting(items: Sequence[Item]) -> Iterator[list[Item]]:
    """Yield the connected parts of `items`. From a part that is too long, its first items are split off."""
    for part in _connected(items):
        if len(part) == 1 or minutes(part) <= part[0].budget:
            yield part
        else:
            inside = set(part)
            yield from ([item] for item in part if inside.isdisjoint(item.needs))
            yield from _fitting([item for item in part if not inside.isdisjoint(item.needs)])


def _connected(items: Sequence[Item]) -> list[list[Item]]:
    leader: dict[Item, Item] = {}

    def root(item: Item) -> Item:
        while leader[item] is not item:
            item = leader[item]
        return item

    for item in items:
        leader[item] = item
        for source in filter(leader.__contains__, item.needs):
            leader[root(item)] = root(source)
    parts: dict[Item, list[Item]] = defaultdict(list)
    for item in items:
        parts[root(item)].append(item)
    return list(parts.values())
