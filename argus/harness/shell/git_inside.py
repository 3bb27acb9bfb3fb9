"""Keep Git right inside the sandbox, where it sees blanks in place of the protected files."""

import os
import re
import select
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from argus.core.files import small_file
from argus.harness.shell.git import Git
from argus.harness.shell.objects import HIDDEN
from argus.harness.shell.process import STOP_S

# Git is told to add no `.env`, to take a tracked one as it is in the index, and to print none's
# history. Each is added to the user's own file of that kind.
_FILES = {
    "core.excludesfile": ("ignore", ".env\n.env.*\n"),
    "core.attributesfile": ("attributes", ".env filter=argus -diff\n.env.* filter=argus -diff\n"),
}
_FILTER = {"filter.argus.clean": "git cat-file blob :%f"}
# Where the index too has a blank, Git fails rather than commit that.
_STRICT_FILTER = {
    "filter.argus.clean": f"! git grep -qF --cached '{HIDDEN}' -- %f "
    "&& { git cat-file blob :%f 2> /dev/null || cat; }",
    "filter.argus.smudge": "cat",
    "filter.argus.required": "true",
    "sparse.expectFilesOutsideOfPatterns": "true",
}
_NO_NEW_PACKS = {"fetch.unpackLimit": str(2**31 - 1), "gc.auto": "0", "maintenance.auto": "false"}
# Files that the user has marked stay marked.
_PASS_OVER = """
git=$1; shift
mark() { for try in 1 2 3 4 5; do "$git" update-index "$@" && return; sleep 0.1; done; }
state() { "$git" --literal-pathspecs ls-files -t -- "$1"; }
for file; do
    shift
    case $(state "$file") in H*) mark --skip-worktree -- "$file"; set -- "$@" "$file"; esac
done
echo; read _
for file; do case $(state "$file") in S*) mark --no-skip-worktree -- "$file"; esac; done
"""


def untracks_a_secret(command: str) -> bool:
    """Git will not remove a file that it passes over, and removing this one is the right mend."""
    return bool(re.search(r"\bgit\b[^;&|\n]*\srm\s[^;&|\n]*\.env", command))


def rule_files(git: Git) -> dict[str, bytes]:
    """The content of each file that `variables` names, by its path in the sandbox."""
    users = dict(git.settings("--global", "--includes") or ())
    config_home = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    files = {}
    for setting, (name, rules) in _FILES.items():
        own = Path(os.path.expanduser(users.get(setting, f"{config_home}/git/{name}")))  # noqa: PTH111
        files[f"/dev/argus-git-{name}"] = small_file(own) + b"\n" + rules.encode()
    return files


def variables(*, packs_hidden: bool, passing_over: bool) -> dict[str, str]:
    settings = {setting: f"/dev/argus-git-{name}" for setting, (name, _) in _FILES.items()}
    settings |= _STRICT_FILTER if passing_over else _FILTER
    settings |= _NO_NEW_PACKS if packs_hidden else {}
    given = os.environ.get("GIT_CONFIG_COUNT", "")
    first = int(given) if given.isdecimal() else 0
    found = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (setting, value) in enumerate(settings.items(), first):
        found |= {f"GIT_CONFIG_KEY_{number}": setting, f"GIT_CONFIG_VALUE_{number}": value}
    return found


@contextmanager
def passed_over(git: Git, files: list[str], sandbox: list[str]) -> Iterator[None]:
    """Mark tracked files, so that Git takes them as unchanged though it cannot read them.

    The marks go when the script's input closes, as it does if Argus is killed. It runs in the
    `sandbox`, since writing the index can start a repository's programs.
    """
    with subprocess.Popen(
        [*sandbox, "/bin/sh", "-c", _PASS_OVER, "sh", git.program, *files],
        env={name: value for name, value in os.environ.items() if name.startswith("GIT_CONFIG_")},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as script:
        assert script.stdout
        select.select([script.stdout], [], [], STOP_S)
        try:
            yield
        finally:
            try:
                script.communicate(timeout=STOP_S)
            except subprocess.TimeoutExpired:
                os.killpg(script.pid, signal.SIGKILL)
