"""Open reports in Chromium. A module that does so imports `chromium`, `visit` and `show`."""

from pathlib import Path

import pytest

from tests.reports.runs import write
from tests.support.chromium import chromium  # noqa: F401


@pytest.fixture
def visit(chromium):  # noqa: F811
    """Open a page, then check that it made no request, threw nothing and broke no policy."""
    contexts, complaints, requests = [], [], []

    def open_page(path, browser=None):
        contexts.append(chromium.new_context(**browser or {}))
        page = contexts[-1].new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.message))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(Path(path).absolute().as_uri())
        page.complaints = complaints
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert complaints == []
    assert len(requests) == len(contexts)


@pytest.fixture
def show(visit, tmp_path):
    def open_report(findings, browser=None, folder="run", **fields):
        write(tmp_path / folder, findings, **fields)
        return visit(tmp_path / folder / "report.html", browser)

    return open_report


def listed(page):
    return page.locator(".probe:visible .name code").all_inner_texts()


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def rows(page, probe):
    """The label and text of each row of a probe's first finding."""
    first = f"#probe-{probe} [data-verdict]:first-child > dl"
    return list(zip(texts(page, f"{first} > dt"), texts(page, f"{first} > dd"), strict=True))


def entry(page, name):
    """A framework entry's cells: what it is and why it has gaps, its result, then its figures."""
    return texts(page, f'[data-entry="{name}"] > *')
