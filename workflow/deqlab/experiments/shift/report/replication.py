"""Each figure, number and claim of Liang et al., beside the run's findings on that paper's own tasks."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from deqlab.experiments.shift.report.findings import findings_on
from deqlab.reporting.captions import listing, percent, percentage
from deqlab.reporting.findings import Finding
from deqlab.reporting.replication import Item
from deqlab.reporting.results import Results, converged_shares

PAPER = "Liang et al. (2021)"


class _Task(NamedTuple):
    """A task as the paper has it. A transformer block of width 384 has 12 × 384² weights."""

    name: str
    panel: str
    says: str
    weights: int
    last_level: float
    updates: int | None = None


_TASKS = {
    "blurry_mnist": _Task("MNIST", "1a", "On digits with stronger blur, a DEQ beats a fixed depth.", 79_660, 5.5),
    "copy": _Task("Copy", "1b", "On longer strings to copy, it wins by far.", 1_770_000, 80, 400_000),
    "rewrite": _Task("Rewrite", "1c", "With more rewriting rules, it wins.", 1_770_000, 8, 220_000),
}
_DIGITS = 60_000


def repeated(results: Results) -> dict[str, Any]:
    """Return the experiments that repeat a task of the paper, by name. Only a built-in task has a description."""
    named = results.experiments(having=results.table("claims", in_paper=True))
    return {each.experiment: each for each in named if each.about}


def items(results: Results) -> Iterator[Item]:
    experiments = repeated(results)
    finished = results.table("runs", status="ok", variant="deq").dropna(subset="n_params")
    weights = finished[finished.experiment.isin(experiments)].groupby("experiment").n_params.max()
    shares = {name: weights[name] / task.weights for name, task in _TASKS.items() if name in weights}
    relative = ", ".join(f"{_TASKS[name].name} {percentage(share)}" for name, share in shares.items())

    def on_tasks(claim: str, *names: str) -> dict[str, Any]:
        """Return the `parts`, `lacks` and `scale` of an item. Of several DEQs, the first stands for the paper's."""
        names, parts = names or tuple(_TASKS), {}
        for name in filter(experiments.__contains__, names):
            measured = [each for each in findings_on(results, claim, experiment=name) if each.result.n_seeds]
            if measured:
                parts[_TASKS[name].name] = measured[0]
        lacking = [_TASKS[name].name for name in names if _TASKS[name].name not in parts]
        lacks = f"this comparison on {listing(lacking)}" if lacking else ""
        if len(names) == 1 and parts:
            parts = {"": parts.popitem()[1]}
        return {"parts": parts, "lacks": lacks, "scale": f"Of their weights: {relative}"}

    gain = "The DEQ's lead in points"
    for name, task in _TASKS.items():
        item = Item(
            name=f"Figure {task.panel}",
            says=task.says,
            topic="its main result, a DEQ's lead under shift",
            figure="liang_1",
            measure=gain,
            **on_tasks("deq_better_ood", name),
        )
        yield replace(item, scale=_scale(results, experiments[name])) if item.parts else item
    yield Item(
        name="Figure 1, without shift",
        says="The two are equally accurate.",
        topic="equal accuracy without shift",
        figure="liang_1",
        measure=gain,
        **on_tasks("equal_in_distribution"),
    )
    yield Item(
        name="Section 4",
        says="On MNIST, random depth is slightly worse.",
        figure="liang_1",
        measure="Its lead in points",
        **on_tasks("stochastic_worse", "blurry_mnist"),
    )
    yield Item(
        name="Figure 2",
        says="A DEQ iterates longer on harder inputs.",
        topic="longer iteration on harder inputs",
        figure="liang_2",
        measure="Further iterations per unit of blur, length or rules",
        **on_tasks("iterations_grow"),
    )
    yield Item(
        name="Figure 2, trend",
        says="That trend extends beyond the training range.",
        figure="liang_2",
        measure="Its error ÷ a flat line's (claim: below 0.5)",
        **on_tasks("iterations_extend"),
    )
    yield from _gram_items(results, experiments.get("blurry_mnist"))


def _scale(results: Results, experiment: Any) -> str:
    name, task = experiment.experiment, _TASKS[experiment.experiment]
    runs = results.table("runs", experiment=name, status="ok")
    runs = runs[runs.variant.isin(["deq", "fixed"])]
    pretraining = results.table("curves", experiment=name, phase="pretrain").step
    sizes = {
        "{} weights": (runs.n_params.max(), task.weights),
        f"{experiment.level_name} to {{}}": (max(experiment.shifted_levels), task.last_level),
    }
    if task.updates:
        sizes["{} updates"] = runs.updates.max() + (pretraining.max() if len(pretraining) else 0), task.updates
    else:
        sizes["{} digits"] = runs.n_train.max(), _DIGITS
    texts = (
        f"{text.format(f'{ours:,.10g}')} ({'same' if ours == theirs else f'{theirs:,}'})"
        for text, (ours, theirs) in sizes.items()
    )
    return ", ".join(texts)


def _gram_items(results: Results, experiment: Any) -> Iterator[Item]:
    """The paper pools a DEQ's ranges, and leaves the fixed depth's open: so an item on that model has two readings."""
    name = experiment.experiment if experiment else ""

    def part(label: str, claim: str, variant: str = "deq") -> dict[str, Finding]:
        findings = findings_on(results, claim, experiment=name, variant=variant)
        return {label: findings[0]} if findings else {}

    def readings(claim: str, variant: str = "deq") -> dict[str, Finding]:
        pooled = part("fixed depth pooled", claim, variant)
        return pooled | part("fixed depth by layer", f"{claim}_by_layer", variant)

    change, contrast = "Change ÷ sum of first and last", "(Fixed depth − DEQ) ÷ their sum"
    for item, says, figure, measure, parts in (
        (
            "Figure 3a",
            "Without shift, Gram deviations fall with depth in both.",
            "liang_3",
            change,
            part("DEQ", "mean_falls_in_distribution") | readings("mean_falls_in_distribution", "fixed"),
        ),
        (
            "Figure 3b",
            "At blur 6, they fall in the DEQ and rise in the fixed depth.",
            "liang_3",
            change,
            part("DEQ", "deq_mean_falls") | readings("fixed_mean_rises", "fixed"),
        ),
        ("Figure 3b, end", "So they end lower in the DEQ.", "liang_3", contrast, readings("mean_ends_lower")),
        ("Figure 4", "Likewise at blurs 5 to 8.", "liang_4", contrast, readings("mean_ends_lower_over_levels")),
        (
            "Section 5",
            "Almost no equilibrium is spurious.",
            f"deviations/{name}",
            "Their % (claim: below 5)",
            part("pooled", "few_spurious_equilibria") | part("per step", "few_spurious_equilibria_per_step"),
        ),
        (
            "Section 5, 1.2%",
            "Only 1.2% of equilibria are outliers.",
            f"deviations/{name}",
            "Their % (claim: below 5)",
            part("", "few_outliers"),
        ),
        (
            "Section 5, 0.0058",
            "The others' mean deviation is 0.0058.",
            f"deviations/{name}",
            "Ours (claim: below 0.058)",
            part("", "mean_small_without_outliers"),
        ),
    ):
        yield Item(
            name=item,
            says=says,
            topic="its explanation by Gram deviations" * item.startswith("Figure"),
            figure=figure,
            measure=measure,
            parts=parts,
            lacks="" if parts else "these Gram statistics on MNIST",
            scale=_gram_scale(results, name),
            # The parts of the other items differ in their model too.
            if_mixed="" if measure == change else "Depends on the reading",
        )


def _gram_scale(results: Results, name: str) -> str:
    definitions = set(results.table("gram", experiment=name).definition)
    if not definitions:
        return ""
    products = "Every product (same)" if "triangle" in definitions else "Row sums (every product)"
    share = converged_shares(results, name).get("deq")
    solves = "" if share is None else f" Under shift, {percent(share, 0)}% of our solves converge."
    return f"{products}.{solves}"
