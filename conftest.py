import os
import threading
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from tests.support.cli import Cli
from tests.support.server import Server

settings.register_profile(
    "argus",
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("argus")


@pytest.fixture(autouse=True)
def _clean_environment(monkeypatch):
    """A developer's own keys and proxies must not reach a test."""
    for name in list(os.environ):
        if name.upper().endswith(("_PROXY", "_API_KEY", "_BASE_URL")) or name.startswith("ARGUS_"):
            monkeypatch.delenv(name)


@pytest.fixture
def serve():
    """Start a loopback server for `handler(request) -> response`, until the test ends."""
    with ExitStack() as servers:
        yield lambda handler, **options: servers.enter_context(Server(handler, **options))


@pytest.fixture
def hold():
    """An event that handlers wait on to hang. It is set when the test ends."""
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with Cli(capsys) as runner:
        yield runner
