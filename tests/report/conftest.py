import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's page, or a page that was written, and fails on any console message, dialog or request."""
    page = browser.new_page(viewport={"width": 1280, "height": 800}, permissions=["clipboard-read", "clipboard-write"])
    trouble = []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: trouble.append(str(what)))
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))

    def opened(result=None):
        if result is not None:
            result.save_html(tmp_path / "page.html")
        assert (tmp_path / "page.html").stat().st_size < 1e6
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield opened
    page.close()
    assert not trouble
