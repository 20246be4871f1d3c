import os
import shutil

import pytest

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page. The test fails if it logs anything, opens a dialog or requests another file."""
    context, events = browser.new_context(permissions=["clipboard-read", "clipboard-write"]), []
    context.set_default_timeout(15_000)
    file = tmp_path / "shown.html"

    def open_page(html):
        file.write_text(html, "utf-8")
        page = context.new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: events.append(what))
        page.on("request", lambda request: request.url == file.as_uri() or events.append(request.url))
        page.goto(file.as_uri())
        return page

    yield open_page
    context.close()
    assert events == []
