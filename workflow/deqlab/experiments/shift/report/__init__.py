"""The part of the report on distribution shift: its answers, and a block for each experiment."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from markupsafe import escape

from deqlab.experiments.shift.claims import built_in
from deqlab.experiments.shift.report import caveats, next_study, tables
from deqlab.experiments.shift.report.findings import findings_on
from deqlab.reporting import comparisons
from deqlab.reporting.captions import counted, is_share, labels_of, level_text, listing, percent, span, words
from deqlab.reporting.findings import Finding, Question, VerdictTable, answer, limits_of, stressed, whether_it_helps
from deqlab.reporting.page import Block, Section
from deqlab.reporting.replication import tested_rows
from deqlab.reporting.results import Results, select
from deqlab.reporting.superseding import is_finished, repeating, superseded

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
        about="Liang et al. pool a DEQ's ranges, use every product, and take the plain mean. The claims on the "
        "mean deviation do so too, though from row sums unless the experiment has the triangle. Our other claims take "
        "the mean of log(1 + deviation). Below an AUROC of 0.6 we judge none of those, as the deviations miss the "
        "shift itself. That rule is partly circular, since they claim that a DEQ's shifted inputs go undetected.",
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
    if results.table("experiments").empty:
        return None
    writer = _Writer(results)
    titles = {each.result.experiment: each.place for findings in writer.built_in.values() for each in findings}
    questions, overview = list(writer.questions()), []
    if not writer.hypotheses_lead:
        gains = writer.gains()
        if len(tested_rows(results)):
            overview = [gains] if gains.answers else []
        else:
            questions += gains.answers or map(writer.on_scores, writer.standing)
    return Section(
        paper="Liang et al. (2021) say that DEQs cope better with it.",
        departures="Each sample stops by itself, unless it has the batch-wide rule that Liang et al. seem to use; "
        "the blur kernel reaches 4σ with zero padding; the transformer cell ends in a LayerNorm; and its penalty is a "
        "mean over the state's entries.",
        titles=titles,
        questions=questions,
        blocks=[*overview, *map(writer.block, writer.standing), *writer.earlier_verdicts()],
        appendix=[*writer.appendix(), *_FIGURES],
        references=[_LIANG] * bool(titles) + [_SASTRY] * bool(len(results.table("gram"))),
    )


class _Writer:
    """Holds the run's findings: on the `built_in` claims by name, and on the `hypotheses`."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.hypotheses_lead = comparisons.hypotheses_lead(results)
        self.superseded = superseded(results)
        self.standing = [each for each in results.experiments() if each.experiment not in self.superseded]
        self.repeated = [each.experiment for each in repeating(results) if each.experiment not in self.superseded]
        self.built_in = {name: findings for name in built_in() for findings in [findings_on(results, name)] if findings}
        every = comparisons.hypotheses(results)
        self.hypotheses = [
            caveats.with_limits(results, replace(each.finding(), rival=caveats.rival(each, every)), each.variants)
            for each in every
        ]

    def questions(self) -> Iterator[Question]:
        """Answer the hypotheses that the run is about, and each built-in claim that asks a question."""
        standing = {each.experiment for each in self.standing}
        if self.hypotheses_lead:
            yield from (_on_a_hypothesis(each) for each in self.hypotheses if each.result.experiment in standing)
        for name, every in self.built_in.items():
            findings = [each for each in every if each.result.experiment in standing]
            if findings and built_in()[name].question:
                yield Question(_anchor(findings[0]), built_in()[name].question, answer(findings), limits_of(findings))

    def gains(self) -> Block:
        """Sum up what depth and the equilibrium add under each experiment's main shift."""
        every, answers = self._contrasts(main_only=True), []
        for name, text in _CONTRAST_QUESTIONS.items():
            findings = [finding for contrast, finding in every if contrast == name]
            findings = [each for each in findings if each.result.verdict != "untestable"] or findings
            if findings:
                answers.append(Question("contrasts", text, whether_it_helps(findings), limits_of(findings)))
        control = built_in()["beats_depth_one"]
        return Block(
            name="gains",
            title="What do depth and the equilibrium add?",
            answers=answers,
            limits=[note for name in self.repeated for note in control.notes(self.results, name)],
            places=["answer"],
        )

    def _contrasts(self, main_only: bool) -> list[tuple[str, Finding]]:
        every = comparisons.contrasts(self.results, main_only)
        return [(name, caveats.with_limits(self.results, finding)) for name, finding in every]

    def on_scores(self, experiment: Any) -> Question:
        """Describe an experiment that compares nothing."""
        name, metric, parts = experiment.experiment, experiment.headline, []
        rows = self.results.table("metrics", experiment=name, probe="native", metric=metric)
        for where, in_distribution in (("without shift", True), ("under shift", False)):
            means = select(rows, in_distribution=in_distribution).groupby("variant").value.mean().dropna()
            if len(means):
                parts.append(f"{span(means, percent) + '%' if is_share(metric) else span(means)} {where}")
        said = f"{words(metric)} is {listing(parts)}" if parts else "no model has a result"
        return Question(f"about-{name}", f"How do the models score on {experiment.title}?", escape(said))

    def block(self, experiment: Any) -> Block:
        name, (every, shown) = experiment.experiment, self._findings(experiment.experiment)
        stated = [finding.result for finding in self.hypotheses if finding.result.experiment == name]
        is_stated, of_the_paper = bool(stated), {each.result.effect for each in every if each.result.in_paper}
        # The table `replication` gives the verdict of a hypothesis that makes one of the paper's comparisons.
        asks_more = any(self.hypotheses_lead or (each.primary and each.effect not in of_the_paper) for each in stated)
        is_papers = name in self.repeated and not asks_more
        is_aside = self.results.table("claims").primary.any() and not any(each.result.primary for each in every)
        asks = "models and limits" if is_papers else experiment.question
        # Until it has finished, the page leads with the experiment that it will replace.
        has_predecessor = any(each.experiment in experiment.supersedes for each in self.standing)
        is_waiting = has_predecessor and not is_finished(self.results, experiment)
        title = f"{experiment.title} (not finished)" if is_waiting else experiment.title
        notes = caveats.underlying_scores(self.results, name) if self.hypotheses_lead else []
        return Block(
            name=f"about-{name}",
            title=f"{title}: {asks}" if asks else title,
            repeats_a_paper=is_papers,
            is_folded=is_papers or is_waiting or (is_aside and not (is_stated and self.hypotheses_lead)),
            about=_about(self.results, experiment),
            labels=list(experiment.labels),
            verdicts=VerdictTable(f"{name}-verdicts", f"{experiment.title}: verdicts", shown) if shown else None,
            notes=[*notes, *next_study.advice(self.results, experiment, shown)],
            limits=[*caveats.limits(self.results, experiment), *self._caveats(name, shown)],
            places=["block"],
            experiment=name,
            files={f"{name}-seeds.csv": tables.by_seed(self.results, experiment)},
            more=f"more-{name}",
        )

    def earlier_verdicts(self) -> Iterator[Block]:
        """Superseded experiments keep their place among the primary claims, whatever they found."""
        primary = [each for name in self.superseded for each in self._findings(name)[0] if each.result.primary]
        if primary:
            title = "Primary verdicts of superseded experiments"
            yield Block(
                name="superseded",
                title=title,
                is_folded=True,
                about="Later experiments replace these. Their claims still count in the correction for many tests.",
                verdicts=VerdictTable("superseded-verdicts", title, primary, names_places=True),
            )

    def appendix(self) -> Iterator[Block]:
        contrasts = [finding for _, finding in self._contrasts(main_only=False)]
        if contrasts:
            title = "What depth and the equilibrium add"
            yield Block(name="all-gains", title=title, verdicts=VerdictTable("contrasts", title, contrasts, whole=True))
        for experiment in self.results.experiments():
            name, title = experiment.experiment, experiment.title
            every, shown = self._findings(name)
            in_the_block = self._caveats(name, shown)
            block = Block(
                name=f"more-{name}",
                title=f"{title}: all results",
                verdicts=VerdictTable(f"{name}-all-verdicts", f"{title}: all verdicts", every, True) if every else None,
                notes=() if self.hypotheses_lead else caveats.underlying_scores(self.results, name),
                limits=[note for note in self._caveats(name, every) if note not in in_the_block],
                tables=list(tables.appendix_tables(self.results, experiment)),
                places=["details"],
                experiment=name,
            )
            yield self._with_its_own_block(block, experiment) if name in self.superseded else block
        yield from self._not_started()
        yield Block(name="solves", title="Solves that converge", tables=list(tables.convergence(self.results)))

    def _with_its_own_block(self, details: Block, experiment: Any) -> Block:
        """A superseded experiment has no block on the page, so the appendix shows what that would."""
        own, later = self.block(experiment), listing(f"“{each.title}”" for each in self.superseded[details.experiment])
        return replace(
            details,
            title=f"{experiment.title}: all results (superseded)",
            about=f"Superseded by {later}. {own.about}",
            limits=[*own.limits, *details.limits],
            places=[*own.places, *details.places],
            files=own.files,
        )

    def _not_started(self) -> Iterator[Block]:
        waiting = [row.experiment for row in self.results.table("experiments").itertuples() if not len(row.seeds)]
        planned = [replace(each, reason="", figure="") for name in waiting for each in self._findings(name)[0]]
        if planned:
            title = "Primary claims of experiments that have yet to start"
            verdicts = VerdictTable("planned-all-verdicts", title, planned, whole=True, names_places=True)
            yield Block(name="planned", title=title, verdicts=verdicts)

    def _findings(self, experiment: str) -> tuple[list[Finding], list[Finding]]:
        """Return all of an experiment's findings, and those for its block.

        Those are the primary ones with their controls, or without any, the hypotheses and the main built-in claims.
        """
        stated = [finding for finding in self.hypotheses if finding.result.experiment == experiment]
        every, main = list(stated), list(stated)
        for name, of_claim in self.built_in.items():
            findings = [finding for finding in of_claim if finding.result.experiment == experiment]
            every += findings
            main += [each for each in findings[:1] if each.result.n_seeds and not built_in()[name].is_detail]
        primary = [finding for finding in every if finding.result.primary]
        # A primary claim's variant that loses to another baseline, or under another shift, qualifies that claim.
        losses = {(finding.result.variant, "contradicted") for finding in primary}
        controls = [each for each in stated if (each.result.variant, each.result.verdict) in losses]
        controls = stated if self.hypotheses_lead else controls
        shown = [*primary, *(each for each in controls if not each.result.primary)] if primary else main
        return every, shown

    def _caveats(self, experiment: str, findings: Sequence[Finding]) -> list[str]:
        claims = [claim for name, claim in built_in().items() if name in {each.result.claim for each in findings}]
        notes = [note for claim in claims for note in claim.notes(self.results, experiment)]
        decided = {finding.result.claim for finding in findings if finding.result.is_decided}
        for comparison in comparisons.hypotheses(self.results, experiment=experiment):
            if comparison.result.claim in decided:
                notes += caveats.at_other_budgets(self.results, comparison)
        return list(dict.fromkeys(notes))


def _anchor(finding: Finding) -> str:
    return f"about-{finding.result.experiment}"


def _on_a_hypothesis(finding: Finding) -> Question:
    reason = "" if finding.result.established else finding.reason
    details = "; ".join(filter(None, [f" on {finding.place}: {finding.effect}", finding.rival, reason]))
    said = stressed(finding.word, finding.tone) + details
    return Question(_anchor(finding), f"{finding.text.rstrip('.?')}?", said, "; ".join(finding.limits))


def _about(results: Results, experiment: Any) -> str:
    """The figure beside it names the models."""
    runs, labels = results.table("runs", experiment=experiment.experiment, status="ok"), labels_of(experiment)
    sizes = f"{_count(runs.n_params)} weights and " if runs.n_params.notna().any() else ""
    models = f"Models have {sizes}{counted(len(experiment.seeds), 'seed')}"
    depths = runs.depth[runs.variant.map(labels) == "fixed depth"].dropna()
    layers = f", and fixed depth {_count(depths)} layers" if len(depths) else ""
    return f"{_task(results, experiment)} {models}{layers}.".strip()


def _task(results: Results, experiment: Any) -> str:
    if pd.notna(experiment.same_data_as) and experiment.same_data_as not in superseded(results):
        differing = f", but with other {listing(experiment.differences)}" if len(experiment.differences) else ""
        return f"As {results.experiment(experiment.same_data_as).title}{differing}."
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
