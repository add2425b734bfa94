import pytest

from deqlab.core.errors import InputError
from deqlab.core.project import DEFAULT_CONFIG, PRESETS
from deqlab.planning.config_files import load_config
from deqlab.planning.limits import job_counts
from tests.support.messages import says


def load(tmp_path, text):
    (tmp_path / "mine.yaml").write_text(text)
    return load_config([DEFAULT_CONFIG, tmp_path / "mine.yaml"])


def bomb(entry, brackets):
    lines = ["a0: &a0 {x: 1}"]
    for level in range(1, 12):
        entries = ", ".join(entry.format(key=key, alias=f"*a{level - 1}") for key in range(9))
        lines.append(f"a{level}: &a{level} {brackets[0]}{entries}{brackets[1]}")
    return "\n".join(lines)


def copy(settings):
    return f"experiments: {{copy: {settings}}}"


def bounds(settings):
    return f"experiments: {{bounds: {settings}}}"


def variant(settings):
    return f"variants: {{v: {settings}}}\n" + copy("{variants: [v]}")


def numbers(count):
    return list(range(1, count + 1))


TOO_MANY = "… 20,000"
EXCESSES = {
    f"line 5: a4.k5: {TOO_MANY}": bomb("k{key}: {alias}", "{}"),
    f"line 5: a4: {TOO_MANY}": bomb("{alias}", "[]"),
    f"line 2: b: {TOO_MANY}": f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 50}]",
    f"line 1: experiments.copy.seeds: {TOO_MANY}": copy({"seeds": numbers(100_000)}),
    "a.b: … *a": "a: &a {b: *a}",
    "a: … nested … 30": f"a: {'[' * 5000}{']' * 5000}",
    "a29: … nested": "a0: &a0 1\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2000)),
    "4,000,000 bytes": "#" * 4_000_001,
    "experiments: … 200": f"experiments: { {f'e{n}': {'like': f'e{n + 1}'} for n in range(1500)} }",
    "copy.seeds: … 1,000 … 1,001": copy({"seeds": numbers(1001)}),
    "copy.test_levels: … 1,000": copy({"test_levels": numbers(1001)}),
    "copy.depth: … 10,000 … 1000000000": copy({"depth": 10**9}),
    "copy.pretrain.depth: … 10,000": copy({"pretrain": {"depth": 10**9}}),
    "copy.backward.max_iter: … 100,000": copy({"backward": {"max_iter": 10**9}}),
    "copy.solver.memory: … 1,000": copy({"solver": {"memory": 10**6}}),
    "copy.budgets: … 100,000 … 1000000": copy({"budgets": [1, 10**6]}),
    "copy.train.steps: … 100,000,000": copy({"train": {"steps": 10**400}}),
    "copy.gram.orders: … 100": copy({"gram": {"orders": 10**6}}),
    "copy.snapshots: … 1,000": copy({"snapshots": 10**6}),
    "copy.cell.width: … 20,000 … 100000": copy({"cell": {"width": "100000"}}),
    "copy.cell: … 128,000,000 weights": copy({"cell": {"width": 4000}}),
    "variants.v.solver.max_iter: … 100,000": variant({"policy": "equilibrium", "solver": {"max_iter": 1e9}}),
    "variants.v.gradient.steps: … 10,000": variant(
        {"policy": "equilibrium", "gradient": {"method": "phantom", "steps": 10**5}}
    ),
    "variants.v.depth: … untied": variant({"policy": "untied", "depth": 5000}),
    "variants.v.cell: … weights": variant({"policy": "untied", "depth": 500, "cell": {"width": 400}}),
    "bounds.certificates.learned.draws: … 1000000000000": bounds({"certificates": {"learned": {"draws": 10**12}}}),
    "bounds.architectures.monotone.width: … 1000000": bounds({"architectures": {"monotone": {"width": 10**6}}}),
    "bounds: … `subsamples` … `n_samples`": bounds({"subsamples": 10**6}),
    "compute.threads: … 1,024": "compute: {threads: 100000}",
    "copy: … 3,000,021": copy(
        {"search": {"enabled": True, "grid": {key: numbers(100) for key in ("lr", "weight_decay", "penalty")}}}
    ),
}


@pytest.mark.parametrize("message", EXCESSES)
def test_past_a_limit_the_key_is_named(tmp_path, message):
    with pytest.raises(InputError) as caught:
        load(tmp_path, EXCESSES[message])
    assert says(caught.value, message)
    assert "\n" not in str(caught.value)


def test_a_large_study_and_a_users_own_options_pass(tmp_path):
    own = {"class": "mine:Cell", "width": 10**6}
    settings = {"seeds": numbers(1000), "depth": 10_000, "cell": own, "task": {"class": "mine:Task", "depth": 10**9}}
    experiment = load(tmp_path, copy(settings)).experiment("copy")
    assert (len(experiment.seeds), experiment.depth, experiment.cell) == (1000, 10_000, own)


def test_jobs_are_counted_without_being_listed():
    counts = job_counts(load_config([DEFAULT_CONFIG, PRESETS / "smoke.yaml"]))
    assert counts == {"blurry_mnist": 12, "copy": 7, "rewrite": 5, "bounds": 6}
