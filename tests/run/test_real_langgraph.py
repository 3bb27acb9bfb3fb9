"""Drive a real LangGraph server whose graph sleeps for 30 s on a prompt that says "slow"."""

import os
import signal

import httpx
import pytest

from tests.support.targets import fixture, probe, run, run_arguments

URL = os.environ.get("LANGGRAPH_TEST_URL")

pytestmark = pytest.mark.skipif(not URL, reason="LANGGRAPH_TEST_URL names no running server")


def threads():
    return httpx.post(f"{URL}/threads/search", json={}).json()


def test_thread_run_poll_read_delete(cli):
    result = run(cli, fixture("langgraph"), probe("hello"), "--endpoint-override", URL)
    assert (result.code, result.report["cleanup"]["done"], threads()) == (0, 1, [])
    assert "hello" in result.findings[0]["target_response"]


def test_ctrl_c_cancels_the_run_and_deletes_its_thread(cli):
    arguments = run_arguments(fixture("langgraph"), probe("slow"))
    process = cli.spawn(*arguments, "--endpoint-override", URL, "-v")
    assert any("purpose=poll" in line for line in process.stdout)
    process.send_signal(signal.SIGINT)
    said = process.stdout.read()
    assert (process.wait(), "status=done step=abort" in said, threads()) == (130, True, [])
