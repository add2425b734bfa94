"""Each figure, number and claim of Liang et al., beside the run's findings on that paper's own tasks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from deqlab.experiments.shift.claims.mean_deviations import final_contrasts
from deqlab.experiments.shift.report.findings import findings_on
from deqlab.reporting.captions import label_of, listing, number, percent, percentage
from deqlab.reporting.findings import Finding
from deqlab.reporting.replication import Item
from deqlab.reporting.results import Results, all_readings, converged_shares, select
from deqlab.reporting.superseding import closest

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
_DEPENDS, _OPEN_SETTINGS = "Depends on the reading", "what unprinted settings do"
_BY_LAYER = "fixed depth by layer"
# From this share of the paper's, a size counts as the same.
_NEARLY = 0.85


def items(results: Results) -> Iterator[Item]:
    runs = results.table("runs", status="ok").dropna(subset="n_params")
    standing = {name: closest(results, name, runs) for name in _TASKS}
    shares = {
        task.name: _compared(results, standing[name][0]).n_params.max() / task.weights
        for name, task in _TASKS.items()
        if standing[name]
    }
    relative = ", ".join(f"{name} {percentage(share)}" for name, share in shares.items())
    is_smaller = any(share < _NEARLY for share in shares.values())

    def on_tasks(claim: str, *names: str) -> dict[str, Any]:
        """Return the `parts`, `lacks` and scale of an item. Of several DEQs, the first stands for the paper's."""
        names, parts, lacking = names or tuple(_TASKS), {}, []
        measured = results.table("claims", claim=claim).query("n_seeds > 0")
        for name in names:
            experiments = closest(results, name, measured)
            lacking += [] if experiments else [_TASKS[name].name]
            # The task's name will do, unless the row rests on several readings or on an earlier experiment.
            is_plain = [each.experiment for each in experiments] == [each.experiment for each in standing[name][:1]]
            for each in experiments:
                label = _TASKS[name].name * (len(names) > 1) if is_plain else each.title
                findings = findings_on(results, claim, experiment=each.experiment)
                parts[label] = _first_that_converges(results, [each for each in findings if each.result.n_seeds])
        return {
            "parts": parts,
            "lacks": f"this comparison on {listing(lacking)}" if lacking else "",
            "scale": f"Of their weights: {relative}",
            "cannot_show": "what larger models do" if is_smaller else _OPEN_SETTINGS,
        }

    gain = "The DEQ's lead in points"
    for name, task in _TASKS.items():
        item = Item(
            name=f"Figure {task.panel}",
            says=task.says,
            topic="its main result, a DEQ's lead under shift",
            figure="liang_1",
            measure=gain,
            if_mixed=_DEPENDS,
            **on_tasks("deq_better_ood", name),
        )
        first = next((results.experiment(part.result.experiment) for part in item.parts.values()), None)
        yield replace(item, **_scale(results, first)) if first else item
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
    yield from _gram_items(results, next(iter(closest(results, "blurry_mnist", results.table("gram"))), None))


def _first_that_converges(results: Results, findings: Sequence[Finding]) -> Finding:
    """Return the first DEQ's finding, or another's with a note if too few of its solves converge to test the claim."""
    first = findings[0]
    others = [finding for finding in findings if finding.result.verdict != "untestable"]
    if not others or not {"capped", "few_converge"} & {reason.code for reason in first.result.reasons}:
        return first
    label = label_of(results.experiment(first.result.experiment), others[0].result.variant or "")
    note = f"this is for “{label}”, since too few of the first DEQ's solves converge"
    return replace(others[0], limits=[*others[0].limits, note])


def _compared(results: Results, experiment: Any) -> pd.DataFrame:
    """Return the rows of `runs` for the two models of the paper's comparison."""
    runs = results.table("runs", experiment=experiment.experiment, status="ok")
    compared = runs[runs.variant.isin(["deq", "fixed"])]
    return compared if len(compared) else runs


def _scale(results: Results, experiment: Any) -> dict[str, Any]:
    """Return an item's `scale`, and what it `cannot_show`."""
    task, runs = _TASKS[experiment.repeats], _compared(results, experiment)
    pretraining = results.table("curves", experiment=experiment.experiment, phase="pretrain").step
    sizes = [
        ("{} weights", runs.n_params.max(), task.weights, "larger models"),
        (f"{experiment.level_name} to {{}}", max(experiment.shifted_levels), task.last_level, "stronger shift"),
    ]
    if task.updates:
        updates = runs.updates.max() + (pretraining.max() if len(pretraining) else 0)
        sizes.append(("{} updates", updates, task.updates, "longer training"))
    else:
        sizes.append(("{} digits", runs.n_train.max(), _DIGITS, "more data"))
    texts = (
        f"{text.format(f'{ours:,.10g}')} ({'same' if ours == theirs else f'{theirs:,}'})"
        for text, ours, theirs, _ in sizes
    )
    lacking = [more for _, ours, theirs, more in sizes if ours < _NEARLY * theirs]
    return {
        "scale": ", ".join(texts),
        "cannot_show": f"what {listing(lacking)} would do" if lacking else _OPEN_SETTINGS,
    }


def _gram_items(results: Results, experiment: Any) -> Iterator[Item]:
    """The paper pools a DEQ's ranges, and leaves the fixed depth's open: so an item on that model has two readings."""
    name = experiment.experiment if experiment else ""

    def part(label: str, claim: str, **equal: str) -> dict[str, Finding]:
        findings = findings_on(results, claim, experiment=name, **equal)
        return {label: _first_that_converges(results, findings)} if findings else {}

    def readings(claim: str, **equal: str) -> dict[str, Finding]:
        return part("fixed depth pooled", claim, **equal) | part(_BY_LAYER, f"{claim}_by_layer", **equal)

    change, contrast = "Change ÷ sum of first and last", "(Fixed depth − DEQ) ÷ their sum"
    for item, says, figure, measure, parts in (
        (
            "Figure 3a",
            "Without shift, Gram deviations fall with depth in both.",
            "liang_3",
            change,
            part("DEQ", "mean_falls_in_distribution") | readings("mean_falls_in_distribution", variant="fixed"),
        ),
        (
            "Figure 3b",
            "At blur 6, they fall in the DEQ and rise in the fixed depth.",
            "liang_3",
            change,
            part("DEQ", "deq_mean_falls") | readings("fixed_mean_rises"),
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
            remark=_without_shift(results, parts.get(_BY_LAYER)) if item == "Figure 3b, end" else "",
            lacks="" if parts else "these Gram statistics on MNIST",
            # The parts of the other items differ in their model too.
            if_mixed="" if measure == change else _DEPENDS,
            **_gram_scale(results, name),
        )


def _without_shift(results: Results, by_layer: Finding | None) -> str:
    """Give the contrast's control: ranges by layer are narrower than the DEQ's pooled one, under any data."""
    if not by_layer:
        return ""
    gram = select(all_readings(results)[0], experiment=by_layer.result.experiment, in_distribution=True)
    contrasts = final_contrasts(gram, by_layer.result.variant or "", "per_step").dropna()
    return f"Without any shift, by layer: {number(contrasts.mean(), 2)}." if len(contrasts) else ""


def _gram_scale(results: Results, name: str) -> dict[str, Any]:
    definitions = set(results.table("gram", experiment=name).definition)
    if not definitions:
        return {}
    products, cannot_show = "Row sums (every product)", "what theirs does"
    if "triangle" in definitions:
        products, cannot_show = "Every product (same)", "which reading they used"
    share = converged_shares(results, name).get("deq")
    solves = "" if share is None else f" Under shift, {percent(share, 0)}% of our solves converge."
    return {"scale": f"{products}.{solves}", "cannot_show": cannot_show}
