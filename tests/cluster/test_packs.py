from graphlib import TopologicalSorter

from hypothesis import given, settings
from hypothesis import strategies as st

from deqlab.bridge.cluster.packs import Item, minutes, packs_of, width


def experiment(seeds, train=15, lanes=1, budget=120):
    """Data on the CPU, and for each seed a stack, two models and their evaluations."""
    data, local = Item(kind="cpu", minutes=10, budget=budget), Item()
    items, names = [data, local], {data: "data"}

    def add(name, time, *needs):
        items.append(Item((data, *needs), "gpu", time, budget, lanes))
        names[items[-1]] = name
        return items[-1]

    for seed in range(seeds):
        stack = add(f"p{seed}", train)
        for variant in "ab":
            add(f"e{variant}{seed}", 10, add(f"{variant}{seed}", train, stack), local)
    return {" ".join(map(names.get, pack)): (minutes(pack), width(pack)) for pack in packs_of(items)}


def test_the_jobs_of_a_seed_share_a_pack():
    assert experiment(2) == {"data": (10, 1), "p0 a0 ea0 b0 eb0": (65, 1), "p1 a1 ea1 b1 eb1": (65, 1)}


def test_seeds_share_a_pack_while_they_fit():
    assert sorted(experiment(4, budget=200).values()) == [(10, 1), (65, 1), (195, 1)]


def test_long_jobs_go_alone_unless_they_may_share_a_gpu():
    assert [name for name in experiment(2, train=1000) if " " in name] == []
    shared = experiment(5, train=1000, lanes=4)
    assert shared["p0 p1 p2 p3"] == shared["a0 b0 a1 b1"] == (1000, 4)
    assert shared["p4"] == (1000, 1)


@st.composite
def graphs(draw):
    items, budget, lanes = [], draw(st.integers(1, 60)), draw(st.integers(1, 3))
    for _ in range(draw(st.integers(1, 25))):
        needs = draw(st.lists(st.sampled_from(items), max_size=3, unique=True)) if items else []
        kind = draw(st.sampled_from([None, "cpu", "gpu", "gpu"]))
        items.append(Item(tuple(needs), kind, draw(st.integers(1, 30)), budget, lanes))
    return items


@given(graphs())
@settings(max_examples=200)
def test_any_graph_is_packed_whole_within_the_budget_and_without_a_cycle(items):
    packs = packs_of(items)
    packed = [item for pack in packs for item in pack]
    assert sorted(map(items.index, packed)) == [index for index, item in enumerate(items) if item.kind]
    for pack in packs:
        assert len({item.kind for item in pack}) == 1
        assert minutes(pack) <= max(pack[0].budget, *(item.minutes for item in pack))
        assert all(source not in pack[place:] for place, item in enumerate(pack) for source in item.needs)
    owner = {item: item for item in items} | {item: pack[0] for pack in packs for item in pack}
    order = TopologicalSorter()
    for item in items:
        order.add(owner[item], *{owner[source] for source in item.needs} - {owner[item]})
    order.prepare()
