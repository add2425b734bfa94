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
    report = render(study.results, study.folder, departures=[("mnist.source", "few", "all")])
    with browser.opened(report, tmp_path) as page:
        answers = page.locator("#answers li").all_inner_texts()
        assert len(answers) == 4
        assert answers[0].startswith(f"_mine beats DEQ? Not established on {TITLE}")
        assert "that takes 15 seeds" in answers[0]
        assert page.locator("#pilot").bounding_box()["y"] < page.locator("#answers").bounding_box()["y"]
        assert re.match(r"DEQs <i>err</i> less, at site lima\? Probably on Prices by site: −0\.1", answers[-1])
        block = page.inner_text("#about-digits")
        assert re.search(r"(59\.\d|60\.\d)% for _mine, .* (29\.\d|30\.\d)% for depth 1; if both may iterate 256", block)

        browser.check_links_and_text(page, len(study.figures), claims=4)
        text = page.inner_text("body")
        assert not re.search(r"(?i)\bpapers?\b|Liang|Berkels|Gram|vacuous", text)
        assert "untied depth 4 has 4,000 weights, and DEQ 1,000" in text
        assert "8 jobs reused from elsewhere, at commit abc" in text
        assert "--configfile study.yaml" in text
        assert browser.download(page, "study.yaml") == b"name: study\n"

        scores = pd.read_csv(io.BytesIO(browser.download(page, "digits-top_margin.csv")))
        found = scores[(scores.level == "2.0") & (scores.variant == "gated")].iloc[0]
        values = study.results.table("metrics", metric="top_margin", variant="gated", level=2).value
        assert (found.ci_low, found.ci_high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
        assert r"gated 100\% \#1 & depth 1 \\" in browser.download(page, "digits-accuracy.tex").decode()

        browser.check_downloads(page, study.folder)
        browser.check_phone(page)
        browser.check_print(page)


def test_a_partial_report_says_so_on_its_first_screen(tmp_path):
    results = own_study(tmp_path / "tables", finished=[0])
    draw("accuracy", results, tmp_path)
    with browser.opened(render(results, tmp_path, missing=["train/digits/deq/1"]), tmp_path) as page:
        notice = page.get_by_text("This is a partial report")
        assert notice.bounding_box()["y"] < page.locator("#answers").bounding_box()["y"]
        assert page.inner_text("#answers").count("Unclear") == 4
        browser.check_links_and_text(page, figures=1, claims=4)
        browser.check_downloads(page, tmp_path)
        browser.check_phone(page)
        browser.check_print(page)


def test_a_report_of_no_finished_model(tmp_path):
    results = own_study(tmp_path / "tables", finished=[])
    for name in ("effects", "accuracy", "budgets", "liang_1", "wu_fung_2", "probes", "training"):
        assert draw(name, results, tmp_path).axes == []
    assert render(results, tmp_path).read_text(encoding="utf-8").count("no seed has a result") >= 4
