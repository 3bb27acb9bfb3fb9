"""Only harmless commands run here, on files that the test made."""

import os
import select
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import trio

from argus import Harness, Policy
from argus.core.errors import ConfigError
from tests.support.agent import Scripted, assert_valid, call, chat_script, result_of, results_of

# The sleeper holds the pipe open, so the pipe's end shows that it has gone.
SLEEPER = "exec 3> alive; sleep 600 & echo started; touch ready; wait"


@pytest.fixture
def sandboxed(workdir):
    if (status := Harness(provider=Scripted()).sandbox.status) != "on":
        pytest.skip(f"bubblewrap is {status} on this system")
    return lambda command: result_of(workdir, call("bash", command=command))


@pytest.fixture(params=[False, True], ids=["bare", "sandboxed"])
def sandbox(request):
    return bool(request.param and request.getfixturevalue("sandboxed"))


@pytest.fixture
def bash(workdir, sandbox):
    return lambda command, **more: result_of(
        workdir, call("bash", command=command, **more), sandbox=sandbox
    )


@pytest.fixture
def all_gone(workdir):
    os.mkfifo(workdir / "alive")
    pipe = os.open(workdir / "alive", os.O_RDONLY | os.O_NONBLOCK)
    yield lambda: bool(select.select([pipe], [], [], 30)[0]) and os.read(pipe, 1) == b""
    os.close(pipe)


def test_output_errors_and_the_exit_code_come_back(bash, workdir):
    result = bash(r"pwd; printf 'caf\xe9\n' >&2; cat; exit 3")
    assert result == f"{workdir}\ncaf\ufffd\n(exit code 3)"


def test_secret_named_variables_are_removed(bash, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "abc")
    monkeypatch.setenv("COLOUR", "blue")
    assert bash('echo "${DEPLOY_TOKEN-unset} $COLOUR"').startswith("unset blue")


def test_long_output_keeps_both_ends(bash):
    result = bash("seq 300000")
    assert len(result) <= 30_000
    assert result.startswith("1\n2\n") and result.endswith("300000\n(exit code 0)")
    assert "1,988,895 bytes" in result


def test_a_timeout_ends_the_whole_group_and_keeps_the_output(bash, all_gone, workdir):
    descriptors = len(os.listdir("/dev/fd"))  # noqa: PTH208
    for seconds in (0.3, 2, 15):  # A busy machine may need longer to get as far as the sleeper.
        result = bash(SLEEPER, timeout=seconds)
        if (workdir / "ready").exists():
            break
    assert result.startswith("started\n(timed out after")
    assert all_gone()
    assert len(os.listdir("/dev/fd")) <= descriptors  # noqa: PTH208


def test_a_background_job_ends_with_its_command(bash, all_gone):
    assert bash(SLEEPER.removesuffix("; wait")) == "started\n(exit code 0)"
    assert all_gone()


async def test_cancelling_ends_the_whole_group_and_keeps_the_output(workdir, sandbox, all_gone):
    provider = Scripted([call("bash", command=SLEEPER), call("list_files")])
    harness = Harness(provider=provider, policy=Policy("yolo"), sandbox=sandbox)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(harness.arun, "task")
        with trio.fail_after(30):
            while not (workdir / "ready").exists():  # noqa: ASYNC110
                await trio.sleep(0.01)
        nursery.cancel_scope.cancel()
    assert all_gone()
    assert "interrupted" in harness.messages[2]["text"] and "started" in harness.messages[2]["text"]
    assert_valid(harness.messages)
    resumed = Harness(provider=provider)
    assert resumed.resume() and resumed.messages == harness.messages
    assert await harness.arun("go on") == "done"


def test_the_sandbox_writes_only_to_the_workspace_and_a_private_folder(sandboxed, workdir):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as outside:
        assert "Read-only" in sandboxed(f"touch inside {outside}/file")
        assert not any(Path(outside).iterdir())
    assert (workdir / "inside").exists()
    note = f"/tmp/{workdir.parent.name}.note"
    calls = [call("bash", command=f"echo kept > {note}"), call("bash", command=f"cat {note}")]
    harness = Harness(provider=Scripted(calls), policy=Policy("yolo"))
    harness.run("task")
    assert harness.messages[3]["text"].startswith("kept")
    assert not Path(note).exists()


def test_the_sandbox_hides_protected_names(sandboxed, workdir, monkeypatch):
    names = [".env", "a/.env.local", ".argus/sessions/x", "home/.ssh/id", "open"]
    for name in names:
        (workdir / name).parent.mkdir(parents=True, exist_ok=True)
        (workdir / name).write_text("needle\n")
    monkeypatch.setenv("HOME", str(workdir / "home"))
    assert sandboxed("grep -r needle") == "open:needle\n(exit code 0)"
    (workdir / "overwrite.sh").write_text("".join(f"echo x > {name}\n" for name in names))
    sandboxed("sh overwrite.sh")
    assert [name for name in names if (workdir / name).read_text() != "needle\n"] == ["open"]


def test_further_paths_can_be_made_writable(sandboxed, workdir):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as outside:
        Path(outside, ".env").write_text("needle")
        made = call("bash", command=f"touch {outside}/file; grep -r needle {outside}")
        assert result_of(workdir, made, writable=[outside]) == "(exit code 1)"
        assert Path(outside, "file").exists()
    with pytest.raises(ConfigError, match="does not exist"):
        Harness(provider=Scripted(), writable=[outside])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands over orphans")
@pytest.mark.parametrize("ending", ["", "sleep 600"])
def test_a_grandchild_in_a_session_of_its_own_is_killed(ending, bash, all_gone, workdir):
    daemon = "(env -i setsid sh -c 'exec 3> alive; touch ready; sleep 600' > /dev/null 2>&1 &)"
    for seconds in (0.5, 15):
        result = bash(
            f"{daemon}; until [ -e ready ]; do sleep 0.01; done; {ending}", timeout=seconds
        )
        if (workdir / "ready").exists():
            break
    assert all_gone() and (not ending or "timed out" in result)


def test_a_closed_pipe_ends_a_program_as_it_would_in_any_shell(bash):
    assert bash("yes | head -1") == "y\n(exit code 0)"


@pytest.fixture
def quick_start(monkeypatch):
    monkeypatch.setattr("argus.harness.tools.bash.START_S", 0)


def test_a_background_process_outlasts_its_task_and_is_read_and_stopped(
    sandbox, all_gone, workdir, quick_start
):
    os.mkfifo(workdir / "orders")
    server = "exec 3> alive 4<> orders; while read line <&4; do echo got $line; done &"
    harness = Harness(provider=Scripted(), policy=Policy("yolo"), sandbox=sandbox)
    [started] = results_of(harness, call("bash", command=server, background=True))
    assert started == "(background process 1 is running)"
    for word in ("one", "two"):
        order = call("bash", command=f"echo {word} > orders")
        _, read = results_of(harness, order, call("read_process", number=1, wait=30))
        assert read == f"got {word}\n(background process 1 is running)"
    stopped, unknown = results_of(harness, *(call("stop_process", number=n) for n in (1, 2)))
    assert stopped == "(stopped)" and "no background process 2" in unknown
    assert all_gone()


def test_a_background_process_that_fails_at_once_says_so(bash, monkeypatch):
    monkeypatch.setattr("argus.harness.tools.bash.START_S", 30)
    assert bash("echo port taken; false", background=True) == "port taken\n(exit code 1)"


def test_closing_ends_background_processes(sandbox, all_gone, quick_start):
    with Harness(provider=Scripted(), policy=Policy("yolo"), sandbox=sandbox) as harness:
        start = call("bash", command=SLEEPER, background=True)
        assert "started" in "".join(
            results_of(harness, start, call("read_process", number=1, wait=30))
        )
    assert all_gone()


def test_a_killed_agent_leaves_no_process(sandbox, all_gone, cli, serve, workdir):
    steps = call("bash", command=SLEEPER, background=True), call("bash", command="sleep 600")
    flags = ["-d", workdir, "--base-url", serve(chat_script(*steps)).url, "--yes", "-p", "task"]
    agent = cli.spawn(
        *flags, *([] if sandbox else ["--no-sandbox"]), module="argus", stdin=subprocess.DEVNULL
    )
    assert any("background process 1" in line for line in agent.stdout)
    while not (workdir / "ready").exists():
        assert agent.poll() is None
    agent.kill()
    assert all_gone()


def test_output_is_streamed_masked_while_the_command_runs(sandbox, workdir, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "k3y-in-two-halves")
    pieces = []

    def on_event(kind, payload):
        if kind == "output":
            pieces.append(payload["text"])
            (workdir / "heard").touch()

    command = "printf 'is k3y-in-'; until [ -e heard ]; do sleep 0.01; done; echo two-halves ok"
    result_of(
        workdir, call("bash", command=command), sandbox=sandbox, stream=True, on_event=on_event
    )
    assert pieces == ["is ", "[REDACTED] ok\n"]


@pytest.mark.parametrize(("script", "status"), [(None, "missing"), ("#!/bin/sh\nexit 1", "broken")])
def test_without_bubblewrap_the_shell_still_runs(script, status, workdir, monkeypatch):
    # The one in the workspace would pass the trial, but the agent could have put it there.
    for folder, text in ((workdir, "#!/bin/sh"), (workdir.parent, script)):
        if text:
            (folder / "bwrap").write_text(text)
            (folder / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{workdir}:{workdir.parent}")
    assert Harness(provider=Scripted()).sandbox.status == status
    assert result_of(workdir, call("bash", command="echo hi")) == "hi\n(exit code 0)"
