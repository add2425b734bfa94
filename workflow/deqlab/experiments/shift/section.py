"""The part of the report on distribution shift."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from deqlab.analysis.claims import Claim, Wording, is_share
from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift import extrapolation, readings, scores
from deqlab.experiments.shift.claims import built_in
from deqlab.experiments.shift.stated import Stated, hypotheses
from deqlab.reporting import section
from deqlab.reporting.answers import Clause, Question, ask
from deqlab.reporting.captions import counted, labels_of, level_text, listing, number, span, words
from deqlab.reporting.results import select
from deqlab.reporting.sheets import Sheet
from deqlab.reporting.verdicts import ClaimSummary, Context

_NAME_IN_REASON = re.compile(r"[\w.-]+(?= reaches | diverged in | is no better | has \d| [\d,]+$)")
_VARIANTS_OF_THE_PAPER = ("deq", "fixed", "stochastic")
_POINTS = Wording("a gain", "a drop", "points", is_mean=True)


class Section(section.Section):
    paper = "Liang et al. (2021) say that DEQs cope better with unfamiliar data."
    places = ("shift", "budgets", "iterations", "gram", "inputs", "diagnostics")

    def is_present(self) -> bool:
        return bool(self.results.experiments())

    def titles(self) -> dict[str, str]:
        claims = self.results.table("claims")
        return {
            own.experiment: own.title for own in self.results.experiments(having=claims[claims.claim.isin(built_in())])
        }

    def references(self) -> list[str]:
        liang = (
            "K. Liang, C. Anil, Y. Wu and R. Grosse (2021). Out-of-Distribution Generalization with Deep Equilibrium "
            "Models. ICML Workshop on Uncertainty and Robustness in Deep Learning."
        )
        gram = "C. S. Sastry and S. Oore (2020). Detecting Out-of-Distribution Examples with Gram Matrices. ICML."
        return [liang] * bool(self.titles()) + [gram] * bool(len(self.results.table("gram")))

    @cached_property
    def hypotheses(self) -> list[tuple[Stated, ClaimSummary]]:
        """The user's own claims."""
        return [
            (own, self.summary(own.claim(), [], experiment=own.experiment.experiment))
            for own in hypotheses(self.results)
        ]

    @cached_property
    def _built_in(self) -> dict[str, ClaimSummary]:
        tested = set(self.results.table("claims").claim)
        claims = (claim for claim in built_in().values() if claim.name in tested)
        return {claim.name: self.summary(claim, claim.notes(self.results, claim.caveats)) for claim in claims}

    def claims_in(self, place: str) -> list[BuiltIn[Any]]:
        """Return the built-in claims that were tested, and that belong to a section of the page."""
        return [claim for claim in built_in().values() if claim.section == place and claim.name in self._built_in]

    def summaries(self) -> dict[str, ClaimSummary]:
        return {summary.anchor: summary for _, summary in self.hypotheses} | self._built_in

    def questions(self) -> dict[str, Question]:
        found, leads = {}, self.results.hypotheses_lead()
        for own, summary in self.hypotheses:
            controls = [Question(summary.anchor, text, []) for text in own.controls()]
            text = summary.claim.statement
            question = ask(text if text.endswith("?") else f"Hypothesis: {text}", summary, own.wording, controls)
            found[summary.anchor] = replace(question, note=own.unequal_sizes(), leads=leads)
        for name, summary in self._built_in.items():
            claim = built_in()[name]
            if not claim.control_of and (claim.question or summary.data.primary.any()):
                found[name] = self._ask(claim)
        compared = set(self.results.table("claims").dropna(subset="baseline").experiment)
        if answer := [
            clause
            for own in self.results.experiments()
            if own.experiment not in compared
            for clause in self._measured(own)
        ]:
            found["scores"] = Question("scores", "How do the models score?", answer)
        return found

    def _ask(self, claim: BuiltIn[Any]) -> Question:
        controls = [own for own in built_in().values() if own.control_of == claim.name and own.name in self._built_in]
        wording = claim.wording or (_POINTS if claim.percent else Wording("an effect", "an opposite effect", ""))
        text = claim.question or f"Claim: {claim.statement}"
        question = ask(text, self._built_in[claim.name], wording, list(map(self._ask, controls)))
        note = " ".join(claim.notes(self.results, claim.warnings))
        return replace(question, is_technical=claim.section == "gram" or not claim.question, note=note)

    def _measured(self, experiment: Any) -> Iterator[Clause]:
        """Describe an experiment that compares nothing."""
        metric, parts = experiment.headline, []
        rows = self.results.table("metrics", experiment=experiment.experiment, probe="native", metric=metric)
        for where, familiar in (("training", True), ("shifted", False)):
            if len(means := select(rows, in_distribution=familiar).groupby("variant").value.mean().dropna()):
                parts.append(f"{span(means, '{:.1%}'.format if is_share(metric) else None)} at the {where} levels")
        score = f"{words(metric)} is {', and '.join(parts)}" if parts else "no model has a result"
        yield Clause("", "", f"{experiment.title}: {score}", "")

    def scale(self) -> str:
        runs = self.results.table("runs", status="ok")
        if runs.empty:
            return ""
        seeds = runs.groupby(["experiment", "variant"]).seed.nunique()
        sizes = f"Models have {_count(runs.n_params)} weights"
        if len(examples := runs.n_train.dropna()):
            sizes += f", {_count(examples)} training examples"
        return f"{sizes} and {_count(seeds)} seed{'s' * int(seeds.max() > 1)} each."

    def context(self, claim: Claim, row: Any) -> Context:
        experiment = self.results.experiment(row.experiment)
        has_siblings = len(self.results.table("claims", claim=claim.name, experiment=row.experiment)) > 1
        level: Any = {"equilibria": experiment.spurious_level, "gram": experiment.claim_level}.get(claim.figure)
        at_one_level = pd.notna(level) and not claim.name.startswith("deviation_falls_in_distribution")
        scale = [f"{experiment.level_name} {level_text(experiment, level)}"] if at_one_level else []
        runs = self.results.table("runs", experiment=row.experiment, status="ok")
        if len(runs := runs[runs.variant.isin([row.variant, row.baseline])]):
            scale.append(f"{_count(runs.n_params)} weights")
            scale += [counted(int(runs.n_train.max()), "example")] if runs.n_train.notna().any() else []
        stands_in = claim.name in built_in() and row.variant not in _VARIANTS_OF_THE_PAPER
        model = labels_of(experiment).get(row.variant, row.variant) if has_siblings or stands_in else ""
        reason = _NAME_IN_REASON.sub(lambda name: labels_of(experiment).get(name[0], name[0]), row.reason)
        return Context(experiment.title, model, scale, reason)

    def score_sheets(self) -> list[Sheet]:
        """Return the headline and the user's own metrics, at the test levels and under the further shifts."""
        found = [
            found
            for own in self.results.experiments()
            for found in scores.level_scores(self.results, own, own.headline, *own.own_metrics)
        ]
        return [own.sheet() for own in (*found, *scores.shift_scores(self.results))]

    def metric_sheets(self, *metrics: str) -> list[Sheet]:
        experiments = self.results.experiments()
        return [found.sheet() for own in experiments for found in scores.level_scores(self.results, own, *metrics)]

    def detector_sheets(self) -> list[Sheet]:
        return readings.detector_sheets(self.results)

    def contrast_findings(self) -> list[str]:
        return readings.contrast_findings(self.results)

    def budget_sheets(self) -> list[Sheet]:
        return [found.sheet() for found in scores.budget_scores(self.results)]

    def extrapolation_sheets(self) -> list[Sheet]:
        return list(extrapolation.sheets(self.results))

    def budget_findings(self) -> list[str]:
        """Say what the largest budget makes of each model's score at the last level."""
        found = []
        for own in scores.budget_scores(self.results):
            budget, write = own.rows.budget.max(), "{:.1%}".format if is_share(own.metric) else number
            equal = {"experiment": own.experiment.experiment, "metric": own.metric, "level": own.rows.level.max()}
            usual = self.results.table("metrics", probe="native", **equal).groupby("variant").value.mean()
            given = select(own.rows, budget=budget).groupby("variant").value.mean()
            changes = [
                f"{label} from {write(usual[name])} to {write(given[name])}"
                for name, label in labels_of(own.experiment).items()
                if pd.notna(usual.get(name)) and pd.notna(given.get(name))
            ]
            if changes:
                found.append(
                    f"{own.title}: {budget:,} iterations in place of a model's own number take {listing(changes)}."
                )
        return found

    def tasks(self) -> list[dict[str, Any]]:
        """Return each experiment's levels in words, and its variants with their numbers of weights."""
        shown = []
        for own in self.results.experiments():
            sizes = self.results.table("runs", experiment=own.experiment).groupby("variant").n_params.max()
            weights = [_count(sizes[[name]].dropna()) for name in own.variants]
            shown.append(
                {
                    "title": own.title,
                    "about": own.about,
                    "level_name": own.level_name,
                    "trained": _levels(own, own.train_levels),
                    "shifted": _levels(own, own.shifted_levels),
                    "metric": "" if own.headline == "accuracy" else words(own.headline),
                    "variants": list(zip(labels_of(own).items(), own.descriptions, weights, strict=True)),
                    "sizes": _sizes(sizes.rename(labels_of(own))) if sizes.nunique() > 1 else "",
                }
            )
        return shown

    def chosen_settings(self) -> Sheet | None:
        if (rows := self.results.table("search", chosen=True)).empty:
            return None
        experiments = [self.results.experiment(name) for name in rows.experiment]
        numbers = {"lr": "Learning rate", "weight_decay": "Weight decay", "penalty": "Penalty"}
        numbers |= {"validation_accuracy": "Validation accuracy", "validation_loss": "Validation loss"}
        cells = {
            "Task": [own.title for own in experiments],
            "Model": [labels_of(own).get(name, name) for own, name in zip(experiments, rows.variant, strict=True)],
            **{heading: list(map(number, rows[column])) for column, heading in numbers.items()},
        }
        return Sheet.of("chosen-settings", "Settings chosen on validation data at the training levels", cells, rows, 2)

    def worked_examples(self) -> list[dict[str, Any]]:
        """Return the first test example at the last training level and at the first and last shifted ones."""
        shown = []
        for own in self.results.experiments():
            examples = self.results.table("examples", experiment=own.experiment)
            levels = {*own.train_levels[-1:], *own.shifted_levels[:1], *own.shifted_levels[-1:]}
            first = examples[(examples.seed == examples.seed.min()) & examples.level.isin(levels)]
            for level, rows in first.groupby("level"):
                place = f"{own.title}, {own.level_name} {level_text(own, level)}"
                target = rows.target.iloc[0]
                gap = " " if " " in rows.source.iloc[0] else ""
                outputs = [_marked(output, target, gap) for output in rows.output]
                shown.append(
                    {
                        "title": place + " (trained on)" * (level in own.train_levels),
                        "source": rows.source.iloc[0],
                        "target": target,
                        "gap": gap,
                        "outputs": dict(zip(rows.variant.map(labels_of(own)), outputs, strict=True)),
                    }
                )
        return shown

    def greedy_agreement(self) -> str:
        rows = self.results.table("metrics", metric="greedy_agreement").dropna(subset="value")
        return span(rows.groupby(["experiment", "variant"]).value.mean(), "{:.1%}".format) if len(rows) else ""


def _marked(output: str, target: str, gap: str) -> list[tuple[str, bool]]:
    """Say of each token whether it is right. Without a `gap` between them, tokens are single characters."""
    tokens, right = (text.split() if gap else list(text) for text in (output, target))
    return [(token, [token] == right[index : index + 1]) for index, token in enumerate(tokens)]


def _count(values: pd.Series) -> str:
    return span(values, "{:,.0f}".format) if len(values) else "–"


def _sizes(weights: pd.Series) -> str:
    return "; ".join(f"{size:,.0f} for {listing(own.index)}" for size, own in weights.groupby(weights))


def _levels(experiment: Any, levels: Any) -> str:
    return listing(level_text(experiment, level) for level in levels) if len(levels) else ""
