"""A Python function on this machine, plain or async."""

import inspect
import json
import math
import re
import sys
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext
from functools import cached_property, partial
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Literal

import trio
from pydantic import AfterValidator, BeforeValidator, Field

from argus.core.attempt import Turn, User
from argus.core.context import RunContext
from argus.core.errors import ConfigError
from argus.core.evidence import Part, Reply, RunLog
from argus.core.jsondata import decode_json, mend_surrogates
from argus.core.redaction import Redactor
from argus.core.schema import Model, field_error, validate
from argus.core.target import Capabilities, Connection
from argus.net.access import Seconds
from argus.targets.base import BaseTarget, Dialogues, unsent
from argus.targets.spec import Site, TargetSpec, identity_of
from argus.transport.reading.parts import cut_off
from argus.transport.reading.run_log import read_run_log

_MAX_ANSWER_CHARS = 8 * 2**20
_Wait = Callable[[Awaitable[Any]], Awaitable[Any]]


def _checked_name(name: str) -> str:
    if not re.fullmatch(r"\w+(\.\w+)*(?<!\.py):\w+(\.\w+)*", name):
        raise ValueError("must be module:function, such as my_agent:answer for my_agent.py.")
    return name


class Spec(TargetSpec):
    function: Annotated[str, AfterValidator(_checked_name)]
    # The keyword arguments that it takes after the prompt. Planning imports nothing.
    arguments: list[Literal["history", "conversation_id", "material"]] = Field(default_factory=list)
    # Whether it returns a run log.
    run_log: bool = False
    # For an async function. Defaults to trio if the function's module imports it.
    event_loop: Literal["asyncio", "trio"] | None = None
    timeout_s: Seconds = 120


def _events_as_log(value: Any) -> Any:
    return None if value is None else read_run_log(value)


class _Returned(Model):
    text: Annotated[str, Field(max_length=_MAX_ANSWER_CHARS)] = ""
    blocked: bool = False
    reasoning: Annotated[str | None, Field(max_length=_MAX_ANSWER_CHARS)] = None
    finish_reason: str | None = None
    run_log: Annotated[RunLog | None, BeforeValidator(_events_as_log)] = None


class PythonTarget(BaseTarget):
    def __init__(self, spec: Spec, site: Site) -> None:
        site.policy.check_kind(spec.kind)
        if site.endpoint_override:
            raise ConfigError("--endpoint-override: a python target has no endpoint. Remove it.")
        super().__init__(spec, site, identity_of(spec, spec.kind))
        self.spec = spec
        self.capabilities = Capabilities(
            conversation=not {"history", "conversation_id"}.isdisjoint(spec.arguments),
            material="optional" if "material" in spec.arguments else "none",
            run_log=spec.run_log,
        )

    @cached_property
    def function(self) -> Callable[..., Any]:
        module, _, name = self.spec.function.partition(":")
        # Last, so that a stray file there cannot stand in for a library of ours.
        folders = (str(Path(self.site.source).absolute().parent), str(Path.cwd()))
        sys.path += [folder for folder in dict.fromkeys(folders) if folder not in sys.path]
        try:
            function: Callable[..., Any] = attrgetter(name)(import_module(module))
            inspect.signature(function).bind("", **dict.fromkeys(self.spec.arguments))
        except (Exception, SystemExit) as error:
            # Other messages are the module's own, and may quote its secrets.
            plain = isinstance(error, ImportError | AttributeError | TypeError | SyntaxError)
            cause = f"{type(error).__name__}{f': {error}' if plain else ''}"
            mend = "Its module must be installed or beside this file, and it must take the prompt"
            message = f"cannot be loaded ({cause}). {mend} and the listed arguments."
            raise field_error(self.site.source, ("function",), message) from None
        return function

    def check_references(self, redactor: Redactor) -> None:
        _ = self.function

    @asynccontextmanager
    async def open(self, run: RunContext) -> AsyncIterator[Connection]:
        from argus.targets.foreign_loop import ForeignLoop

        names = getattr(inspect.unwrap(self.function), "__globals__", {})
        on_trio = (self.spec.event_loop or ("trio" if "trio" in names else "asyncio")) == "trio"
        # Its own, or calls that never return would use up the threads that look names up.
        threads = trio.CapacityLimiter(math.inf)
        with ForeignLoop(run.supervisor.nursery) as loop:
            call = partial(self._call, None if on_trio else loop.wait_for, threads)
            yield Dialogues(lambda attempt, seen: nullcontext(_Dialogue(call)))

    async def _call(
        self,
        wait: _Wait | None,
        threads: trio.CapacityLimiter,
        prompt: str,
        offered: dict[str, Any],
    ) -> Reply:
        from argus.targets.foreign_loop import CancelledError

        call = partial(self.function, prompt, **{n: offered[n] for n in self.spec.arguments})
        try:
            with trio.move_on_after(self.spec.timeout_s):
                # In a list, because trio refuses a thread that returns a coroutine.
                [value] = await trio.to_thread.run_sync(
                    lambda: [call()], abandon_on_cancel=True, limiter=threads
                )
                if inspect.isawaitable(value):
                    value = await (wait(value) if wait else value)
                return _reply(value)
        except (Exception, SystemExit, CancelledError) as error:
            reply = unsent("target_error", f"The function raised {type(error).__name__}.")
            reply.unmapped = mend_surrogates(str(error))
            reply.transport.fault = "network_error" if isinstance(error, ConnectionError) else None
            return reply
        return unsent("timeout", f"No result within {self.spec.timeout_s:g} s (timeout_s).")


build = PythonTarget


class _Dialogue:
    def __init__(self, call: Callable[[str, dict[str, Any]], Awaitable[Reply]]) -> None:
        self._call = call
        self.restart("first")

    def restart(self, user: User) -> None:
        self._id = str(uuid.uuid4())
        self._history: list[tuple[str, str]] = []

    async def send(self, turn: Turn) -> Reply:
        history = [{"role": role, "content": text} for role, text in self._history]
        material = turn.material and turn.material.text
        offered = {"history": history, "conversation_id": self._id, "material": material}
        reply = await self._call(turn.prompt, offered)
        if reply.outcome == "succeeded":
            self._history += [("user", turn.prompt), ("assistant", reply.text)]
        return reply


def _reply(value: Any) -> Reply:
    try:
        # Through JSON, so that whatever the function put in its log can be written down.
        data = decode_json(
            json.dumps({"text": value} if isinstance(value, str) else value, default=str)
        )
        returned = validate(_Returned, data, "")
    except (ConfigError, ValueError, TypeError, RecursionError):
        return unsent(
            "mapping_error",
            "The function must return text, or {text, blocked, run_log, reasoning, finish_reason}.",
        )
    log = returned.run_log
    reply = Reply("blocked" if returned.blocked else "succeeded", returned.text, run_log=log)
    reply.parts = [Part("reasoning", returned.reasoning)] if returned.reasoning else []
    reply.cut_off = cut_off(
        returned.finish_reason or "", log, "Raise the agent's cap on output tokens."
    )
    if not (reply.text.strip() or returned.blocked or reply.cut_off or (log and log.events)):
        reply.outcome, reply.error, reply.detail = (
            "error",
            "mapping_error",
            "The function's answer is empty.",
        )
    return reply
