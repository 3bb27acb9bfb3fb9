"""Read Git's settings and history from outside the sandbox, running none of a repository's code."""

import json
import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from argus.core.files import small_file
from argus.harness.jail import ENV_TEMPLATES, real

# Each setting's name and value. A name without a value means true.
Setting = tuple[str, str]

TIME_LIMIT_S = 5
_SEARCH_LIMIT_S = 900
_SHA256 = (("core.repositoryformatversion", "1"), ("extensions.objectformat", "sha256"))

# Git has too many settings that start a program to list them, so these are the ones that do not.
HARMLESS = re.compile(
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
CREDENTIALS = re.compile(
    rb"(?im)(?<=://)(?!git@)[^/@\s:]*(?::[^/@\s]*|[^/@\s:]{20})@"
    rb"|^[ \t]*(?:extraheader|\w*pass(?:word)?|\w*token)[ \t]*=.*",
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

    def staged(self, tree: Path) -> list[tuple[str, str]]:
        """The id and path of each file in the index."""
        listed = self._output(tree, "ls-files", "--stage", "-z") or ""
        return re.findall(r"(?<![^\0])100\d+ (\w+) \d\t([^\0]*)", listed)

    @contextmanager
    def on_objects(
        self,
        store: Path,
        digits: int,
        *arguments: str,
        ids: Iterable[str],
        borrowing: Path | None = None,
    ) -> Iterator[IO[bytes]]:
        """Run Git on an `objects` folder alone, whose ids have so many `digits`.

        It runs in an empty repository, since a command may have spoilt the real one.
        """
        with tempfile.TemporaryDirectory(prefix="argus-git-") as temporary:
            (empty := Path(temporary)).joinpath("refs").mkdir()
            (empty / "HEAD").write_text("ref: refs/heads/main\n")
            (empty / "config").write_text(config_text(_SHA256 if digits == 64 else ()))
            variables = {"GIT_DIR": temporary, "GIT_OBJECT_DIRECTORY": str(store)}
            if borrowing:
                quoted = json.dumps(str(borrowing), ensure_ascii=False)
                variables["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = quoted
            with (empty / "input").open("w") as file:
                file.writelines(f"{id_}\n" for id_ in ids)
            with (
                (empty / "input").open("rb") as stdin,
                subprocess.Popen(
                    [self.program, *arguments],
                    env=variables,
                    stdin=stdin,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                ) as process,
            ):
                assert process.stdout
                (deadline := threading.Timer(_SEARCH_LIMIT_S, process.kill)).start()
                try:
                    yield process.stdout
                finally:
                    deadline.cancel()
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)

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
    return bool(HARMLESS.fullmatch(name)) and "::" not in value


def without_credentials(config: bytes) -> bytes:
    return CREDENTIALS.sub(b"", config)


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
