"""Real processes, real signals, and a service that must end empty."""

import os
import pty
import signal
import subprocess
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from argus.core.journal import read_journal
from fixtures.vendors import TOKEN, VendorA, with_abort
from tests.support.cli import read_json
from tests.support.targets import (
    PENDING,
    changed,
    fixture,
    material_probe,
    polling,
    probe,
    run_arguments,
    scripted,
    target,
)

# The request, in a run of two attempts, during which the signal comes.
PHASES = {
    "run setup": 1,
    "attempt setup": 2,
    "submit": 3,
    "poll": 4,
    "attempt undo": 6,
    "run undo": 12,
}
SIGNALS = {
    "SIGINT": ([signal.SIGINT], 130),
    "SIGTERM": ([signal.SIGTERM], 143),
    "two signals": ([signal.SIGINT, signal.SIGTERM], 130),
    "SIGKILL": ([signal.SIGKILL], -signal.SIGKILL),
}


class Stalled:
    """Carries out one request, but holds its reply back until released."""

    def __init__(self, service, position):
        self.service, self.position = service, position
        self.reached, self.released = threading.Event(), threading.Event()

    def __call__(self, seen):
        answer = self.service(seen)
        self.position -= 1
        if not self.position:
            self.reached.set()
            self.released.wait(60)
        return answer


@pytest.fixture
def stall(cli, serve, monkeypatch):
    monkeypatch.setenv("VENDOR_A_API_KEY", TOKEN)

    def start(position, **options):
        service = Stalled(VendorA(), position)
        cli.callback(service.released.set)
        document = changed(
            with_abort(fixture("vendor_a_threads")), "transport.timeout.cleanup_grace_s", 60
        )
        arguments = run_arguments(document, material_probe(2))
        process = cli.spawn(*arguments, "--endpoint-override", serve(service).url, "-v", **options)
        assert service.reached.wait(60)
        return process, service

    return start


def await_interrupt(process):
    assert any("interrupt" in line for line in process.stdout)


@pytest.mark.parametrize("phase", PHASES)
@pytest.mark.parametrize("kind", SIGNALS)
def test_a_signal_in_any_phase_leaves_nothing_unreported(cli, stall, phase, kind):
    numbers, code = SIGNALS[kind]
    process, service = stall(PHASES[phase])
    vendor, graceful = service.service, kind in ("SIGINT", "SIGTERM")
    for number in numbers:
        process.send_signal(number)
        if number != signal.SIGKILL:
            await_interrupt(process)
    if graceful:
        service.released.set()
    said = process.stdout.read()
    assert (process.wait(60), Path("out/run.json").exists()) == (code, False)
    assert kind == "SIGKILL" or "argus-probe resume out" in said
    if graceful:
        assert vendor.objects == {}
        assert phase not in ("submit", "poll") or vendor.runs["run-0004"]["stopped"]
    elif kind == "two signals":
        assert all(name in said or "{source_id}" in said for name in vendor.objects)
    service.released.set()

    # Only the source's id comes from the service, so only it can be lost.
    lost = {"source-0001"} if phase == "run setup" and not graceful else set()
    cleaned = cli("cleanup", "out")
    assert (cleaned.code, set(vendor.objects), "{source_id}" in cleaned.out) == (
        len(lost),
        lost,
        bool(lost),
    )
    assert phase != "poll" or vendor.runs["run-0004"]["stopped"]
    assert (cli("resume", "out").code, set(vendor.objects)) == (len(lost), lost)
    assert read_json("out/run.json")["counts"]["pass"] == 2


def test_a_closed_terminal_never_skips_cleanup(stall):
    ours, theirs = pty.openpty()
    process, service = stall(PHASES["poll"], stdout=theirs, stderr=theirs)
    os.close(theirs)
    os.close(ours)
    process.send_signal(signal.SIGHUP)
    assert (process.wait(60), service.service.objects) == (129, {})


def test_a_broken_pipe_changes_nothing(stall):
    process, service = stall(PHASES["poll"])
    process.stdout.close()
    service.released.set()
    assert (process.wait(60), service.service.objects) == (0, {})


def test_a_terminal_shows_a_live_bar(cli, serve, monkeypatch):
    service = Stalled(scripted({"status": "done", "result": "x"}), 2)
    cli.callback(service.released.set)
    ours, theirs = pty.openpty()
    cli.callback(os.close, ours)
    arguments = run_arguments(target(serve(service).url), material_probe(2))
    monkeypatch.setenv("TERM", "xterm")
    process = cli.spawn(*arguments, stdout=theirs, stderr=subprocess.DEVNULL)
    os.close(theirs)
    drawn = b""
    while b"1 pass" not in drawn:
        drawn += os.read(ours, 4096)
    service.released.set()
    assert (b"1/2" in drawn, process.wait(60)) == (True, 0)


def test_a_cancelled_version_1_poll_records_its_detached_job(cli, serve):
    service = Stalled(scripted({"id": "j1"}, PENDING), 2)
    cli.callback(service.released.set)
    server = serve(service)
    process = cli.spawn(*run_arguments(target(server.url, delivery=polling(server.url))))
    assert service.reached.wait(60)
    process.send_signal(signal.SIGINT)
    assert (process.wait(60), len(server.requests)) == (130, 2)
    *_, (_, last) = read_journal(Path("out/journal.jsonl"))
    assert (last["attempt"], last["transport_diagnostics"]) == (
        "p:1",
        {"job_detached": True, "run_id": "j1"},
    )


def holders_of(text):
    """The processes whose environment or arguments have `text`."""
    found = []
    for file in (*Path("/proc").glob("[0-9]*/environ"), *Path("/proc").glob("[0-9]*/cmdline")):
        with suppress(OSError):
            found += [file.parent.name] * (text.encode() in file.read_bytes())
    return found


@pytest.mark.parametrize(
    ("kind", "fields", "name"),
    [
        ("command", {"sandbox": True}, "SIGINT"),
        ("command", {"sandbox": False}, "two signals"),
        ("command", {"sandbox": True}, "SIGKILL"),
        ("command", {"sandbox": False}, "SIGKILL"),
        ("mcp_server", {}, "SIGTERM"),
        ("mcp_server", {}, "SIGKILL"),
    ],
)
def test_a_program_leaves_no_process_folder_or_secret(
    cli, serve, tmp_path_factory, monkeypatch, kind, fields, name
):
    scratch, secret, running = tmp_path_factory.mktemp("tmp"), uuid.uuid4().hex, threading.Event()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setenv("AGENT_KEY", secret)
    url = serve(lambda seen: running.set() or {}).url
    stubborn = f"trap '' TERM INT; env >&2; setsid sleep 90 & curl -s {url}; sleep 90"
    document = {"kind": kind, "command": ["sh", "-c", stubborn], "env": ["AGENT_KEY"], **fields}
    own = probe(**({"files": {"a": "b"}} if kind == "command" else {"server": "tools"}))
    process, (numbers, code) = cli.spawn(*run_arguments(document, own), "-v"), SIGNALS[name]
    assert running.wait(60) and list(scratch.iterdir())
    for number in numbers:
        process.send_signal(number)
    said = process.communicate(timeout=60)[0]
    for _ in range(600 if name == "SIGKILL" else 0):
        if not list(scratch.iterdir()):
            break
        time.sleep(0.05)
    assert (process.returncode, holders_of(secret), list(scratch.iterdir())) == (code, [], [])
    assert secret not in said + "".join(file.read_text() for file in Path("out").iterdir())
