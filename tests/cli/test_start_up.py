import subprocess
import sys

from tests.support.targets import echo, run_arguments, target

# Each of these would add milliseconds to every run.
NOT_NEEDED = {
    *("asyncio", "certifi", "difflib", "h11", "httpx", "hypercorn", "jinja2", "markdown_it"),
    *("PIL", "pydyf", "regex", "rich", "starlette", "structlog", "urllib.request", "yaml"),
    *("argus.dialects", "argus.harness", "argus.integration", "argus.providers", "argus.remote"),
    *("argus.run.searching", "argus.server", "argus.tap.tapped", "argus.testbed"),
    "importlib.metadata",
}


def test_a_plain_run_imports_only_what_it_needs(cli, serve):
    arguments = run_arguments(target(serve(echo).url))
    command = [sys.executable, "-X", "importtime", "-m", "argus.cli", *map(str, arguments)]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "argus.run.sender" in imported
    assert not imported & NOT_NEEDED
