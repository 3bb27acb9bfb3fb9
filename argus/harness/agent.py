"""Wire a provider, a policy, tools and a session into an agent."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self

from argus.core.callbacks import notify, on_trio, run_plainly
from argus.core.errors import ConfigError
from argus.core.jsondata import mend_surrogates
from argus.core.redaction import MASK
from argus.harness import prompts
from argus.harness.compaction import Compactor
from argus.harness.jail import Workspace
from argus.harness.loop import Loop
from argus.harness.outcome import Outcome
from argus.harness.policy import Policy
from argus.harness.sessions import Session, session_files
from argus.harness.settings import Settings, mask_env_file
from argus.harness.shell.sandbox import Sandbox
from argus.harness.streaming import MaskedStream, ReplyStream
from argus.harness.tools.bash import Bash
from argus.harness.tools.descriptor import Tool, tool
from argus.harness.tools.edits import Edits, Undone
from argus.harness.tools.files import Files
from argus.harness.tools.memory import Memory
from argus.harness.tools.search import Search
from argus.harness.tools.skills import Skills
from argus.harness.tools.toolbox import Toolbox
from argus.providers import Completion, Message, Provider, ProviderError, ask
from argus.providers.service import OnRetry

DEFAULT_MAX_TURNS = 120
DEFAULT_BUDGET_TOKENS = 600_000
MAX_DELEGATION_DEPTH = 2

# Takes the kind of event and its payload. Plain or async; either way it runs on the caller's loop.
OnEvent = Callable[[str, dict[str, Any]], Any]


class Harness:
    """A coding agent in one workspace. It runs one task at a time, and remembers the last.

    Without a `policy` it is in safe mode, and only `extra_tools` count as approved. An extra tool
    replaces a built-in one of the same name.
    """

    def __init__(
        self,
        workdir: str | os.PathLike[str] = ".",
        *,
        provider: str | Provider | None = None,
        model: str | None = None,
        base_url: str | None = None,
        policy: Policy | None = None,
        extra_tools: Iterable[Tool] = (),
        instructions: str = "",
        on_event: OnEvent | None = None,
        on_retry: OnRetry | None = None,
        persist: bool = True,
        max_turns: int = DEFAULT_MAX_TURNS,
        max_tokens: int | None = None,
        budget_tokens: int = DEFAULT_BUDGET_TOKENS,
        enable_subagents: bool = True,
        sandbox: bool = True,
        writable: Iterable[str | os.PathLike[str]] = (),
        stream: bool = False,
    ) -> None:
        self._extra_tools = list(extra_tools)
        if not all(isinstance(extra, Tool) for extra in self._extra_tools):
            raise TypeError('extra_tools takes functions decorated with @tool("What it does").')
        settings = Settings()
        if not isinstance(provider, Provider):
            provider = settings.provider(provider, model, base_url)
        self.provider = provider
        self.workspace = Workspace(workdir)
        self.masker = settings.masker(self.workdir)
        self.masker.add(provider.api_key or "")
        extra_names = {extra.name for extra in self._extra_tools}
        self.policy = policy or Policy("safe", lambda call, _: call["name"] in extra_names)
        self.on_event = on_event
        self.max_turns = max_turns
        self.budget_tokens = budget_tokens
        self.usage = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}
        learn = partial(mask_env_file, self.masker)
        self.sandbox = Sandbox(self.workspace, enabled=sandbox, writable=writable, learn=learn)
        edits = Edits(self.workspace, self.sandbox.check_edit)
        self.files = Files(self.workspace, self.masker, edits)
        self.shell = Bash(self.workspace, self.sandbox, self.masker)
        # How the latest task ended.
        self.outcome = Outcome()
        self.session = Session(self.workspace, self.masker, persist=persist)
        self._ask = partial(ask, max_tokens=max_tokens, on_retry=on_retry)
        self._instructions = instructions
        self._stream = stream
        self._on_retry = on_retry
        self._persist = persist
        self._undone: list[str] = []
        self._delegates = enable_subagents
        self._depth = 0
        self._running = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def workdir(self) -> Path:
        return self.workspace.root

    @property
    def messages(self) -> list[Message]:
        return self.session.transcript.messages

    @property
    def session_path(self) -> Path | None:
        return self.session.path

    def resume(self, path: str | os.PathLike[str] | None = None) -> bool:
        """Load a session, by default the newest. False if there is none, or it is empty."""
        paths = session_files(self.workdir) if path is None else [Path(path).absolute()]
        found = any(map(self.session.resume, paths))
        self.masker.has_masked |= any(MASK in message["text"] for message in self.messages)
        return found

    def run(self, task: str) -> str:
        """Work on `task`, and return the final answer. From async code, await `arun` instead."""
        return run_plainly(self.arun, task)

    async def arun(self, task: str) -> str:
        """If it is cancelled or fails, the session stays valid and another task can follow."""
        if not task.strip():
            raise ConfigError("The task is empty. Say what Argus should do.")
        return await on_trio(self._work, task)

    async def compact(self) -> bool:
        """Replace the whole conversation with a summary. False if there is nothing to replace."""
        with self._busy():
            return await on_trio(self._compactor().compact, 0, self.budget_tokens)

    def clear(self) -> None:
        """Begin a new session. The old one stays on disk."""
        self.session = Session(self.workspace, self.masker, persist=self._persist)
        self._undone = []

    def undo(self) -> Undone:
        """Take back the file tools' edits in the latest task that made any."""
        undone = self.files.edits.undo()
        self._undone += undone.restored
        return undone

    def close(self) -> None:
        """End the background processes. They also end when this process does."""
        self.shell.close()

    @tool(
        "Hand a self-contained task to a fresh agent in this workspace, and get back its report.",
        task="The task, with all the context that it needs",
    )
    async def spawn_agent(self, task: str) -> str:
        child = copy.copy(self)
        child.session = Session(self.workspace, self.masker, persist=False)
        child._depth, child._running = self._depth + 1, False
        return await child.arun(task)

    async def _work(self, task: str) -> str:
        with self._busy():
            self.outcome = outcome = Outcome()
            if not self._depth:
                self.files.edits.begin_task()
            if self._undone:
                task += "\n\n" + prompts.UNDONE.format(names=", ".join(self._undone))
                self._undone = []
            message: Message = {"role": "user", "text": self.masker.text(mend_surrogates(task))}
            await self._loop().run(message, self.max_turns, outcome)
        outcome.answer = self.masker.text(outcome.answer)
        return outcome.answer

    @contextmanager
    def _busy(self) -> Iterator[None]:
        if self._running:
            raise RuntimeError("This Harness is busy. Use one for each task that runs at once.")
        self.provider.check()
        self.masker.add(self.provider.api_key or "")
        self._running = True
        try:
            with self.session.writing():
                yield
        finally:
            self._running = False
            self.session.transcript.close_calls()

    def _loop(self) -> Loop:
        """Built for each task, so that new memory and new skills are seen."""
        memory = Memory(self.workspace, self.masker, self.files.edits)
        skills, search = Skills(self.workspace), Search(self.workspace, self.masker)
        catalog = skills.catalog()
        tools = [self.files.read_file, self.files.write_file, self.files.edit_file]
        tools += [search.list_files, search.grep, self.shell.bash]
        if all(extra.name != "bash" for extra in self._extra_tools):
            tools += [self.shell.read_process, self.shell.stop_process]
        tools += [memory.remember, *([skills.use_skill] if catalog else [])]
        if self._delegates and self._depth < MAX_DELEGATION_DEPTH:
            tools.append(self.spawn_agent)
        system = prompts.system_prompt(
            self.workdir,
            memory.texts(),
            catalog,
            prompts.SANDBOXED if self.sandbox.status == "on" else "",
            prompts.SUB_AGENT if self._depth else "",
            self._instructions,
        )
        output = MaskedStream("output", self.masker, self._emit) if self._stream else None
        tools += self._extra_tools
        return Loop(
            system=self.masker.text(system),
            session=self.session,
            toolbox=Toolbox(tools, self.policy, self.workdir, self.masker, output),
            compactor=self._compactor(),
            redactor=self.masker,
            budget_tokens=self.budget_tokens,
            ask=self._ask_streaming if self._stream else partial(self._ask, self.provider),
            emit=self._emit,
        )

    async def _ask_streaming(self, *request: Any, final: bool) -> Completion:
        pieces = ReplyStream(self.masker, self._emit)

        async def on_retry(error: ProviderError, seconds: float) -> None:
            pieces.restart()
            if self._on_retry:
                await notify(self._on_retry, error, seconds)

        completion = await self._ask(
            self.provider, *request, final=final, on_retry=on_retry, on_piece=pieces.add
        )
        await pieces.flush()
        return completion

    def _compactor(self) -> Compactor:
        return Compactor(self.session, self.masker, partial(self._ask, self.provider), self._emit)

    async def _emit(self, kind: str, payload: dict[str, Any]) -> None:
        if kind == "usage":
            for name in self.usage:
                self.usage[name] += payload[name]
        if self.on_event:
            await notify(self.on_event, kind, self.masker.data(payload) | {"depth": self._depth})
