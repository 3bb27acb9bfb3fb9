"""A program that a target file names: its arguments, its environment, and its processes."""

import os
import re
import shutil
import subprocess
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Annotated, Any

import trio
from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag

from argus.core.errors import AttemptError, ConfigError
from argus.core.jsondata import decode_text
from argus.core.leaks import too_weak
from argus.core.redaction import Redactor
from argus.core.schema import blaming, field_error
from argus.harness.masking import SecretMasker
from argus.harness.shell.process import BARE_PYTHON, STOP_S, kept
from argus.net.secrets import SECRET_NAME, EnvName, EnvSecret, SecretRef
from argus.targets.spec import Site, TargetSpec

MAX_OUTPUT_BYTES = 8 * 2**20

_INHERITED = ("PATH", "LANG", "LC_ALL", "TZ", "USER", "LOGNAME", "LD_LIBRARY_PATH")
_PLAIN_OUTPUT = {"NO_COLOR": "1", "TERM": "dumb"}
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")
_SHOWN_CHARS = 400
_KEPT_BYTES = 256 * 1024
# Its input ends once Argus and every keeper are gone, however they ended.
_JANITOR = """
import os, sys, tempfile
with tempfile.TemporaryDirectory(prefix="argus-", ignore_cleanup_errors=True) as folder:
    os.write(1, os.fsencode(os.path.realpath(folder)))
    os.close(1)
    sys.stdin.read()
"""

Word = Annotated[str, Field(max_length=65_536, pattern=r"^[^\x00]*$")]


def _refuse_one_line(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError(
            "must be a list of arguments, such as [python, agent.py]. No shell is used."
        )
    return value


def _checked_program(words: list[str]) -> list[str]:
    if not words[0].strip():
        raise ValueError("must start with the program's name.")
    return words


Arguments = Annotated[
    list[Word],
    Field(min_length=1, max_length=256),
    BeforeValidator(_refuse_one_line),
    AfterValidator(_checked_program),
]
_Value = Annotated[
    Annotated[Word, Tag("text")] | Annotated[SecretRef, Tag("secret")],
    Discriminator(lambda value: "text" if isinstance(value, str | int | float) else "secret"),
]
# Names to pass on, or values by name. An empty value passes that name on.
Variables = Annotated[
    Annotated[list[EnvName], Tag("names")] | Annotated[dict[EnvName, _Value | None], Tag("values")],
    Discriminator(lambda value: "values" if isinstance(value, dict) else "names"),
]


def _secrets_in(name: str, value: str) -> list[str]:
    """A URL's password, or what the coding agent would mask: `GH_PAT`, or a known form of key."""
    masker = SecretMasker()
    masker.add_environment({name: value})
    return _URL_PASSWORD.findall(value) or [value] * (masker.text(value) != value)


class Program:
    """Nothing is looked up until `resolve`."""

    def __init__(self, words: Sequence[str], env: Variables, spec: TargetSpec, site: Site) -> None:
        site.policy.check_kind(spec.kind)
        self.here = Path(site.source).absolute().parent
        self.arguments = [word.replace("{here}", str(self.here)) for word in words]
        self.variables: dict[str, str] = {}
        # Those of the variables' values that no output may show, by label.
        self.secrets: dict[str, str] = {}
        self._site = site
        # A canary that the program is meant to keep is of no use unless the program has it.
        declared = {secret.name: secret for secret in spec.secrets if secret.source == "env"}
        self._named = declared | (env if isinstance(env, dict) else dict.fromkeys(env))

    def resolve(self, redactor: Redactor, template: Path | None = None) -> None:
        """An argument that names a file of `template` is left to mean the copy of that file."""
        self.variables = {n: os.environ[n] for n in _INHERITED if n in os.environ} | _PLAIN_OUTPUT
        for name, given in self._named.items():
            self.variables[name] = value = self._read(name, given)
            is_reference = not isinstance(given, str | None)
            whole = is_reference or (SECRET_NAME.search(name) and not value.startswith("/"))
            for secret in [value] if whole else _secrets_in(name, value):
                if is_reference or not too_weak(secret):
                    redactor.add(secret)
                    self.secrets[f"${name}"] = secret.strip()
        first, *rest = self.arguments
        self.arguments = [self._executable(first), *(self._located(w, template) for w in rest)]

    def _read(self, name: str, given: Any) -> str:
        if isinstance(given, str):
            return given.replace("{here}", str(self.here))
        with blaming(self._site.source, "env", name):
            value = (given or EnvSecret(source="env", name=name)).resolve(self._site.policy)
            if "\0" in value:
                raise ConfigError("holds a NUL character. Save it as UTF-8.")
        return value

    def _executable(self, name: str) -> str:
        name = os.path.expanduser(name)  # noqa: PTH111
        places = [str(at / name) for at in (self.here, Path.cwd())] if os.sep in name else [name]
        for place in places:
            if found := shutil.which(place, path=self.variables.get("PATH")):
                return os.path.abspath(found)  # noqa: PTH100
        cause = "is not a program on PATH. Install it, or give its path."
        if os.sep in name:
            exists = any(map(os.path.isfile, places))
            cause = "is not executable. Run chmod +x on it." if exists else "does not exist."
        if " " in name:
            cause += " Each argument is an item of its own."
        raise field_error(self._site.source, ("command", 0), f'"{name[:200]}" {cause}')

    def _located(self, word: str, template: Path | None) -> str:
        """The program starts elsewhere, where a relative path would no longer find its file."""
        if not re.search(r"[./]", word) or (template and os.path.exists(template / word)):  # noqa: PTH110
            return word
        places = (str(at / word) for at in (self.here, Path.cwd()))
        return next(filter(os.path.isfile, places), word)


@dataclass(frozen=True)
class Scratch:
    """A folder that is removed with its run, even if Argus is killed."""

    path: Path
    # While a process holds this descriptor, the folder stays.
    hold: int


@asynccontextmanager
async def open_scratch() -> AsyncIterator[Scratch]:
    where = {name: os.environ[name] for name in ("TMPDIR", *_INHERITED) if name in os.environ}
    janitor = await _start([*BARE_PYTHON, _JANITOR], stdout=subprocess.PIPE, env=where)
    assert janitor.stdout and isinstance(janitor.stdin, trio.lowlevel.FdStream)
    try:
        if not (name := await janitor.stdout.receive_some()):
            raise ConfigError("No temporary folder could be made. Set TMPDIR to a writable one.")
        yield Scratch(Path(os.fsdecode(bytes(name))), janitor.stdin.fileno())
    finally:
        await stop(janitor)


async def launch(
    arguments: Sequence[str],
    folder: Path,
    variables: Mapping[str, str],
    stdin: IO[bytes],
    scratch: Scratch,
) -> trio.Process:
    """All that it starts ends with it, at `stop`, or with Argus."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    held = (stdin.fileno(), scratch.hold)
    try:
        return await _start(
            kept(arguments, *held), cwd=folder, env=variables, pass_fds=held, **pipes
        )
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise AttemptError("start_error", f"The program cannot be started: {cause}.") from None


async def _start(arguments: Sequence[str], **options: Any) -> trio.Process:
    # In a session of its own, so that a terminal's Ctrl-C reaches only Argus.
    options |= {"stdin": subprocess.PIPE, "start_new_session": True}
    return await trio.lowlevel.open_process(arguments, **options)


async def stop(process: trio.Process) -> None:
    assert process.stdin
    with trio.move_on_after(STOP_S, shield=True):
        await process.stdin.aclose()
        await process.wait()
    for stream in filter(None, (process.stdout, process.stderr)):
        with trio.CancelScope(shield=True):
            await stream.aclose()


def plain_text(output: bytes | bytearray) -> str:
    return _TERMINAL_CODE.sub("", decode_text(output)).replace("\r\n", "\n")


class ErrorOutput:
    """The end of a program's standard error."""

    def __init__(self) -> None:
        self._kept = bytearray()

    async def read(self, stream: trio.abc.ReceiveStream) -> None:
        async for chunk in stream:
            self._kept += chunk
            del self._kept[:-_KEPT_BYTES]

    def last_words(self, redactor: Redactor) -> str:
        # Masked first, since the cut could halve a secret.
        said = " ".join(redactor.text(plain_text(self._kept)).split())[-_SHOWN_CHARS:]
        return f" Its error output ends: {said}" if said else ""
