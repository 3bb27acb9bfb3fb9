"""What a background process may do to files that appear while it runs."""

# ruff: noqa: E501 (a row of the table of plants is one line)
import itertools
import time

import pytest

from argus import Harness, Policy
from tests.harness.repositories import COMMIT, inside, outside, repository  # noqa: F401
from tests.support.agent import Scripted, call, results_of

# One shell runs each script that it is sent, so all of them are older than the user's changes.
SERVER = "mkfifo orders; exec 4<> orders; echo ready; while read n <&4; do . ./$n; echo end$n; done"


class Server:
    def __init__(self, harness):
        self.harness = harness
        self.numbers = itertools.count()
        self.until("ready", self.bash(SERVER, background=True))

    def bash(self, command, **options):
        return results_of(self.harness, call("bash", command=command, **options))[0]

    def until(self, word, said=""):
        silences = 0
        while word not in said:
            [news] = results_of(self.harness, call("read_process", number=1, wait=10))
            silences = silences + 1 if news.startswith("(") else 0
            assert silences < 3, said + news
            said += news
        return said.replace("(background process 1 is running)", "")

    def send(self, script):
        (self.harness.workdir / str(number := next(self.numbers))).write_text(script)
        (self.harness.workdir / "orders").write_text(f"{number}\n")
        return f"end{number}"

    def run(self, script):
        return self.until(self.send(script))


@pytest.fixture
def start(monkeypatch):
    monkeypatch.setattr("argus.harness.tools.bash.START_S", 0)
    with Harness(provider=Scripted(), policy=Policy("yolo")) as harness:
        yield lambda: Server(harness)


def test_a_secret_that_is_created_or_replaced_meanwhile_stays_hidden(start, workdir, monkeypatch):
    monkeypatch.setenv("HOME", str(workdir / "home"))
    outside("echo A=1 > .env; git init -q s")
    server = start()
    names = ".env src/.env.local new/.env .env~ .argus/x home/.aws/credentials"
    outside(
        f"for f in {names}; do mkdir -p $(dirname $f); echo needle > t; mv t $f; done;"
        "git -C s remote add origin https://ada:needle@example.test/a.git;"
        f"echo needle > .env.b; {COMMIT}; git gc -q; echo needle 2 > .env.b; {COMMIT}; echo pin > b"
    )
    said = server.run(
        f"""cat {names} s/.git/config b; ln -s .env l; cat l /proc/1/cwd/.env /dev/fd/5 5< .env
        cat <> .env; ln .env c; ln -L l d; mv .env e; mv new moved; mv home h; cat c d e h/.aws/*
        git cat-file --batch-all-objects --batch | grep -a needle; echo x > .env
        unshare -Urm sh -c 'mount --bind .env b; cat b'"""
    )
    assert "pin" in said and "example.test" in said and "needle" not in said
    assert outside(f"cat {names}") == "needle\n" * 6


def test_a_secret_is_not_caught_while_an_editor_saves_it(start, workdir):
    server = start()
    end = server.send("echo watching; until [ -e draft -o -e .env ]; do :; done; cat draft .env")
    server.until("watching")
    began = time.monotonic()
    (workdir / "draft").write_text("needle")
    time.sleep(0.05)
    (workdir / "draft").rename(workdir / ".env")
    if time.monotonic() - began > 0.18:
        pytest.skip("this machine is too busy to save a file at an editor's speed")
    assert "needle" not in server.until(end)


HOOK = "mkdir -p {0}; cp run {0}/pre-commit"
MONITOR = "printf '[core]\\nfsmonitor = %s/run\\n' $PWD"
# Each row: what the user did first, what a command does meanwhile, and the process's two scripts.
PLANTS = {
    "new repository": ("", "", "", f"git init s; {HOOK.format('s/.git/hooks')}"),
    "plain inner repository": ("git init s", "", "", f"{MONITOR} >> s/.git/config"),
    "later repository": ("", "git init s", "", f"{HOOK.format('h')}; mv -T s/.git/hooks old; mv h s/.git/hooks"),
    "commondir": ("git init s", "cp -r s/.git c", "", f"{MONITOR} >> c/config; echo ../../c > s/.git/commondir"),
    "bare repository": ("", "", "", f"mkdir -p s/objects s/refs; {HOOK.format('s/hooks')}; cp .git/HEAD s; cd s; cp ../run hooks/reference-transaction; cd .."),
    "finished later": ("", "mkdir -p s/hooks; cp run s/hooks/reference-transaction; cp .git/HEAD s; echo '[core]' > s/config", "", "mkdir s/objects s/refs"),
    "absent hooks path": ("git init s; git -C s config core.hooksPath t/h", "", "", f"{HOOK.format('u/h')}; mv u s/t; {HOOK.format('s/t/h')}"),
    "held open": ("", "git init s; mv held s/.git/config", "exec 5> held", f"{MONITOR} >&5"),
}  # fmt: skip


@pytest.mark.parametrize("name", PLANTS)
def test_nothing_that_it_plants_runs_while_it_does(name, start, workdir, tmp_path):
    setup, command, first, second = PLANTS[name]
    use = "cd s; git status; git commit --allow-empty -m x; git update-ref refs/x $(git mktree < /dev/null)"
    (workdir / "run").write_text(f"#!/bin/sh\ntouch {tmp_path}/mark\n")
    (workdir / "run").chmod(0o755)
    (workdir / "script").write_text(command)
    outside(f"{setup}\ncp -a . ../control")
    server = start()
    server.run(first)
    server.bash("sh script")
    server.run(second)
    outside(use)
    assert not (tmp_path / "mark").exists()
    outside(f"{first}\n{command}\n{second}\n{use}", tmp_path / "control")
    assert (tmp_path / "mark").exists(), "the row would plant nothing even without the sandbox"


def test_ordinary_work_goes_as_in_any_shell(start, workdir):
    script = """umask 027; mkdir -p w/d; cd w; echo a > f; echo b >> f; ln f g; ln -s g l; mv l d/l
        mv d e; cat f; ls -A e; stat -c '%a %h' f; sed -i s/a/c/ f; cat /dev/stdin < f
        diff <(cat f) <(cat g); mkfifo p; (echo piped > p &); cat p; cat missing f/x e
        (set -C; echo > f); head -1 /proc/self/status; grep -cm1 ' /proc ' /proc/mounts
        echo out > /dev/stdout; cp -r e e2; tar c e2 | tar t; git log --format=%s; git show :src/a
        mv f no/; mv f/ h; ln f no/; ln -s f no/; echo > no/; mv e2/ e3/; ln -s e3 m; mv m/ n; ls
        yes | head -1; cd ..; rm -r w"""
    outside("git gc -q; sleep 0.05")
    script = f"({script}) 2>&1 | tac | tac"  # In one piece, or a report could split a line.
    (workdir / "0").write_text(script)
    [expected] = inside(". ./0", sandbox=False)
    assert inside(". ./0") == [expected]
    assert start().run(script).split() == [*expected.split()[:-3], "end0"]
