import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a folder's report from disk. The test fails if the page has an error, lacks a file or uses the network."""
    pages, problems = [], []

    def go(folder, *, may_lack_files=False, **options):
        pages.append(page := browser.new_page(**{"viewport": {"width": 1000, "height": 700}} | options))
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))
        if not may_lack_files:
            page.on("requestfailed", lambda request: "ABORTED" in request.failure or problems.append(request.url))
        page.goto((folder / "report.html").absolute().as_uri())
        return page

    yield go
    for page in pages:
        page.close()
    assert not problems
