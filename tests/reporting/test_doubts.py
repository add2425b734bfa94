"""What the page says where seeds diverged, a look was a second one, or no bound is certified."""

import re
from html import unescape

import numpy as np

from deqlab.analysis.claims import corrected
from deqlab.experiments.bounds.claims import bound_claims
from tests.support.judging import hypothesis, judged, plan_of, rows_of
from tests.support.report import draw, render
from tests.support.tables import TABLES, write_tables

NAMES = {"title": "Mine", "level_name": "level", "about": "", "labels": ["A", "B"], "descriptions": ["", ""]}
EMPTY = {key: [] for key in ("train_levels", "own_metrics", "shifts", "shift_level_names")}


def text_of(results, folder):
    page = render(results, folder).read_text(encoding="utf-8")
    return " ".join(unescape(re.sub(r"<style>.*</style>|<[^>]*>", "", page, flags=re.DOTALL)).split())


def said(folder, lost=0, metric="accuracy", keeps_examples=True, **options):
    """`b` scores 30% in the seeds where `a` may diverge, and 60% in the last three. `a` scores 90%."""
    right = {"a": [900] * 7, "b": [300] * 4 + [600] * 3}
    scores = {name: (np.arange(1000) < np.array(own)[None, :, None]).astype(float) for name, own in right.items()}
    if metric == "diverged":
        scores = {name: 0 * own for name, own in scores.items()}
    scores["a"][:, :lost] = np.nan
    rows = rows_of(scores, metric)
    plan = plan_of("ab", range(7), **NAMES, **EMPTY) | {"hypotheses": {"mine": hypothesis(metric=metric, primary=True)}}
    kept = rows if keeps_examples else {"metrics": rows["metrics"]}
    tables, claims = judged([plan], kept, [("a", seed) for seed in range(lost)], **options)
    rows |= {name: table.to_pylist() for name, table in tables.items()} | {"claims": corrected(claims)}
    return text_of(write_tables(folder, rows), folder)


def test_an_interval_says_what_it_covers(tmp_path):
    assert all(part in said(tmp_path) for part in ("Not established on Mine", "covers seeds and examples"))
    assert "covers seeds alone; p" in said(tmp_path, keeps_examples=False)


def test_survivors_give_no_yes_and_the_quoted_means_are_theirs(tmp_path):
    text = said(tmp_path, lost=4)
    assert re.search(r"Unclear on Mine: 30\.0 ", text)
    assert re.search(r"90\.0% for A and 60\.0% for B", text)
    assert "A diverged in 4 of 7 seeds" in text


def test_the_quoted_share_that_diverged_counts_whole_seeds(tmp_path):
    assert re.search(r"57\.1% for A and 0\.0% for B", said(tmp_path, lost=4, metric="diverged"))


def test_a_withheld_claim_says_why(tmp_path):
    assert re.search(r"Not established on Mine: .{0,60} the report is partial", said(tmp_path, is_partial=True))


def test_a_run_without_a_certified_bound_has_its_figures_and_its_page(tmp_path):
    pair = {"dataset": "bytes", "architecture": "mine", "n_samples": 10}
    bound = pair | {"constants": "estimated", "actual_params": True, "n_params": 40, "bound": 600, "c_loss": 2}
    gap = pair | {"seed": 0, "gap": 3, "rms_gap": 3, "n_subsamples": 200, "n_held_out": 100}
    rows = {
        "bounds": [bound | {"form": form} for form in ("published", "corrected")],
        "gaps": [gap | {"weights": weights} for weights in ("random", "trained")],
        "reconstructions": [pair | {"method": "network", "radius": 1, "psnr": 20, "gap": 0.1}],
    }
    plan = {"datasets": ["bytes"], "architectures": ["mine"], "seeds": [0], "n_samples": [10], "mnist": []}
    rows["claims"] = corrected(
        list(bound_claims(plan, *(TABLES[name].of(rows[name]).to_pandas() for name in ("bounds", "gaps"))))
    )
    results = write_tables(tmp_path / "tables", rows)
    for name in ("bound_curves", "gaps"):
        assert [line for line in draw(name, results, tmp_path).axes[0].lines if "certified" in line.get_label()] == []
    text = text_of(results, tmp_path)
    assert "no network has a certified bound" in text
    assert not re.search(r"\bnan\b", text)
