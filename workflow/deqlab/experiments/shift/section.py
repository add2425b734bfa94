"""The part of the report on distribution shift: its questions, and a block for each experiment."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import pandas as pd
from markupsafe import Markup, escape

from deqlab.analysis.claims import is_share
from deqlab.config.resolved import Resolved
from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift import appendix, caveats, methods, scores
from deqlab.experiments.shift.claims import built_in
from deqlab.experiments.shift.contrasts import DEPTH, EQUILIBRIUM
from deqlab.experiments.shift.findings import built_in_findings, contrast_findings
from deqlab.experiments.shift.stated import hypotheses
from deqlab.reporting import section
from deqlab.reporting.answers import Question, answer, leading, limits_of, stressed, whether_it_helps, which_hold
from deqlab.reporting.captions import counted, labels_of, level_text, listing, percent, span, words
from deqlab.reporting.results import select
from deqlab.reporting.section import Block
from deqlab.reporting.verdicts import Finding, Verdicts

_CONTRASTS = {
    DEPTH.name: "Does depth help under shift, compared with a single layer?",
    EQUILIBRIUM.name: "Does the equilibrium help, compared with a fixed depth of the same budget and gradient?",
}


class Section(section.Section):
    paper = "Liang et al. (2021) say that DEQs cope better with it."
    departures = (
        "In every run each sample stops by itself, where the tolerances of Liang et al. look batch-wide; the blur "
        "kernel reaches 4σ with zero padding; the transformer cell ends in a LayerNorm; and its penalty is a mean over "
        "the state's entries."
    )

    def is_present(self) -> bool:
        return bool(self.results.experiments())

    def titles(self) -> dict[str, str]:
        return {own.row.experiment: own.place for findings in self._built_in.values() for own in findings}

    def references(self) -> list[str]:
        found = []
        if self.titles():
            found.append(
                "K. Liang, C. Anil, Y. Wu and R. Grosse (2021). Out-of-Distribution Generalization with Deep "
                "Equilibrium Models. ICML Workshop on Uncertainty and Robustness in Deep Learning."
            )
        if len(self.results.table("gram")):
            found.append(
                "C. S. Sastry and S. Oore (2020). Detecting Out-of-Distribution Examples with Gram Matrices. ICML."
            )
        return found

    def methods(self, run: Resolved) -> Iterable[tuple[str, str]]:
        return methods.paragraphs(run, self.results)

    @cached_property
    def _built_in(self) -> dict[str, list[Finding]]:
        return built_in_findings(self.results)

    def questions(self) -> Iterator[Question]:
        """A run that is about its own hypotheses answers those alone."""
        is_own = self.results.hypotheses_lead()
        asked = [] if is_own else [*self._on_contrasts(), *self._on_claims()]
        stated = [own.finding() for own in hypotheses(self.results) if is_own or own.row.primary]
        if self.results.keeps_to_primary():
            yield from [*asked, *self._on_further_claims(stated)]
            return
        for found in stated:
            parts = [f" on {found.place}: {found.effect}", found.rival, "" if found.row.established else found.reason]
            said, text = stressed(found.word, found.tone) + "; ".join(filter(None, parts)), found.text.rstrip(".?")
            asked.append(Question(f"about-{found.row.experiment}", f"{text}?", said, "; ".join(found.limits)))
        yield from asked or map(self._on_scores, self.results.experiments())

    def _on_contrasts(self) -> Iterator[Question]:
        """The sentence is about each experiment's own shift. The figure beside it has the further ones too."""
        every = contrast_findings(self.results, further_shifts=False)
        for name, text in _CONTRASTS.items():
            if findings := [own for own in every if own.claim.name == name]:
                claims = [built_in()[claim] for claim in {own.row.claim for own in findings} & built_in().keys()]
                said = whether_it_helps(findings) + self._warnings(claims)
                yield Question("figure-effects", text, said, limits_of(findings))

    def _on_further_claims(self, stated: Sequence[Finding]) -> Iterator[Question]:
        """Sum up the primary hypotheses that the questions on depth and the equilibrium have not answered."""
        tested = (own.row for own in contrast_findings(self.results) if own.row.verdict != "untestable")
        answered = {(row.experiment, row.claim) for row in tested}
        if further := [own for own in stated if (own.row.experiment, own.row.claim) not in answered]:
            anchor = f"about-{further[0].row.experiment}"
            yield Question(anchor, "Which further claims hold?", which_hold(further), limits_of(further))

    def _on_claims(self) -> Iterator[Question]:
        for claim in (built_in()[name] for name in self._built_in if built_in()[name].question):
            forms = [built_in()[name] for name in self._built_in if claim.name in (name, built_in()[name].control_of)]
            is_primary = any(own.row.primary for form in forms for own in self._built_in[form.name])
            if self.results.keeps_to_primary() and not is_primary:
                continue
            shown = [leading(self._built_in[form.name], self._built_in[form.name]) for form in forms]
            said = Markup("; ").join(
                escape(form.condition) + answer(own) for form, own in zip(forms, shown, strict=True)
            )
            if bottom_line := claim.bottom_line(self.results):
                said = stressed(bottom_line, "inconclusive") + ": " + said
            anchor = f"about-{self._built_in[claim.name][0].row.experiment}"
            yield Question(anchor, claim.question, said + self._warnings(forms), limits_of(list(chain(*shown))))

    def _warnings(self, claims: Sequence[BuiltIn[Any]]) -> str:
        rows = self.results.table("claims")
        found = (
            note for own in claims for warn in own.warnings for note in warn(self.results, select(rows, claim=own.name))
        )
        notes = "; and ".join(dict.fromkeys(found))
        return f"; but {notes}" if notes else ""

    def _on_scores(self, experiment: Any) -> Question:
        """Describe an experiment that compares nothing."""
        metric, parts = experiment.headline, []
        rows = self.results.table("metrics", experiment=experiment.experiment, probe="native", metric=metric)
        for where, familiar in (("without shift", True), ("under shift", False)):
            if len(means := select(rows, in_distribution=familiar).groupby("variant").value.mean().dropna()):
                parts.append(f"{span(means, percent) + '%' if is_share(metric) else span(means)} {where}")
        said = f"{words(metric)} is {listing(parts)}" if parts else "no model has a result"
        return Question(
            f"about-{experiment.experiment}", f"How do the models score on {experiment.title}?", escape(said)
        )

    def _findings(self, experiment: Any) -> tuple[list[Finding], list[Finding]]:
        """Return all of an experiment's findings, and those for its block: of a built-in claim, the leading ones."""
        stated = hypotheses(self.results, experiment=experiment.experiment)
        every = [own.finding() for own in stated]
        shown = list(every)
        for name, findings in self._built_in.items():
            own = [found for found in findings if found.row.experiment == experiment.experiment]
            every += own
            if own and (
                any(found.row.primary for found in own) or (own[0].row.n_seeds and not built_in()[name].is_detail)
            ):
                shown += leading(own, own[:1])
        if self.results.keeps_to_primary():
            # Another baseline or shift for a primary claim's variant qualifies that claim, and stays beside it.
            tested = {own.row.variant for own in stated if own.row.primary}
            controls = {own.row.claim for own in stated if own.row.variant in tested}
            shown = [found for found in shown if found.row.primary or found.row.claim in controls]
        return every, sorted(shown, key=lambda found: not found.row.primary)

    def _caveats(self, experiment: Any, findings: Sequence[Finding]) -> list[str]:
        rows = self.results.table("claims", experiment=experiment.experiment)
        claims = [built_in()[name] for name in built_in() if name in {found.claim.name for found in findings}]
        notes = [note for own in claims for note in own.notes(self.results, select(rows, claim=own.name))]
        decided = {found.row.claim for found in findings if found.is_decided}
        for own in hypotheses(self.results, experiment=experiment.experiment):
            if own.row.claim in decided:
                notes += own.at_other_budgets()
        return list(dict.fromkeys(notes))

    def _controls(self, experiment: Any) -> list[str]:
        stated = hypotheses(self.results, experiment=experiment.experiment)
        return [f"“{own.finding().text.rstrip('.')}” rests on {own.controls()}." for own in stated if own.row.n_seeds]

    def blocks(self) -> Iterator[Block]:
        return (self._block(own) for own in self.results.experiments() if not self._is_folded(own))

    def _is_folded(self, experiment: Any) -> bool:
        """Say whether all of an experiment stands in the appendix."""
        claims = self.results.table("claims", experiment=experiment.experiment)
        return self.results.keeps_to_primary() and not claims.primary.any()

    def _block(self, experiment: Any) -> Block:
        name, (_, shown) = experiment.experiment, self._findings(experiment)
        return Block(
            name=f"about-{name}",
            title=experiment.title,
            about=self._about(experiment),
            verdicts=Verdicts(f"{name}-verdicts", f"{experiment.title}: verdicts", shown) if shown else None,
            notes=self._controls(experiment) if self.results.hypotheses_lead() else (),
            limits=[*caveats.limits(self.results, experiment), *self._caveats(experiment, shown)],
            places=["block"],
            experiment=name,
            files={f"{name}-seeds.csv": scores.by_seed(self.results, experiment)},
            more=f"more-{name}",
        )

    def _about(self, experiment: Any) -> str:
        runs = self.results.table("runs", experiment=experiment.experiment, status="ok")
        labels = labels_of(experiment)
        for name, depths in runs.dropna(subset="depth").groupby("variant").depth:
            labels[name] += f" ({_count(depths)} layers)" if labels[name] == "fixed depth" else ""
        sizes = f", with {_count(runs.n_params)} weights" if runs.n_params.notna().any() else ""
        models = f"Models: {listing(labels.values())}{sizes}. Each has {counted(len(experiment.seeds), 'seed')}."
        further = [
            f"“{words(name)}” by {level_name}"
            for name, level_name in zip(experiment.shifts, experiment.shift_level_names, strict=True)
        ]
        shifts = f"Further shifts: {listing(further)}. " if further else ""
        return f"{self._task(experiment)} {shifts}{models}".strip()

    def _task(self, experiment: Any) -> str:
        if pd.notna(experiment.same_data_as):
            other = self.results.experiment(experiment.same_data_as).title
            differing = f", but other {listing(experiment.differences)}" if len(experiment.differences) else ""
            return f"This has the task and training levels of {other}{differing}."
        levels = f"{_levels(experiment, experiment.train_levels)} in training"
        if len(experiment.shifted_levels):
            levels += f", and {_levels(experiment, experiment.shifted_levels)} under shift"
        return f"{experiment.about} Levels ({experiment.level_name}): {levels}."

    def appendix(self) -> Iterator[Block]:
        if findings := contrast_findings(self.results):
            title = "What depth and the equilibrium add"
            yield Block(name="gains", title=title, verdicts=Verdicts("contrasts", title, findings, whole=True))
        for own in self.results.experiments():
            name, (every, shown) = own.experiment, self._findings(own)
            if self._is_folded(own):
                yield self._block(own)
            yield Block(
                name=f"more-{name}",
                title=f"{own.title}: all verdicts and scores",
                verdicts=Verdicts(f"{name}-all-verdicts", f"{own.title}: all verdicts", every, True) if every else None,
                notes=() if self.results.hypotheses_lead() else self._controls(own),
                limits=[note for note in self._caveats(own, every) if note not in self._caveats(own, shown)],
                sheets=list(appendix.sheets(self.results, own)),
                places=["details"],
                experiment=name,
            )
        yield from appendix.FIGURES


def _count(values: pd.Series) -> str:
    return span(values.dropna(), "{:,.0f}".format)


def _levels(experiment: Any, levels: Sequence[float]) -> str:
    names = [level_text(experiment, level) for level in levels]
    return (
        f"{names[0]} to {names[-1]}" if len(names) > 2 and not len(experiment.domains) else listing(names or ["none"])
    )
