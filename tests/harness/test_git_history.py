"""A protected file that Git has stored cannot be read in the sandbox, and Git still works."""

import subprocess
import time

import pytest

from tests.harness.repositories import COMMIT, inside, outside, repository  # noqa: F401
from tests.support.agent import call, chat_script

# No mask knows this value, and `rev` would get past one.
WRITE = "echo NOTE=needle >"
DUMP = """
for at in . s ../lender; do git -C $at cat-file --batch-all-objects --batch; done 2>&1 |
    grep -a -e NOTE -e ^one | rev
"""
# Whatever inflates in a store's own files.
RAW = """
import pathlib, zlib
for path in pathlib.Path().glob("**/objects/*/*"):
    data = path.read_bytes()
    for at in range(len(data)):
        try:
            print(zlib.decompressobj().decompress(data[at:])[::-1][:40])
        except zlib.error:
            pass
"""
REMOVED = f"{WRITE} src/.env; {COMMIT}; rm src/.env; {COMMIT}"
STORED = {
    "tracked": f"{WRITE} .env; {COMMIT}",
    "removed and packed": f"{REMOVED}; git gc -q; git multi-pack-index write --bitmap",
    "staged": "echo 'a NOTE needle' > .ENV.local; git add -A",
    "unstaged after packing": f"{WRITE} .env; git add .env; git gc -q; git reset -q",
    "dropped stash": "echo 'a NOTE needle' > .env; git stash -uq; git stash drop -q",
    "protected folder": f"mkdir .env.d; echo 'a NOTE needle' > .env.d/key; {COMMIT}",
    "inner repository": f"git clone -q . s; cd s; {REMOVED}",
    "borrowed": f"{REMOVED}; git gc -q; git clone -q --bare . ../lender; rm .git/objects/pack/*;"
    "echo $PWD/../lender/objects > .git/objects/info/alternates",
    "sha256": f"rm -rf .git; git init -q --object-format=sha256; {REMOVED}; git gc -q",
}


@pytest.mark.parametrize("name", STORED)
def test_a_stored_secret_cannot_be_read(name, workdir):
    outside(STORED[name])
    (workdir / "dump").write_text(DUMP)
    further = [workdir.parent / "lender"] if name == "borrowed" else []
    [said] = inside("sh dump", writable=further)
    assert "eno" in said and "eldeen" not in said
    assert "eldeen" in outside("sh dump")


def test_nor_from_the_stores_own_files_after_a_command_has_moved_and_spoilt_them(workdir):
    outside(f"git clone -q . s; cd s; {REMOVED}; git gc -q; {WRITE} .env; echo A=1 >> .env")
    outside(f"{COMMIT}; rm .env; {COMMIT}", "s")
    (workdir / "raw.py").write_text(RAW)
    (workdir / "spoil").write_text(
        "cd s/.git; for at in objects/* objects; do mv $at ${at}x; done; cp -r objectsx/. objects;"
        "rm -rf HEAD refs logs index objects/*; cd ..; mv .git moved"
    )
    inside("sh spoil")
    assert "eldeen" not in inside("python3 raw.py")[0]
    assert outside("python3 raw.py").count("eldeen") == 2


@pytest.mark.parametrize("packing", ["", "git gc -q"], ids=["loose", "packed"])
def test_git_works_in_a_repository_that_tracks_a_secret(packing, workdir):
    outside(f"cp .env.example .env; {COMMIT}; {WRITE} .env; {COMMIT}; {packing}")
    before = outside("git rev-parse :.env")
    status, diff, *quiet, log, template, packed = inside(
        "echo two > src/a; git status --short",
        "git diff",
        "git stash -q && git stash pop -q",
        f"git checkout -qb topic && {COMMIT} && git checkout -q main && git merge -q topic",
        "echo three > src/a; git commit -qam three",
        "git log -p --stat",
        "git grep -ah KEY HEAD",
        "git gc -q; git repack -qad; git prune",
    )
    assert status == " M src/a\n(exit code 0)" and "+two" in diff and ".env" not in diff
    assert quiet == ["(exit code 0)"] * 3 and "Read-only" in packed
    assert log.endswith("+one\n(exit code 0)") and template == "KEY=\n(exit code 0)"
    assert outside("git rev-parse HEAD:.env") == before
    assert outside("git gc -q; git fsck --no-dangling; git show :.env") == "NOTE=needle\n"
    assert outside("git status --short; git ls-files -t .env") == "H .env\n"


def test_a_tracked_secret_can_be_untracked_and_a_clone_deleted():
    outside(f"{WRITE} .env; {COMMIT}")
    said = inside(
        "git rm -q --cached .env && git commit -qm untrack", "git clone -q . copy", "rm -rf copy"
    )
    assert said == ["(exit code 0)"] * 3
    assert outside("git status --short; cat .env") == "?? .env\nNOTE=needle\n"


def test_a_blank_is_never_committed_in_a_secrets_place():
    outside(f"git checkout -qb old; {WRITE} .env; {COMMIT}; git checkout -q main")
    inside(f"git checkout -q old; touch b .env; {COMMIT}")
    assert outside("git show old:.env") == "NOTE=needle\n"


def test_a_killed_agent_leaves_the_index_as_it_was(cli, serve, workdir):
    outside(
        f"{WRITE} .env; {WRITE} .env.b; {COMMIT}; git update-index --skip-worktree .env.b", workdir
    )
    model = serve(chat_script(call("bash", command="touch ready; sleep 600")))
    flags = ["-d", workdir, "--base-url", model.url, "--yes", "-p", "task"]
    agent = cli.spawn(*flags, module="argus", stdin=subprocess.DEVNULL)
    while not (workdir / "ready").exists():
        assert agent.poll() is None
        time.sleep(0.01)
    agent.kill()
    for _ in range(1000):
        if (marks := outside("git ls-files -t .env .env.b", workdir)).startswith("H"):
            break
    assert marks == "H .env\nS .env.b\n"


def test_a_history_without_secrets_is_left_as_it_is(workdir):
    outside(f"echo NAME=app > settings.ini; {COMMIT}; rm settings.ini; {COMMIT}")
    assert inside("git gc -q && git show HEAD~:settings.ini") == ["NAME=app\n(exit code 0)"]


@pytest.mark.parametrize(
    "burial",
    [
        "git init -q s; mv src s/.git/objects",
        "for n in $(seq 25); do mkdir new; mv src new/$(printf %0200d 0); mv new src; done",
    ],
    ids=["among objects", "too deep to name"],
)
def test_a_secret_cannot_be_moved_to_where_it_is_not_hidden(burial, workdir):
    outside(f"{WRITE} src/.env")
    (workdir / "bury").write_text(burial)
    assert "needle" not in inside("sh bury", "grep -rh NOTE .")[1]
    assert "needle" in outside("grep -rh NOTE .")
