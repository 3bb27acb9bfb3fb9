"""Headless Chromium for tests. Import the `chromium` fixture into the module that needs it."""

import os
import shutil
from contextlib import contextmanager

import pytest

# Without these, Chromium calls its maker's services at every start.
QUIET_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def program(name, package):
    """Skip the test without it, except in CI, where a skip would hide the gap."""
    if path := shutil.which(name):
        return path
    reason = f"{name} is not on PATH. Install it, e.g. with `apt-get install {package}`."
    return pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)


def chromium_path():
    return program("chromium", "chromium")


@contextmanager
def launch():
    from playwright.sync_api import sync_playwright

    path = chromium_path()
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=QUIET_FLAGS) as browser,
    ):
        yield browser


# Not for the session: Playwright keeps an asyncio loop running in this thread while it is open.
@pytest.fixture(scope="module")
def chromium():
    with launch() as browser:
        yield browser
