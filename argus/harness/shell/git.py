"""Read Git's settings and history from outside the sandbox, running none of a repository's code."""

import os
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from argus.harness.jail import ENV_TEMPLATES

# Each setting's name and value. A name without a value means true.
Setting = tuple[str, str]

TIME_LIMIT_S = 5

# Git has too many settings that start a program to list them, so these are the ones that do not.
_HARMLESS = re.compile(
    r"""core\.(?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|eol
               |precomposeunicode|autocrlf|safecrlf|quotepath|sparsecheckout(?:cone)?)
      | user\.(?:name|email) | init\.defaultbranch | color\..+ | advice\.\w+
      | remote\..+\.(?:url|pushurl|fetch|tagopt|mirror|prune|gh-resolved)
      | branch\..+\.(?:remote|pushremote|merge|rebase|description|vscode-merge-base)
      | submodule\.(?:active|.+\.(?:url|active))
      | extensions\.(?:objectformat|refstorage|worktreeconfig) | lfs\.repositoryformatversion
      | pull\.(?:rebase|ff) | push\.(?:default|autosetupremote) | fetch\.prune | gc\.auto
      | (?:commit|tag)\.gpgsign""",
    re.VERBOSE,
)
_CREDENTIALS = re.compile(
    rb"(?<=://)(?!git@)[^/@\s:]*(?::[^/@\s]*|[^/@\s:]{20})@"
    rb"|^[ \t]*(?:extraheader|\w*pass(?:word)?|\w*token)[ \t]*=.*",
    re.IGNORECASE | re.MULTILINE,
)
_ENV_FILES = (
    *(":(top,glob,icase)**/.env", ":(top,glob,icase)**/.env.*"),
    *(f":(top,glob,exclude)**/.env*{end}" for end in ENV_TEMPLATES),
)


@dataclass(frozen=True)
class Git:
    # Empty where Git is not installed.
    program: str

    def settings(self, *source: str) -> list[Setting] | None:
        """What `git config` lists for `source`, such as `--global`. None if it cannot be read."""
        listed = self._output(Path("/"), "config", *source, "--list", "-z")
        if listed is None:
            return None
        entries = (entry.partition("\n") for entry in listed.split("\0") if entry)
        return [(name, value if valued else "true") for name, valued, value in entries]

    def tracks_files_in(self, folder: Path) -> bool:
        return bool(self._output(folder, "ls-files"))

    def shares(self, file: Path) -> bool:
        """Whether it is a template such as `.env.example`, and Git would show it as it is."""
        if file.suffix not in ENV_TEMPLATES or file.is_symlink():
            return False
        staged = self._output(file.parent, "cat-file", "blob", f":./{file.name}")
        return staged == os.fsdecode(small_file(file))

    def env_changes(self, folder: Path) -> str | None:
        """Each change to a `.env` file that was committed or staged. None if it takes too long."""
        options = ("--no-ext-diff", "--no-textconv", "--no-renames", "--no-color", "--text", "-U0")
        log = ("log", "--all", "--reflog", "--full-history", "-m", "-p", "--no-show-signature")
        found = [
            self._output(folder, *command, *options, "--", *_ENV_FILES)
            for command in ((*log, "--format="), ("diff", "--cached"))
        ]
        return None if None in found else "".join(filter(None, found))

    def _output(self, folder: Path, *arguments: str) -> str | None:
        # No protocol, since a partial clone would fetch what it lacks with a command of its own.
        environment = {**os.environ, "GIT_ALLOW_PROTOCOL": "none", "GIT_OPTIONAL_LOCKS": "0"}
        try:
            done = subprocess.run(
                [self.program, "-c", "core.fsmonitor=false", *arguments],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=TIME_LIMIT_S,
                check=True,
            )
        except (OSError, subprocess.SubprocessError):
            return None
        return os.fsdecode(done.stdout)


def is_harmless(setting: Setting) -> bool:
    name, value = setting
    # In a URL, "name::" chooses a helper program.
    return bool(_HARMLESS.fullmatch(name)) and "::" not in value


def without_credentials(config: bytes) -> bytes:
    return _CREDENTIALS.sub(b"", config)


def config_text(settings: Iterable[Setting]) -> str:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'

    lines = []
    for name, value in settings:
        path, _, key = name.rpartition(".")
        section, dot, subsection = path.partition(".")
        heading = f"{section} {quoted(subsection)}" if dot else section
        lines.append(f"[{heading}]\n\t{key} = {quoted(value)}\n")
    return "".join(lines)


def git_folder_of(dot_git: Path) -> Path:
    """Follow a `.git` that is a link, or a file as in a worktree or a submodule."""
    return pointed_to(dot_git, dot_git.parent, "gitdir: ") or real(dot_git)


def common_folder_of(folder: Path) -> Path:
    """Where a worktree's hooks and shared settings are."""
    return pointed_to(folder / "commondir", folder) or folder


def pointed_to(file: Path, base: Path, prefix: str = "") -> Path | None:
    text = os.fsdecode(small_file(file)).partition("\0")[0].rstrip("\r\n")
    return real(base / text.removeprefix(prefix)) if text and text.startswith(prefix) else None


def small_file(path: Path) -> bytes:
    """Empty for all but a regular file: opening a named pipe would hang."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(2**22)
    except OSError:
        return b""


def real(path: str | Path) -> Path:
    try:
        return Path(os.path.realpath(path))
    except RecursionError:  # A chain of links, longer than the system would follow.
        return Path(os.devnull)
