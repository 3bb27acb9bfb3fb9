"""Only harmless commands run here, on files that the test made."""

import os
import select
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import trio

from argus import Harness, Policy
from tests.support.agent import Scripted, assert_valid, call, result_of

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
    names = [".env", "a/.env.local", ".argus/sessions/x", ".git/config", "home/.ssh/id", "open"]
    for name in names:
        (workdir / name).parent.mkdir(parents=True, exist_ok=True)
        (workdir / name).write_text("needle\n")
    monkeypatch.setenv("HOME", str(workdir / "home"))
    assert sandboxed("grep -r needle") == "open:needle\n(exit code 0)"
    (workdir / "overwrite.sh").write_text("".join(f"echo x > {name}\n" for name in names))
    sandboxed("sh overwrite.sh")
    assert [name for name in names if (workdir / name).read_text() != "needle\n"] == ["open"]


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
@pytest.mark.parametrize("folder", [".", "package"])
def test_the_sandbox_hides_a_secret_that_was_once_committed(folder, sandboxed):
    # Not under /tmp, which the sandbox replaces whole.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as repository:
        commit = "git -c user.name=a -c user.email=a@example.com commit -qm first"
        setup = f"git init -q; echo needle > .env.local; git add -f .; {commit}"
        subprocess.run(setup, shell=True, check=True, cwd=repository)
        look = call("bash", command=f"git log -p; grep -r needle {repository}")
        workspace = Path(repository, folder)
        assert result_of(workspace, look, sandbox=False).count("needle") == 2
        assert "needle" not in result_of(workspace, look)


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
