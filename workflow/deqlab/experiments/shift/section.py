"""The part of the report on distribution shift."""

from typing import Any

import pandas as pd

from deqlab.analysis.claims import Claim
from deqlab.experiments.shift.caveats import caveats
from deqlab.experiments.shift.paper import CLAIMS
from deqlab.reporting import verdicts
from deqlab.reporting.captions import level_text
from deqlab.reporting.verdicts import ClaimSummary, Context, Group


class Section(verdicts.Section):
    def is_present(self) -> bool:
        return bool(self.results.experiments())

    def titles(self) -> dict[str, str]:
        return {experiment.experiment: experiment.title for experiment in self.results.experiments()}

    def hypotheses(self) -> list[ClaimSummary]:
        summaries = []
        for stated in self.results.table("hypotheses").itertuples():
            row = self.results.table("claims", claim=stated.claim, experiment=stated.experiment).iloc[0]
            figure = "shifts" if pd.notna(stated.shift) else "budgets" if pd.notna(stated.budget) else "accuracy"
            bounds = row.holds_above, row.holds_below
            claim = Claim(stated.claim, stated.statement, stated.effect, figure, (), None, *bounds, stated.percent)
            summaries.append(self.summary(claim, [], experiment=stated.experiment))
        return summaries

    def groups(self) -> list[Group]:
        summaries = [self.summary(claim, caveats(self.results, name)) for name, claim in CLAIMS.items()]
        tested = {finding.place for summary in summaries for finding in summary.findings}
        places = [(name, title, self._size(name)) for name, title in self.titles().items() if name in tested]
        credit = "Liang, Anil, Wu and Grosse (2021), on distribution shift"
        return [Group("Liang et al.: distribution shift", credit, places, summaries)]

    def _size(self, experiment: str) -> str:
        rows = self.results.table("runs", experiment=experiment, status="ok")
        seeds = rows.seed.nunique()
        return f"{seeds} seed{'s' * (seeds > 1)}, {_weights(rows)}" if seeds else ""

    def context(self, claim: Claim, row: Any) -> Context:
        experiment = self.results.table("experiments", experiment=row.experiment).iloc[0]
        has_siblings = len(self.results.table("claims", claim=claim.name, experiment=row.experiment)) > 1
        variant = row.variant if has_siblings else ""
        level: Any = {"equilibria": experiment.spurious_level, "gram": experiment.claim_level}.get(claim.figure)
        at_one_level = pd.notna(level) and claim.name != "deviation_falls_in_distribution"
        scale = [f"{experiment.level_name} = {level_text(experiment, level)}"] if at_one_level else []
        runs = self.results.table("runs", experiment=row.experiment, status="ok")
        if len(runs := runs[runs.variant.isin([row.variant, row.baseline])]):
            scale += [_weights(runs), *([f"{runs.n_train.max():,.0f} examples"] if runs.n_train.notna().any() else [])]
        return Context(
            row.experiment, variant, f"{experiment.title}, {variant}" if variant else experiment.title, scale
        )

    def models(self) -> list[dict[str, Any]]:
        """Return each experiment's variants, with their numbers of weights."""
        shown = []
        for experiment in self.results.experiments():
            sizes = self.results.table("runs", experiment=experiment.experiment).groupby("variant").n_params.max()
            rows = zip(experiment.variants, experiment.descriptions, sizes[list(experiment.variants)], strict=True)
            shown.append({"title": experiment.title, "variants": list(rows), "sizes_differ": sizes.nunique() > 1})
        return shown

    def worked_examples(self) -> list[dict[str, Any]]:
        """Return the first test example at the last training level and at the first and last shifted ones."""
        shown = []
        for experiment in self.results.experiments():
            examples = self.results.table("examples", experiment=experiment.experiment)
            levels = {*experiment.train_levels[-1:], *experiment.shifted_levels[:1], *experiment.shifted_levels[-1:]}
            for level, rows in examples[(examples.seed == examples.seed.min()) & examples.level.isin(levels)].groupby(
                "level"
            ):
                shown.append({"experiment": experiment, "level": level, "outputs": list(rows.itertuples())})
        return shown


def _weights(runs: pd.DataFrame) -> str:
    fewest, most = runs.n_params.min(), runs.n_params.max()
    return f"{most:,.0f} weights" if fewest == most else f"{fewest:,.0f} to {most:,.0f} weights"
