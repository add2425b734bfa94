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
        first_screen = page.locator("header").bounding_box()
        assert first_screen["y"] + first_screen["height"] <= browser.DESKTOP["height"]
        text = page.inner_text("body")
        assert len(text.split()) <= 3300
        assert re.findall(r"\w+_\w+|znver\d", text) == []
        browser.check_links_and_text(page, page.locator("figure").count(), len(RESULTS.table("claims")))
        browser.check_phone(page)
        assert browser.check_print(page) <= 15
