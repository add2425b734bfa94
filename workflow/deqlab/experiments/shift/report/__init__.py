"""The part of the report on distribution shift: its questions, and a block for each experiment."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import pandas as pd
from markupsafe import Markup, escape

from deqlab.analysis.claims import ClaimResult
from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift.claims import built_in
from deqlab.experiments.shift.report import caveats, next_study, tables
from deqlab.reporting import comparisons
from deqlab.reporting.captions import counted, is_share, label_of, labels_of, level_text, listing, percent, span, words
from deqlab.reporting.findings import (
    Finding,
    Question,
    VerdictTable,
    answer,
    claim_results,
    leading,
    limits_of,
    stressed,
    whether_it_helps,
    which_hold,
)
from deqlab.reporting.page import Block, Section
from deqlab.reporting.results import Results, select

_CONTRAST_QUESTIONS = {
    comparisons.DEPTH: "Does depth help under shift, compared with a single layer?",
    comparisons.EQUILIBRIUM: "Does the equilibrium help, compared with a fixed depth of the same budget and gradient?",
}
# The parts of the appendix that hold figures of the whole run.
_FIGURES = [
    Block(name="inputs", title="What the tasks look like", places=["inputs"]),
    Block(name="scores", title="Scores, differences and further shifts", places=["shift"]),
    Block(name="iterations", title="Iterations, and what more of them buy", places=["iterations", "budgets"]),
    Block(
        name="gram",
        title="Inside the networks",
        about="Liang et al. pool a DEQ's ranges, use every product, and take the plain mean. Our verdicts take the "
        "mean of log(1 + deviation), from row sums unless they say otherwise. So they can fail to reproduce that "
        "result, and cannot refute it. Below an AUROC of 0.6 we judge no claim, as the deviations miss the shift "
        "itself. That rule is partly circular, since the paper claims that a DEQ's shifted inputs go undetected.",
        places=["gram"],
    ),
    Block(name="diagnostics", title="Training, and the solvers' behaviour", places=["diagnostics"]),
]
_LIANG = (
    "K. Liang, C. Anil, Y. Wu and R. Grosse (2021). Out-of-Distribution Generalization with Deep Equilibrium Models. "
    "ICML Workshop on Uncertainty and Robustness in Deep Learning."
)
_SASTRY = "C. S. Sastry and S. Oore (2020). Detecting Out-of-Distribution Examples with Gram Matrices. ICML."


def section(results: Results) -> Section | None:
    if not results.experiments():
        return None
    writer = _Writer(results)
    titles = {each.result.experiment: each.place for findings in writer.built_in.values() for each in findings}
    return Section(
        paper="Liang et al. (2021) say that DEQs cope better with it.",
        departures="In every run each sample stops by itself, where the tolerances of Liang et al. seem batch-wide; "
        "the blur kernel reaches 4σ with zero padding; the transformer cell ends in a LayerNorm; and its penalty is a "
        "mean over the state's entries.",
        titles=titles,
        questions=writer.questions(),
        blocks=[writer.block(row) for row in results.experiments() if not writer.is_in_appendix(row)],
        appendix=[*writer.appendix(), *_FIGURES],
        references=[_LIANG] * bool(titles) + [_SASTRY] * bool(len(results.table("gram"))),
    )


class _Writer:
    """Holds the run's findings: on the `built_in` claims by name, and on the `hypotheses`."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.hypotheses_lead = comparisons.hypotheses_lead(results)
        self.keeps_to_primary = comparisons.keeps_to_primary(results)
        self.faults = {name: caveats.training_faults(results, name) for name in results.table("experiments").experiment}
        self.contrasts = comparisons.contrasts(results)
        self.built_in: dict[str, list[Finding]] = {}
        for name, claim in built_in().items():
            for result in claim_results(results, claim=name):
                self.built_in.setdefault(name, []).append(self._with_limits(_finding(results, claim, result)))
        every = comparisons.hypotheses(results)
        self.hypotheses = [
            self._with_limits(replace(each.finding(), rival=caveats.rival(each, every)), each.variants)
            for each in every
        ]

    def _with_limits(self, finding: Finding, variants: Sequence[str] = ()) -> Finding:
        """`variants` are those that the effect rests on, if they are more than its variant and baseline."""
        result = finding.result
        concerned = set() if result.verdict == "untestable" else {result.variant, result.baseline, *variants}
        faults = self.faults[result.experiment]
        return replace(finding, limits=[fault for fault in faults if concerned & faults[fault]])

    def questions(self) -> list[Question]:
        """A run that is about a user's hypotheses answers those alone."""
        asked = [] if self.hypotheses_lead else [*self._on_contrasts(), *self._on_built_in_claims()]
        stated = [finding for finding in self.hypotheses if self.hypotheses_lead or finding.result.primary]
        if self.keeps_to_primary:
            return [*asked, *self._on_further_claims(stated)]
        return [*asked, *map(_on_a_hypothesis, stated)] or list(map(self._on_scores, self.results.experiments()))

    def _on_contrasts(self) -> Iterator[Question]:
        """The sentence is about each experiment's main shift. The figure beside it has the further ones too."""
        every = comparisons.contrasts(self.results, further_shifts=False)
        for name, text in _CONTRAST_QUESTIONS.items():
            findings = [self._with_limits(finding) for contrast, finding in every if contrast == name]
            if findings:
                claims = [built_in()[each.result.claim] for each in findings if each.result.claim in built_in()]
                said = whether_it_helps(findings) + self._warnings(claims)
                yield Question("figure-effects", text, said, limits_of(findings))

    def _on_further_claims(self, stated: Sequence[Finding]) -> Iterator[Question]:
        """Sum up the primary hypotheses that the questions on depth and the equilibrium have not answered."""
        contrasts = (finding.result for _, finding in self.contrasts)
        answered = {(result.experiment, result.claim) for result in contrasts if result.verdict != "untestable"}
        further = [each for each in stated if (each.result.experiment, each.result.claim) not in answered]
        if further:
            yield Question(_anchor(further[0]), "Which further claims hold?", which_hold(further), limits_of(further))

    def _on_built_in_claims(self) -> Iterator[Question]:
        tested = [built_in()[name] for name in self.built_in]
        for claim in (claim for claim in tested if claim.question):
            forms = [form for form in tested if claim.name in (form.name, form.control_of)]
            findings = [self.built_in[form.name] for form in forms]
            if self.keeps_to_primary and not any(finding.result.primary for finding in chain(*findings)):
                continue
            shown = [leading(of_form, of_form) for of_form in findings]
            said = Markup("; ").join(
                escape(form.condition) + answer(of_form) for form, of_form in zip(forms, shown, strict=True)
            )
            bottom_line = claim.bottom_line(self.results)
            if bottom_line:
                said = stressed(bottom_line, "inconclusive") + ": " + said
            anchor = _anchor(self.built_in[claim.name][0])
            yield Question(anchor, claim.question, said + self._warnings(forms), limits_of(list(chain(*shown))))

    def _warnings(self, claims: Sequence[BuiltIn[Any]]) -> str:
        notes = dict.fromkeys(
            note
            for claim in claims
            for warning in claim.warnings
            for note in warning(self.results, self.results.table("claims", claim=claim.name))
        )
        return f"; but {'; and '.join(notes)}" if notes else ""

    def _on_scores(self, experiment: Any) -> Question:
        """Describe an experiment that compares nothing."""
        name, metric, parts = experiment.experiment, experiment.headline, []
        rows = self.results.table("metrics", experiment=name, probe="native", metric=metric)
        for where, in_distribution in (("without shift", True), ("under shift", False)):
            means = select(rows, in_distribution=in_distribution).groupby("variant").value.mean().dropna()
            if len(means):
                parts.append(f"{span(means, percent) + '%' if is_share(metric) else span(means)} {where}")
        said = f"{words(metric)} is {listing(parts)}" if parts else "no model has a result"
        return Question(f"about-{name}", f"How do the models score on {experiment.title}?", escape(said))

    def is_in_appendix(self, experiment: Any) -> bool:
        claims = self.results.table("claims", experiment=experiment.experiment)
        return self.keeps_to_primary and not claims.primary.any()

    def block(self, experiment: Any) -> Block:
        name, (_, shown) = experiment.experiment, self._findings(experiment.experiment)
        notes = caveats.underlying_scores(self.results, name) if self.hypotheses_lead else []
        return Block(
            name=f"about-{name}",
            title=experiment.title,
            about=_about(self.results, experiment),
            verdicts=VerdictTable(f"{name}-verdicts", f"{experiment.title}: verdicts", shown) if shown else None,
            notes=[*notes, *next_study.advice(self.results, experiment, shown)],
            limits=[*caveats.limits(self.results, experiment), *self._caveats(name, shown)],
            places=["block"],
            experiment=name,
            files={f"{name}-seeds.csv": tables.by_seed(self.results, experiment)},
            more=f"more-{name}",
        )

    def appendix(self) -> Iterator[Block]:
        contrasts = [self._with_limits(finding) for _, finding in self.contrasts]
        if contrasts:
            title = "What depth and the equilibrium add"
            yield Block(name="gains", title=title, verdicts=VerdictTable("contrasts", title, contrasts, whole=True))
        for experiment in self.results.experiments():
            name, title = experiment.experiment, experiment.title
            every, shown = self._findings(name)
            in_the_block = self._caveats(name, shown)
            if self.is_in_appendix(experiment):
                yield self.block(experiment)
            yield Block(
                name=f"more-{name}",
                title=f"{title}: all verdicts and scores",
                verdicts=VerdictTable(f"{name}-all-verdicts", f"{title}: all verdicts", every, True) if every else None,
                notes=() if self.hypotheses_lead else caveats.underlying_scores(self.results, name),
                limits=[note for note in self._caveats(name, every) if note not in in_the_block],
                tables=list(tables.appendix_tables(self.results, experiment)),
                places=["details"],
                experiment=name,
            )

    def _findings(self, experiment: str) -> tuple[list[Finding], list[Finding]]:
        """Return all of an experiment's findings, and those for its block: of a built-in claim, the leading ones."""
        stated = [finding for finding in self.hypotheses if finding.result.experiment == experiment]
        every, shown = list(stated), list(stated)
        for name, of_claim in self.built_in.items():
            findings = [finding for finding in of_claim if finding.result.experiment == experiment]
            every += findings
            is_main = findings and findings[0].result.n_seeds and not built_in()[name].is_detail
            if is_main or any(finding.result.primary for finding in findings):
                shown += leading(findings, findings[:1])
        if self.keeps_to_primary:
            # Another baseline or shift for a primary claim's variant qualifies that claim, and stays beside it.
            tested = {finding.result.variant for finding in stated if finding.result.primary}
            controls = {finding.result.claim for finding in stated if finding.result.variant in tested}
            shown = [finding for finding in shown if finding.result.primary or finding.result.claim in controls]
        return every, sorted(shown, key=lambda finding: not finding.result.primary)

    def _caveats(self, experiment: str, findings: Sequence[Finding]) -> list[str]:
        claims = [claim for name, claim in built_in().items() if name in {each.result.claim for each in findings}]
        notes = [note for claim in claims for note in claim.notes(self.results, experiment)]
        decided = {finding.result.claim for finding in findings if finding.result.is_decided}
        for comparison in comparisons.hypotheses(self.results, experiment=experiment):
            if comparison.result.claim in decided:
                notes += caveats.at_other_budgets(self.results, comparison)
        return list(dict.fromkeys(notes))


def _finding(results: Results, claim: BuiltIn[Any], result: ClaimResult) -> Finding:
    experiment = results.experiment(result.experiment)
    label = partial(label_of, experiment)
    variant, baseline = label(result.variant or ""), label(result.baseline or "")
    return Finding(
        result=result,
        text=claim.short.format(variant=variant, baseline=baseline) or f"{claim.statement} ({variant})",
        place=experiment.title,
        measure=claim.effect,
        unit=claim.unit.format(level=experiment.level_name) or ("points" if claim.percent else ""),
        percent=claim.percent,
        reason=result.reason(label),
        figure=f"scores/{result.experiment}" if claim.figure == "scores" else claim.figure,
        is_beyond_the_paper=bool(claim.made_for) and not result.in_paper,
    )


def _anchor(finding: Finding) -> str:
    return f"about-{finding.result.experiment}"


def _on_a_hypothesis(finding: Finding) -> Question:
    reason = "" if finding.result.established else finding.reason
    details = "; ".join(filter(None, [f" on {finding.place}: {finding.effect}", finding.rival, reason]))
    said = stressed(finding.word, finding.tone) + details
    return Question(_anchor(finding), f"{finding.text.rstrip('.?')}?", said, "; ".join(finding.limits))


def _about(results: Results, experiment: Any) -> str:
    runs, labels = results.table("runs", experiment=experiment.experiment, status="ok"), labels_of(experiment)
    for name, depths in runs.dropna(subset="depth").groupby("variant").depth:
        labels[name] += f" ({_count(depths)} layers)" if labels[name] == "fixed depth" else ""
    sizes = f", with {_count(runs.n_params)} weights" if runs.n_params.notna().any() else ""
    models = f"Models: {listing(labels.values())}{sizes}. Each has {counted(len(experiment.seeds), 'seed')}."
    further = [
        f"“{words(name)}” by {level_name}"
        for name, level_name in zip(experiment.shifts, experiment.shift_level_names, strict=True)
    ]
    shifts = f"Further shifts: {listing(further)}. " if further else ""
    return f"{_task(results, experiment)} {shifts}{models}".strip()


def _task(results: Results, experiment: Any) -> str:
    if pd.notna(experiment.same_data_as):
        differing = f", but other {listing(experiment.differences)}" if len(experiment.differences) else ""
        return (
            f"This has the task and training levels of {results.experiment(experiment.same_data_as).title}{differing}."
        )
    levels = f"{_levels(experiment, experiment.train_levels)} in training"
    if len(experiment.shifted_levels):
        levels += f", and {_levels(experiment, experiment.shifted_levels)} under shift"
    return f"{experiment.about} Levels ({experiment.level_name}): {levels}."


def _count(values: pd.Series) -> str:
    return span(values.dropna(), "{:,.0f}".format)


def _levels(experiment: Any, levels: Sequence[float]) -> str:
    names = [level_text(experiment, level) for level in levels]
    is_range = len(names) > 2 and not len(experiment.domains)
    return f"{names[0]} to {names[-1]}" if is_range else listing(names or ["none"])
