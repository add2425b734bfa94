"""Each figure, number and claim of Liang et al., beside the run's findings on that paper's own tasks."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from deqlab.analysis.claims import Claim, ClaimTest, Evidence, Reason, judge
from deqlab.analysis.intervals import seed_means
from deqlab.experiments.shift.claims.gram import MIN_AUROC
from deqlab.experiments.shift.report.findings import findings_on
from deqlab.reporting.captions import READINGS, listing, percent, percentage
from deqlab.reporting.findings import Finding
from deqlab.reporting.replication import Item
from deqlab.reporting.results import Results, all_readings, converged_shares, select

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
_DIGITS, _OUTLIER_LEVEL, _FURTHER_LEVELS, _MEAN_DEVIATION = 60_000, 5, (5, 6, 7, 8), 0.0058
_MISSED = f"these deviations miss the blur: their AUROC is below {MIN_AUROC}"
_READINGS = {"pooled": "", "per_step": "_per_step"}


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
    yield from _Gram(results, experiments.get("blurry_mnist")).items()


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


class _Gram:
    """The items on Gram deviations. The paper pools a DEQ's ranges, and leaves the rest open: so each has readings."""

    def __init__(self, results: Results, experiment: Any) -> None:
        self.results, self.experiment = results, experiment
        where = {"experiment": "blurry_mnist" if experiment else "", "other_definition": ""}
        self.gram, self.detection = (select(rows, **where) for rows in all_readings(results))

    def items(self) -> Iterator[Item]:
        change, contrast = "Change in log deviation", "Fixed depth − DEQ"
        for name, says, figure, measure, parts in (
            (
                "Figure 3a",
                "Without shift, Gram deviations fall with depth in both.",
                "liang_3",
                change,
                self._judged("deviation_falls_in_distribution", "deq", "DEQ ")
                | self._judged("deviation_falls_in_distribution", "fixed", "fixed depth "),
            ),
            (
                "Figure 3b",
                "At blur 6, they fall in the DEQ and rise in the fixed depth.",
                "liang_3",
                change,
                self._judged("deq_deviation_falls", "deq", "DEQ ")
                | self._judged("fixed_deviation_rises", "fixed", "fixed depth "),
            ),
            (
                "Figure 3b, end",
                "So they end lower in the DEQ.",
                "liang_3",
                contrast,
                self._judged("gram_contrast", "deq") | self._as_the_text_reads(),
            ),
            ("Figure 4", "Likewise at blurs 5 to 8.", "liang_4", contrast, self._at_further_blurs()),
            (
                "Section 5",
                "Almost no equilibrium is spurious.",
                "deviations/blurry_mnist",
                "Their % (claim: below 5)",
                self._judged("few_spurious_equilibria", "deq"),
            ),
            (
                "Section 5, 1.2%",
                "Only 1.2% of equilibria are outliers.",
                "deviations/blurry_mnist",
                "Their %",
                self._on_outliers("outlier_share", Claim(name="outliers", below=0.05, percent=True)),
            ),
            (
                "Section 5, 0.0058",
                "The others' mean deviation is 0.0058.",
                "deviations/blurry_mnist",
                "Ours (claim: below 0.058)",
                self._on_outliers("deviation_without_outliers", Claim(name="others", below=10 * _MEAN_DEVIATION)),
            ),
        ):
            yield Item(
                name=name,
                says=says,
                topic="its explanation by Gram deviations" * name.startswith("Figure"),
                figure=figure,
                measure=measure,
                parts=parts,
                lacks="" if parts else "these Gram statistics on MNIST",
                scale=self._scale(),
                if_mixed="Depends on the reading",
            )

    @property
    def _has_every_product(self) -> bool:
        return "triangle" in set(self.gram.definition)

    def _scale(self) -> str:
        if self.gram.empty:
            return ""
        products = "Every product (same)" if self._has_every_product else "Row sums (every product)"
        share = converged_shares(self.results, "blurry_mnist").get("deq")
        solves = "" if share is None else f" Under shift, {percent(share, 0)}% of our solves converge."
        return f"{products}; logarithms (plain means).{solves}"

    def _judged(self, claim: str, variant: str, prefix: str = "") -> dict[str, Finding]:
        """Return the pooled finding, and that per step if it is primary or the pooled one is not testable."""
        parts: dict[str, Finding] = {}
        for reading, suffix in _READINGS.items() if len(self.gram) else ():
            for finding in findings_on(self.results, claim + suffix, experiment="blurry_mnist", variant=variant):
                if finding.result.primary or all(part.result.verdict == "untestable" for part in parts.values()):
                    parts[prefix + READINGS[reading]] = _without_its_auroc(finding)
        return parts

    def _as_the_text_reads(self) -> dict[str, Finding]:
        """Return the contrast that pools the DEQ alone, and that wherever this task has it from every product."""
        if self.gram.empty:
            return {}
        own = findings_on(self.results, "gram_contrast_unequal", experiment="blurry_mnist", variant="deq")
        parts = {READINGS["unequal"]: _without_its_auroc(own[0])} if own else {}
        for finding in findings_on(self.results, "gram_contrast_unequal_triangle"):
            other = self.results.experiment(finding.result.experiment)
            if "blurry_mnist" in (other.experiment, other.same_data_as):
                parts[f"{READINGS['unequal']}, from every product, on {other.title}"] = _without_its_auroc(finding)
        return parts

    def _at_further_blurs(self) -> dict[str, Finding]:
        rows, parts = self.gram[self.gram.level.isin(_FURTHER_LEVELS)], {}
        if set(rows.level) != set(_FURTHER_LEVELS) or not {"deq", "fixed"} <= set(rows.variant):
            return {}
        for reading, steps in rows.groupby("reading"):
            last = steps[steps.step == steps.groupby(["variant", "seed", "level"]).step.transform("max")]
            deq, fixed = (seed_means(select(last, variant=name), "log_deviation") for name in ("deq", "fixed"))
            obstacle = self._undetected(reading, _FURTHER_LEVELS, ["deq", "fixed"])
            parts[READINGS[reading]] = self._finding(Claim(name="further_blurs", above=0), fixed - deq, obstacle)
        return parts

    def _on_outliers(self, metric: str, claim: Claim) -> dict[str, Finding]:
        rows, parts = select(self.detection, variant="deq", level=_OUTLIER_LEVEL, metric=metric), {}
        for reading, of_reading in rows.groupby("reading"):
            obstacle = self._undetected(reading, [_OUTLIER_LEVEL], ["deq"])
            if not (claim.percent or self._has_every_product):
                obstacle = Reason("other_scale", "our row sums have another scale")
            parts[READINGS[reading]] = self._finding(claim, of_reading.value, obstacle)
        return parts

    def _undetected(self, reading: str, levels: Any, variants: list[str]) -> Reason | None:
        rows = select(self.detection, metric="gram_auroc", reading=reading)
        best = rows[rows.level.isin(levels) & rows.variant.isin(variants)].groupby("variant").value.mean().max()
        return Reason("shift_undetected", _MISSED) if best < MIN_AUROC else None

    def _finding(self, claim: Claim, effects: pd.Series, obstacle: Reason | None) -> Finding:
        """Judge what only this table tests, as any secondary claim is judged."""
        design = self.experiment
        evidence = Evidence(effects, "deq", obstacle=obstacle)
        result = judge(ClaimTest(claim, evidence, design.experiment, design.seeds, range(design.planned_seeds)))
        reason = obstacle.sentence() if obstacle else result.reason()
        texts: Mapping[str, Any] = {"text": "", "measure": "", "unit": "", "reason": reason}
        return Finding(result=result, place=design.title, percent=claim.percent, **texts)


def _without_its_auroc(finding: Finding) -> Finding:
    """Give all findings with this obstacle one note between them."""
    is_missed = any(reason.code == "shift_undetected" for reason in finding.result.reasons)
    return replace(finding, reason=_MISSED) if is_missed else finding
