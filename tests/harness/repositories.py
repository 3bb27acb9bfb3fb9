"""A throwaway repository, and commands in it: the user's outside the sandbox, others inside."""

import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from argus import Harness, Policy
from tests.support.agent import Scripted, call, results_of

SECRET = "plum-7391-harbour"
COMMIT = "git add -A && git commit -qm next"


def outside(command, folder="."):
    done = subprocess.run(
        command, shell=True, cwd=folder, capture_output=True, text=True, errors="replace"
    )
    return done.stdout + done.stderr


def inside(*commands, folder=".", **options):
    harness = Harness(folder, provider=Scripted(), policy=Policy("yolo"), **options)
    return results_of(harness, *(call("bash", command=command) for command in commands))


def meanwhile(first, user, then=""):
    """One command runs the script `first`, waits while the user works, and goes on with `then`."""
    Path("paused").write_text(
        f"{first}\n: > $1/waiting; until [ -e $1/go ]; do sleep 0.01; done\n{then}"
    )
    with ThreadPoolExecutor() as pool:
        command = pool.submit(inside, "bash paused $PWD")
        while not Path("waiting").exists():
            assert not command.done(), command.result()
            time.sleep(0.01)
        outside(user)
        Path("go").touch()
        return command.result()[0]


@pytest.fixture(autouse=True)
def repository(workdir, tmp_path, monkeypatch):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    if (status := Harness(provider=Scripted()).sandbox.status) != "on":
        pytest.skip(f"bubblewrap is {status} on this system")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Ada")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "ada@example.com")
    outside(f"git init -qb main; mkdir src; echo one > src/a; echo KEY= > .env.example; {COMMIT}")
