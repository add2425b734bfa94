"""The page of a user's own study, whole and partial."""

import io
import re

import pandas as pd
import pytest
from scipy import stats

from tests.support import browser
from tests.support.report import draw, render
from tests.support.study import TITLE, own_study

pytestmark = [browser.needs_a_browser, pytest.mark.xdist_group("study"), pytest.mark.filterwarnings("ignore:Glyph")]


def test_a_users_own_report(study, tmp_path):
    command = "/home/me/bin/deqlab run --configfile '/home/me/my studies/<own>.yaml' --config data_dir=/scratch/data"
    report = render(study.results, study.folder, command=command, departures=[("mnist.source", "few", "all")])
    with browser.opened(report, tmp_path) as page:
        answers = page.locator("#answers li").all_inner_texts()
        assert answers[0].startswith(
            f"Is accuracy higher for _mine than for DEQ, at the shifted levels?\n\nYes on {TITLE}"
        )
        assert re.search(r"only once scores (29\.\d|30\.\d)%, against (59\.\d|60\.\d)% for _mine", answers[0])
        assert "If both may iterate 256 times" in answers[0]
        assert ["differ in size: 4,000 weights against 1,000" in text for text in answers] == [0, 1, 0, 0]
        assert re.match(r"Hypothesis: DEQs <i>err</i> less.\s+Probably on Prices by site: a fall of 0\.1", answers[-1])

        browser.check_links_and_text(page, len(study.figures), claims=4)
        text = page.inner_text("body")
        assert not re.search(r"(?i)\bpapers?\b|Liang|Berkels|Gram|vacuous", text)
        assert "untied depth 4 has 4,000 weights, and DEQ 1,000" in text
        assert "8 jobs reused from elsewhere, at commit abc" in text
        assert "deqlab run --configfile '<own>.yaml' --config data_dir=data" in text

        scores = pd.read_csv(io.BytesIO(browser.download(page, "digits-top_margin.csv")))
        found = scores[(scores.level == "2.0") & (scores.variant == "gated")].iloc[0]
        values = study.results.table("metrics", metric="top_margin", variant="gated", level=2).value
        assert (found.ci_low, found.ci_high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
        assert r"gated 100\% \#1 & depth 1 \\" in browser.download(page, "digits-accuracy.tex").decode()

        browser.check_downloads(page, study.results.folder)
        browser.check_phone(page)
        browser.check_print(page)


def test_a_partial_report_says_so_on_its_first_screen(tmp_path):
    results = own_study(tmp_path / "tables", finished=[0])
    draw("accuracy", results, tmp_path)
    with browser.opened(render(results, tmp_path, missing=["train/digits/deq/1"]), tmp_path) as page:
        notice = page.get_by_text("This is a partial report")
        assert notice.bounding_box()["y"] < page.locator("#answers").bounding_box()["y"]
        assert page.inner_text("#answers").count("from too few seeds to judge") == 4
        browser.check_links_and_text(page, figures=1, claims=4)
        browser.check_downloads(page, results.folder)
        browser.check_phone(page)
        browser.check_print(page)


def test_a_report_of_no_finished_model(tmp_path):
    results = own_study(tmp_path / "tables", finished=[])
    for name in ("effects", "accuracy", "budgets", "gram", "probes", "training"):
        assert draw(name, results, tmp_path).axes == []
    assert render(results, tmp_path).read_text(encoding="utf-8").count("no seed has a result") >= 4
