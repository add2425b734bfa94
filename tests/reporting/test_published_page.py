"""The published page stays short enough to read, and speaks to a newcomer."""

import re

from tests.support import browser
from tests.support.published import PUBLISHED, RESULTS

pytestmark = browser.needs_a_browser


def test_the_page_as_it_opens(tmp_path):
    report = PUBLISHED / "report.html"
    assert report.stat().st_size <= 6_000_000
    with browser.opened(report, tmp_path) as page:
        assert page.evaluate("document.documentElement.scrollHeight") <= 10 * browser.DESKTOP["height"]
        for part, screens in (("#answers", 1), ("#replication", 2)):
            box = page.locator(part).bounding_box()
            assert box["y"] + box["height"] <= screens * browser.DESKTOP["height"]
        assert page.locator("#replication th a[href^='#figure-']").count() == len(RESULTS.table("replication"))
        assert page.locator("#redrawn figure").count() == 6
        assert page.locator(".verdicts tbody td:last-child:not(:has(a))").count() == 0
        text = page.inner_text("body")
        assert len(text.split()) <= 3300
        assert re.findall(r"\w+_\w+|znver\d", text) == []
        browser.check_links_and_text(page, page.locator("figure").count(), len(RESULTS.table("claims")))
        assert re.findall(r"(?i).{30}\bthe paper\b", page.inner_text("body")) == []
        assert {"KL", "data-free"} <= set(page.locator("#certificate-details dfn").all_inner_texts())
        assert "distribution of weights" not in text  # a prior of images is not a certificate's
        browser.check_phone(page)
        assert browser.check_print(page) <= 15
