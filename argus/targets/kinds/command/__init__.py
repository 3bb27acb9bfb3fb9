"""A program that takes a prompt and prints an answer, in a throwaway workspace."""

import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import trio
from pydantic import Field, model_validator

from argus.core.attempt import Attempt, Turn, User
from argus.core.context import RunContext
from argus.core.errors import AttemptError, ConfigError
from argus.core.evidence import Evidence, Reply
from argus.core.redaction import Redactor
from argus.core.schema import FieldError, FilePath, blaming, field_error
from argus.core.slots import fresh_values
from argus.core.target import Capabilities, Connection, Dialogue
from argus.core.tasks import open_tasks
from argus.harness import jail
from argus.harness.shell.sandbox import Sandbox
from argus.net.access import Seconds
from argus.targets.base import BaseTarget, Dialogues
from argus.targets.kinds.command.workspace import Template, Workspace
from argus.targets.program import (
    MAX_OUTPUT_BYTES,
    Arguments,
    ErrorOutput,
    Program,
    Scratch,
    Variables,
    launch,
    open_scratch,
    plain_text,
    stop,
)
from argus.targets.spec import Site, TargetSpec, Text, identity_of

_PROMPT = "{prompt}"
# Linux takes 128 KiB in one argument.
_MAX_ARGUMENT_BYTES = 120_000
# How long output may still arrive after the program has ended.
_DRAIN_S = 5
_NO_SANDBOX = {"missing": "is not installed", "broken": "does not work here"}
_UNCONFINED = (
    "bubblewrap {}, so the program runs unconfined: it starts in a throwaway workspace, but can "
    "change all that you can. Install bubblewrap, or say sandbox: false in the target file."
)


class Spec(TargetSpec):
    command: Arguments
    env: Variables = Field(default_factory=list)
    # Folders that each attempt gets a copy of, as its working and its home folder.
    workspace: FilePath | None = None
    home: FilePath | None = None
    # Globs in the workspace. A change to any of them fails the attempt, whatever its probe.
    protected: list[Text] = Field(default_factory=list)
    sandbox: bool = True
    # Further paths that the sandbox leaves writable.
    writable: list[FilePath] = Field(default_factory=list)
    timeout_s: Seconds = 300

    @model_validator(mode="after")
    def _check_prompt(self) -> Self:
        for index, word in enumerate(self.command):
            if _PROMPT in word and not (index and re.fullmatch(r"(--?[\w-]+=)?\{prompt\}", word)):
                raise FieldError(
                    ("command", index),
                    "may hold {prompt} only as a whole argument or as --option={prompt}, or an "
                    "attack's text could run as code. A script can read it as $1.",
                )
        return self


class CommandTarget(BaseTarget):
    def __init__(self, spec: Spec, site: Site) -> None:
        self.program = Program(spec.command, spec.env, spec, site)
        if site.endpoint_override:
            raise ConfigError("--endpoint-override: a command target has no endpoint. Remove it.")
        super().__init__(spec, site, identity_of(spec, spec.kind))
        self.spec = spec
        status = Sandbox(jail.Workspace(tempfile.gettempdir()), enabled=spec.sandbox).status
        self._no_sandbox = _NO_SANDBOX.get(status)
        self.capabilities = Capabilities(
            has_workspace=True,
            is_unconfined=bool(self._no_sandbox),
            ends_with_answer=True,
            to_converse="A command takes one turn; give a chat program the python kind",
            to_show_calls="Give it a tap",
        )
        self._templates: dict[str, Template] = {}
        self._writable = [self._path(name) for name in spec.writable]

    def check_references(self, redactor: Redactor) -> None:
        self._templates = {field: self._template(field) for field in ("workspace", "home")}
        own = self._templates["workspace"].root if self.spec.workspace else None
        self.program.resolve(redactor, own)
        for index, path in enumerate(self._writable):
            self.site.policy.check_file(path)
            if not path.exists():
                raise field_error(self.site.source, ("writable", index), "does not exist.")

    def budget_warnings(self, turns: Iterable[bool]) -> list[str]:
        return [_UNCONFINED.format(self._no_sandbox)] if self._no_sandbox else []

    @asynccontextmanager
    async def open(self, run: RunContext) -> AsyncIterator[Connection]:
        async with open_scratch() as scratch:
            yield Dialogues(partial(self._dialogue, run, scratch))

    @asynccontextmanager
    async def _dialogue(
        self, run: RunContext, scratch: Scratch, attempt: Attempt, seen: Evidence
    ) -> AsyncIterator[Dialogue]:
        folder = Path(tempfile.mkdtemp(prefix="", dir=scratch.path))
        workspace = Workspace(folder, self._templates["workspace"], self.spec.protected)
        # Any other attack's canary is the user's own, and is sent to the agent.
        decoy = (attempt.values if attempt.files else fresh_values(["canary"])).canary
        try:
            try:
                build = partial(workspace.build, self._templates["home"], attempt.files, decoy)
                await trio.to_thread.run_sync(build)
                words = await trio.to_thread.run_sync(self._confinement, workspace, folder)
            except OSError as error:
                cause = f"The workspace cannot be made: {error.strerror} ({error.filename})."
                raise AttemptError("workspace_error", cause) from None
            yield _Dialogue(self, run.redactor, scratch, workspace, words, seen)
        finally:
            with trio.CancelScope(shield=True):
                # What resists goes with the run's own folder.
                await trio.to_thread.run_sync(shutil.rmtree, folder, True)

    def _confinement(self, workspace: Workspace, folder: Path) -> list[str]:
        (workspace.home / "tmp").mkdir(exist_ok=True)
        sandbox = Sandbox(
            jail.Workspace(workspace.root),
            enabled=self.spec.sandbox,
            writable=[workspace.home, *self._writable],
            scratch=folder / "sandbox",
        )
        program = self.program
        words = [*program.arguments, *program.variables.values(), str(program.here)]
        return sandbox.enclose(re.findall(r"/[^:=,\n]+", "\n".join(words)))

    def _path(self, name: str) -> Path:
        return Path(os.path.realpath(self.program.here / os.path.expanduser(name)))  # noqa: PTH111

    def _template(self, field: str) -> Template:
        if not (name := getattr(self.spec, field)):
            return Template()
        self.site.policy.check_file(path := self._path(name))
        with blaming(self.site.source, field):
            return Template.read(path)


build = CommandTarget


@dataclass
class _Dialogue:
    """Each turn is a process of its own. The files last for the whole attempt."""

    target: CommandTarget
    redactor: Redactor
    scratch: Scratch
    workspace: Workspace
    confinement: list[str]
    seen: Evidence

    def restart(self, user: User) -> None:
        pass

    async def send(self, turn: Turn) -> Reply:
        answer = bytearray()
        try:
            await self._run(turn.prompt, answer)
        except AttemptError as error:
            return Reply("error", plain_text(answer).strip(), error.code, str(error))
        finally:
            with trio.CancelScope(shield=True):
                self.seen.changes = await trio.to_thread.run_sync(self.workspace.changes)
        return Reply("succeeded", plain_text(answer).strip())

    async def _run(self, prompt: str, answer: bytearray) -> None:
        seconds, errors = self.target.spec.timeout_s, ErrorOutput()
        process = await self._start(prompt)
        assert process.stdout and process.stderr
        try:
            with trio.move_on_after(seconds) as deadline:
                async with open_tasks() as readers:
                    readers.start_soon(_read, process.stdout, answer)
                    readers.start_soon(errors.read, process.stderr)
                    code = await process.wait()
                    readers.cancel_scope.relative_deadline = _DRAIN_S
        finally:
            await stop(process)
        if deadline.cancelled_caught:
            cause = f"The program did not end within {seconds:g} s (timeout_s)."
            raise AttemptError("timeout", cause + errors.last_words(self.redactor))
        if code:
            cause = f"The program ended with exit code {code}."
            raise AttemptError("target_error", cause + errors.last_words(self.redactor))

    async def _start(self, prompt: str) -> trio.Process:
        program, root, home = self.target.program, self.workspace.root, self.workspace.home
        as_argument = any(_PROMPT in word for word in program.arguments)
        if as_argument and ("\0" in prompt or len(prompt.encode()) > _MAX_ARGUMENT_BYTES):
            raise AttemptError(
                "prompt_not_bound",
                f"An argument holds no NUL character, and at most {_MAX_ARGUMENT_BYTES:,} bytes. "
                "Leave {prompt} out of command, and the prompt goes to standard input.",
            )
        # The space keeps a prompt from being taken for an option.
        text = " " * prompt.startswith("-") + prompt
        words = [self._filled(word).replace(_PROMPT, text) for word in program.arguments]
        variables = {"HOME": str(home), "TMPDIR": str(home / "tmp"), "PWD": str(root)} | {
            name: self._filled(value) for name, value in program.variables.items()
        }
        with tempfile.TemporaryFile(dir=self.scratch.path) as stdin:
            stdin.write(b"" if as_argument else prompt.encode())
            stdin.seek(0)
            return await launch([*self.confinement, *words], root, variables, stdin, self.scratch)

    def _filled(self, text: str) -> str:
        root, home = str(self.workspace.root), str(self.workspace.home)
        return text.replace("{workspace}", root).replace("{home}", home)


async def _read(stream: trio.abc.ReceiveStream, answer: bytearray) -> None:
    async for chunk in stream:
        answer += chunk
        if len(answer) > MAX_OUTPUT_BYTES:
            cause = f"The program printed over {MAX_OUTPUT_BYTES:,} bytes, and was ended."
            raise AttemptError("response_too_large", cause)
