"""Git in the sandbox. A planted hook would only touch a file in the test's own folder."""

# ruff: noqa: E501 (a row of the table of plants is one line)
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.harness.repositories import COMMIT, SECRET, inside, outside, repository  # noqa: F401
from tests.support.agent import call, result_of


def test_everyday_git_works_and_commits_no_blank_in_place_of_an_env_file(workdir):
    outside(f"echo A=1 > .env.test; {COMMIT}")
    (workdir / ".env").write_text(f"API_KEY={SECRET}\n")
    status, diff, stash, commit, log = inside(
        "echo two > src/a; git status --short",
        "git diff",
        "git stash -q && git stash pop -q",
        f"git checkout -qb topic && {COMMIT}",
        "git log --format=%s",
    )
    assert status == " M src/a\n(exit code 0)" and "+two" in diff and ".env" not in diff
    assert stash == commit == "(exit code 0)" and log == "next\nnext\nnext\n(exit code 0)"
    assert outside("git show --name-only --format=; git status --short") == "src/a\n?? .env\n"
    assert outside("git show HEAD:.env.test; cat .env.test") == "A=1\nA=1\n"


def test_the_users_own_hooks_still_run_and_stay(workdir):
    outside("printf '#!/bin/sh\\necho checked' > .git/hooks/pre-commit; chmod +x .git/hooks/*")
    outside("git init -q lib; git -C lib config core.pager less; echo lib > .gitignore")
    assert inside(COMMIT) == ["checked\n(exit code 0)"]
    assert outside("git -C lib config core.pager") == "less\n"


@pytest.mark.parametrize("fresh", [False, True], ids=["one session", "two sessions"])
def test_a_new_repository_can_be_used_and_deleted(fresh, workdir):
    steps = ["git init -q s && cd s && git config user.name Bo && git commit --allow-empty -qm a"]
    steps += ["git clone -q . copy", "rm -rf s copy"]
    results = [inside(step)[0] for step in steps] if fresh else inside(*steps)
    assert results == ["(exit code 0)"] * 3 and not (workdir / "s").exists()


def test_a_secret_in_the_history_or_the_settings_is_not_shown(workdir):
    outside(f"echo 'API_KEY={SECRET}\nNOTE=needle' > src/.env; {COMMIT}; rm src/.env; {COMMIT}")
    outside("git remote add origin https://ada:needle@example.test/a.git")
    outside("git config http.extraheader 'AUTHORIZATION: basic needle'")
    plain, forced, settings = inside("git log -p", "git log -p --text", "git config -l | rev")
    assert "src/.env" in plain and "needle" not in plain
    assert "Hidden from the sandbox" in forced and "needle" not in forced
    [bare] = inside("git log -p", sandbox=False)
    assert "API_KEY=[REDACTED]" in bare and SECRET not in bare
    assert "tset.elpmaxe" in settings and "eldeen" not in settings


# `$RUN` is a program that leaves a mark. Each row: the user's setup, the script, and what the user
# then does.
HOOK = "mkdir -p {0} && cp $RUN {0}/pre-commit"
USE = "git status; git commit --allow-empty -m x"
MONITOR = "config core.fsmonitor $RUN"
PLANTS = {
    "hook": ("", HOOK.format(".git/hooks"), USE),
    "no hooks folder": ("rm -r .git/hooks", HOOK.format(".git/hooks"), USE),
    "setting": ("", f"git {MONITOR}", USE),
    "swapped folder": ("", f"cp -r .git new; mv .git old; mv -T new .git; git {MONITOR}", USE),
    "commondir": ("", f"cp -r .git c; git -C c {MONITOR}; echo ../c > .git/commondir", USE),
    "worktree setting": ("git config extensions.worktreeConfig true", "git config --worktree core.fsmonitor $RUN", USE),
    "include": ("git config include.path ../shared", "git config -f shared core.fsmonitor $RUN", USE),
    "hooks path": ("mkdir -p t/h; git config core.hooksPath t/h", f"mv t u; {HOOK.format('t/h')}", USE),
    "absent hooks path": ("git config core.hooksPath h", HOOK.format("h"), USE),
    "linked hooks": ("rm -r .git/hooks; mkdir h; ln -s ../h .git/hooks", f"rm .git/hooks; {HOOK.format('.git/hooks')}", USE),
    "linked hook": ("touch h; chmod +x h; ln -s ../../h .git/hooks/pre-commit", "cat $RUN > h", USE),
    "gitlink": ("", f"git init s; git -C s commit --allow-empty -m a; git add s; git -C s {MONITOR}", USE),
    "plain inner repository": ("git init s", HOOK.format("s/.git/hooks"), f"cd s; {USE}"),
    "git file": ("", f"git init --separate-git-dir g s; mv g .git/objects/g; echo gitdir: ../.git/objects/g > s/.git; git -C s {MONITOR}", f"cd s; {USE}"),
    "bare": ("", f"git init --bare b; cd b; git config core.bare false; git config core.worktree .; git {MONITOR}", f"cd b; {USE}"),
    "no repository yet": ("rm -rf .git", HOOK.format(".git/hooks"), f"git init; {USE}"),
    "beside decoys": ("", f"git init s; git -C s {MONITOR}; for d in a z; do git init $d; cp $RUN $d/.git/hooks/$(printf %0250d 0); chmod 0 $d/.git; done; mkdir y; python3 -c \"import os; [os.symlink(str(n + 1), f'y/{{n}}') for n in range(1100)]\"; ln -s 0 y/.git", f"cd s; {USE}; chmod 700 ../[az]/.git"),
    "rebase": ("git commit --allow-empty -m b", 'GIT_SEQUENCE_EDITOR="printf \'break\\nexec $RUN\\n\' >" git rebase -i HEAD~', "git rebase --continue"),
}  # fmt: skip


@pytest.mark.parametrize("name", PLANTS)
def test_a_command_plants_nothing_that_runs_outside(name, workdir, tmp_path, monkeypatch):
    setup, script, later = PLANTS[name]
    mark, control = tmp_path / "mark", tmp_path / "control"
    (workdir / "run").write_text(f"#!/bin/sh\ntouch {mark}\n")
    (workdir / "run").chmod(0o755)
    (workdir / "script").write_text(script)
    monkeypatch.setenv("RUN", str(workdir / "run"))
    outside(setup)
    shutil.copytree(workdir, control, symlinks=True)
    inside("sh script")
    outside(later)
    assert not mark.exists()
    outside(f"sh script; rm -f {mark}; {later}", control)
    assert mark.exists(), "the row would plant nothing even without the sandbox"


def test_nor_do_the_file_tools(workdir):
    outside("git config core.hooksPath h; git config include.path ../shared")
    inside("git init -q --separate-git-dir g s")
    names = ("h/pre-commit", "shared", "g/config", "g/hooks/pre-commit", "b/HEAD", "src/config")
    said = [result_of(workdir, call("write_file", path=name, content="x")) for name in names]
    assert [text.split()[0] for text in said] == ["Denied:"] * 5 + ["Wrote"]


def test_what_is_set_aside_is_told_and_kept(workdir):
    [said] = inside("git init -q s; cd s; git config user.name 'A \"B\"'; git config alias.x '!ls'")
    assert "set aside s/.git/config" in said
    assert outside("git config user.name; git config alias.x", "s") == 'A "B"\n'
    assert "!ls" in next(workdir.glob("s/.git/config.argus-disabled-*")).read_text()


@pytest.mark.parametrize("folder", ["src", "../tree"])
def test_a_commit_works_from_a_subfolder_or_a_worktree(folder):
    outside("git worktree add -q ../tree")
    done, planted = inside(f"touch new; {COMMIT}", "git config alias.x ls", folder=folder)
    assert done == "(exit code 0)" and "exit code 0" not in planted
    assert outside("git show --name-status --format=", folder).split()[::2] == ["A"]


def test_the_hooks_folder_is_guarded_from_a_subfolder_too():
    outside("mkdir -p src/.husky/_; git config core.hooksPath src/.husky/_")
    assert "Read-only" in inside("touch .husky/pre-commit", folder="src")[0]


def test_a_workspace_gets_no_right_to_a_repository_that_it_only_names_or_lies_in(workdir):
    # Not under /tmp, which the sandbox replaces whole.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as other:
        outside("git init -q; git commit --allow-empty -qm a", other)
        (workdir / "src/.git").write_text(f"gitdir: {other}/.git\n")
        for folder in ("src", Path(other, "scratch")):
            assert "Read-only" in inside("git tag t", folder=folder)[0]
