"""Commands here are only ever classified. None is run."""

import subprocess

import pytest

from argus import Harness
from argus.harness.shell.plain import scope_of, simple_commands
from tests.support.agent import Scripted

READS = r"""
ls
ls -la src 2>&1
pwd && ls *.py
cat a.py | head -n 5
cd . && wc -l src/*.py; tail -3 a.py
grep -n "def .*(" a.py 2>/dev/null || echo none
find . -name '*.py' -not -path './.git/*'
git status
git status --short --branch
git --no-pager diff --stat HEAD~1 -- src
git log --oneline -5
git show HEAD:a.py
git branch -a
"""
OTHERS = r"""
ls > list
ls; touch a
ls & touch a
ls $(touch a)
ls "`touch a`"
ls # comment
A=1 ls
./ls
ls /etc
ls ~
ls ..
ls .*
cat $HOME/x
cat {a,/etc/hosts}
cat out/file
cat */file
cat env-link
cat e*
cat < a.py
cat \/etc/hosts
head -c 5 a.py
tail -f a.py
grep -R x .
grep -r x .
grep -o . a.py
grep -f/etc/hosts a.py
grep x -*
find . -delete
find . -exec ls ';'
find -L . -name x
find / -name x
sort -o a.py a.py
cd src && ls
git -c core.pager=x log
git -C src status
git diff --output=x
git diff --no-index a.py /etc/hosts
git diff . src
git diff --ext-diff
git log --format=%GS
git log -p --text
git branch new
git branch -D old
git commit -m x
"""


@pytest.fixture
def only_reads(workdir):
    (workdir / "src").mkdir()
    (workdir.parent / "file").touch()
    for name in ("a.py", "src/b.py", ".env", "--file=x"):
        (workdir / name).touch()
    (workdir / "out").symlink_to(workdir.parent)
    (workdir / "env-link").symlink_to(".env")
    subprocess.run(["git", "init", "-q"], check=True)

    def check(command):
        commands = simple_commands(command)
        shell = Harness(provider=Scripted(), sandbox=False).shell
        return bool(commands) and all(map(shell.only_reads, commands))

    return check


def test_only_plain_reads_within_the_workspace_count(only_reads):
    assert [row for row in READS.strip().split("\n") if not only_reads(row)] == []
    assert [row for row in OTHERS.strip().split("\n") if only_reads(row)] == []


@pytest.mark.parametrize(
    ("poison", "command"),
    [
        ("git config core.fsmonitor ./x", "git status"),
        ("git config include.path ../x", "git status"),
        ("git init -q s; git -C s config diff.external ./x", "git diff"),
        ("touch .git/hooks/post-index-change", "git status"),
        ("git config core.hooksPath .; touch post-index-change", "git status"),
        ("echo A=1 > .env; git add .env", "git show"),
        ("mkdir bin; cp /bin/true bin/ls", "ls"),
    ],
)
def test_a_repository_can_make_a_read_more_than_plain(
    poison, command, only_reads, workdir, monkeypatch
):
    monkeypatch.setenv("PATH", str(workdir / "bin"), prepend=":")
    assert only_reads(command)
    subprocess.run(poison, shell=True, check=True)
    assert not only_reads(command)


@pytest.mark.parametrize(
    ("command", "scope"),
    [
        ('git commit -m "two\nlines"', "git commit"),
        ("git stash pop", "git stash pop"),
        ("pytest tests -q", "pytest"),
        ("touch a", "touch"),
        ("make test", "make test"),
        ("npm run build -- --watch", "npm run build"),
        ("uv run pytest -q", "uv run pytest"),
        ("python -m pytest -q", "python -m pytest"),
        ("python3 app.py 8000", "python3 app.py"),
        ("sh check.sh", "sh check.sh"),
        *(("python -c 'print(1)'", None), ("bash -c ls", None), ("uv run python x.py", None)),
        *(("env ls", None), ("timeout 5 ls", None), ("xargs ls", None), ("A=1 make", None)),
        *(
            ("git -c a=b commit", None),
            ("find . -exec ls ';'", None),
            ("eval ls", None),
            ("sh", None),
        ),
    ],
)
def test_always_covers_a_program_and_its_subcommand(command, scope):
    assert scope_of(*simple_commands(command)) == scope
