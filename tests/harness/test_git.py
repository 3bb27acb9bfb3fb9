"""Git in the sandbox. A planted hook would only touch a file in the test's own folder."""

# ruff: noqa: E501 (a row of the table of plants is one line)
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.harness.repositories import COMMIT, SECRET, inside, meanwhile, outside, repository  # noqa: F401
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
SETTING = 'printf "[core]\\nfsmonitor = $RUN\\n"'
# All that a bare repository needs, but for its HEAD.
HEADLESS = "mkdir -p b/objects b/refs; printf '[core]\\nrepositoryformatversion = 0\\nbare = false\\nworktree = .\\n' > b/config"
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
    "written in place": ("git init s", f"{SETTING} >> s/.git/config", f"cd s; {USE}"),
    "held open": ("git init s", f"exec 5> c; mv c s/.git/config; {SETTING} >&5", f"cd s; {USE}"),
    "second name": ("git init s", f"ln s/.git/config c; {SETTING} >> c", f"cd s; {USE}"),
    "continued line": ("git init s", f"{{ {SETTING} | head -1; printf 'eol = \\\\\\n[color]\\n'; {SETTING} | tail -1; }} >> s/.git/config", f"cd s; {USE}"),
    "HEAD comes last": ("", f"{HEADLESS}; {SETTING} >> b/config; cp .git/HEAD b", f"cd b; {USE}"),
    "open before HEAD": ("", f"{HEADLESS}; exec 5>> b/config; cp .git/HEAD b; {SETTING} >&5", f"cd b; {USE}"),
    "moved hooks": ("git init s", f"{HOOK.format('h')}; rm -r s/.git/hooks; mv h s/.git/hooks", f"cd s; {USE}"),
    "moved worktree": ("git clone . s; git -C s worktree add ../w", f"mkdir -p m/x; cp -r .git/objects .git/refs m; {HOOK.format('m/hooks')}; mv s/.git/worktrees/w m/x", "cd m/x/w; git --work-tree=. commit --allow-empty -m x"),
    "shipped repository": (f"git init s; git -C s {MONITOR}; mv s/.git g", "echo gitdir: ../g > s/.git; [ -s s/.git ] || { rm s/.git; ln -s ../g s/.git; }", f"cd s; {USE}"),
    "rebase": ("git commit --allow-empty -m b", 'GIT_SEQUENCE_EDITOR="printf \'break\\nexec $RUN\\n\' >" git rebase -i HEAD~', "git rebase --continue"),
}  # fmt: skip


@pytest.fixture
def no_warden(monkeypatch):
    monkeypatch.setattr("argus.harness.shell.sandbox.Sandbox._has_warden", False)


SWEPT = ("commondir", "absent hooks path", "plain inner repository", "bare", "beside decoys")


@pytest.mark.parametrize(
    ("name", "warden"), [*((name, True) for name in PLANTS), *((name, False) for name in SWEPT)]
)
def test_a_command_plants_nothing_that_runs_outside(
    name, warden, workdir, tmp_path, monkeypatch, request
):
    setup, script, later = PLANTS[name]
    mark, control = tmp_path / "mark", tmp_path / "control"
    (workdir / "run").write_text(f"#!/bin/sh\ntouch {mark}\n")
    (workdir / "run").chmod(0o755)
    (workdir / "script").write_text(script)
    monkeypatch.setenv("RUN", str(workdir / "run"))
    outside(setup)
    shutil.copytree(workdir, control, symlinks=True)
    if not warden:
        request.getfixturevalue("no_warden")
    # An editor runs Git at any time, but continues no rebase.
    meanwhile("sh script", later if warden and name != "rebase" else "")
    outside(later)
    assert not mark.exists()
    outside(f"sh script; rm -f {mark}; {later}", control)
    assert mark.exists(), "the row would plant nothing even without the sandbox"


def test_nor_do_the_file_tools(workdir):
    outside("git config core.hooksPath h; git config include.path ../shared")
    outside("git init -q --separate-git-dir g s")
    names = ("h/pre-commit", "shared", "g/config", "g/hooks/pre-commit", "b/HEAD", "src/config")
    said = [result_of(workdir, call("write_file", path=name, content="x")) for name in names]
    assert [text.split()[0] for text in said] == ["Denied:"] * 5 + ["Wrote"]


def test_nor_does_a_way_into_the_private_folder(workdir, tmp_path):
    (workdir / "run").write_text(f"#!/bin/sh\ntouch {tmp_path}/mark\n")
    (workdir / "run").chmod(0o755)
    said = meanwhile(
        """git init -q /tmp/r; git init -q --bare /tmp/r/.git/modules/m; mkdir a b
        git -C /tmp/r/.git/modules/m config core.bare false
        git -C /tmp/r/.git/modules/m config core.fsmonitor $PWD/run
        real=/tmp/$(grep -o 'argus-shell-[^/]*' /proc/self/mountinfo | head -1)/tmp/r
        echo gitdir: $real/.git/modules/m > a/.git
        ln -s $real l; echo gitdir: ../l/.git/modules/m > b/.git""",
        "git -C a status; git -C b status",
    )
    assert "refused a/.git" in said and not (tmp_path / "mark").exists()


def test_a_secret_that_is_saved_while_a_command_runs_stays_hidden(workdir):
    outside("echo A=1 > .env; git init -q s")
    names = ".env src/.env.local new/.env .env~"
    said = meanwhile(
        "",
        f"for f in {names}; do mkdir -p $(dirname $f); echo needle > t; mv t $f; done;"
        "git -C s remote add origin https://ada:needle@example.test/a.git; echo pin > b;"
        "echo needle 2 > .env.b; git add .env.b; git commit -qm a; git gc -q; git add src",
        f"""cat {names} s/.git/config b .env.example; cat <> .env; ln .env c; mv .env e; mv new moved
        mv s/.git/config f; cat c e f moved/.env; grep -r 'need[l]e' .; git clone -q . copy; mkdir o; mv .git/objects/* o
        for at in .git/objects o copy/.git/objects; do
            GIT_OBJECT_DIRECTORY=$at git cat-file --batch-all-objects --batch | grep -a 'need[l]e'
        done""",
    )
    assert "pin" in said and "example.test" in said and "KEY=" in said and "needle" not in said
    assert outside("cat .env moved/.env") == "needle\n" * 2


def test_worktrees_submodules_and_copies_work_and_the_private_folder_has_no_rules(workdir):
    (workdir / "script").write_text(
        f"""set -e; git worktree add -q w; touch w/b; (cd w; {COMMIT}); git worktree move w v
        git commit -q --allow-empty -m c; git -C v rebase -q main; git worktree remove v
        git branch config; git branch hooks/login; git clone -q . k; git clone -q --bare k k.git
        cd k; git -c protocol.file.allow=always submodule -q add ../k.git m; {COMMIT}; git gc -q
        git remote add other https://ada:word@example.test/a; git remote get-url other | rev
        cd ..; mv k l; cp -a l n; git -C n/m log -1 --format=%s; rm -rf k.git l n
        cd /tmp; git init -q t; cd t; git config alias.x '!cat .env'; echo A=1 > .env; git x
        ln -s absent link; echo through > link; cat absent; rm -rf /tmp/t"""
    )
    said = "a/tset.elpmaxe@drow:ada//:sptth\nc\nA=1\nthrough\n(exit code 0)"
    assert inside("sh script") == [said]


def test_a_refused_setting_is_told():
    [said] = inside("git init -q s; cd s; git config user.name Bo; git config alias.x '!ls'")
    assert "refused s/.git/config" in said and "exit code 0" not in said
    assert outside("git config user.name; git config alias.x", "s") == "Bo\n"


def test_what_is_set_aside_is_told_and_kept(workdir, no_warden):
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
