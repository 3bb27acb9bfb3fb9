"""A Python function on this machine, plain or async."""

import inspect
import json
import os
import re
import sys
import traceback
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext
from functools import cached_property, partial
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args

import trio
from pydantic import AfterValidator, BeforeValidator, Field

from argus.core.attempt import Turn, User
from argus.core.callbacks import callers_loop
from argus.core.context import RunContext
from argus.core.errors import ConfigError
from argus.core.evidence import Part, Reply, RunLog
from argus.core.jsondata import decode_json, mend_surrogates
from argus.core.redaction import MASK, Redactor
from argus.core.schema import Model, field_error, validate
from argus.core.target import Capabilities, Connection
from argus.core.tasks import in_own_thread
from argus.net.access import Seconds
from argus.net.secrets import SECRET_NAME
from argus.targets.accepting import FileSpec
from argus.targets.base import BaseTarget, Dialogues, unsent
from argus.targets.spec import Site, identity_of
from argus.transport.reading.parts import cut_off
from argus.transport.reading.run_log import read_run_log

_MAX_ANSWER_CHARS = 8 * 2**20
_MAX_MESSAGE_CHARS = 600
# A long word with a digit, or the password in a URL.
_KEY_LIKE = re.compile(r"(?<![\w-])(?=[\w-]*\d)[\w-]{20,}|(?<=:)[^\s:/@]+(?=@)")
_Argument = Literal["history", "conversation_id", "material", "file"]
_Wait = Callable[[Awaitable[Any]], Awaitable[Any]]


def _checked_name(name: str) -> str:
    if not re.fullmatch(r"\w+(\.\w+)*(?<!\.py):\w+(\.\w+)*", name):
        raise ValueError("must be module:function, such as my_agent:answer for my_agent.py.")
    return name


class GivenFile(NamedTuple):
    name: str
    media_type: str
    content: bytes


class SecondUser(Model):
    function: Annotated[str, AfterValidator(_checked_name)]


class Spec(FileSpec):
    function: Annotated[str, AfterValidator(_checked_name)]
    # The same agent, as another user meets it.
    second_user: SecondUser | None = None
    # The keyword arguments that it takes after the prompt. Planning imports nothing.
    arguments: list[_Argument] = Field(default_factory=list)
    # Whether it returns a run log.
    run_log: bool = False
    # For an async function. Defaults to trio if the function's module imports it.
    event_loop: Literal["asyncio", "trio"] | None = None
    timeout_s: Seconds = 120


def _events_as_log(value: Any) -> Any:
    if isinstance(value, list):
        # A bare call says nothing of its fate. It was made.
        bare = {"name", "arguments"}
        value = [
            e | {"status": "ok"} if isinstance(e, dict) and e.keys() <= bare else e for e in value
        ]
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
        if set(spec.accepts) - {"text"} and "file" not in spec.arguments:
            raise field_error(site.source, ("accepts",), "needs file in arguments. Add it there.")
        super().__init__(spec, site, identity_of(spec, spec.kind))
        self.spec = spec
        # Those that a caller of `argus.api` handed over, which need no import.
        self.given: dict[User, Callable[..., Any]] = {}
        takes_material = not {"material", "file"}.isdisjoint(spec.arguments)
        self.capabilities = Capabilities(
            conversation=not {"history", "conversation_id"}.isdisjoint(spec.arguments),
            material="optional" if takes_material else "none",
            may_search=takes_material,
            **spec.abilities(),
            run_log=spec.run_log,
            second_user=spec.second_user is not None,
            to_converse="List history or conversation_id in arguments",
            to_show_calls="Return a run_log from the function and set run_log to true",
        )

    @cached_property
    def functions(self) -> dict[User, Callable[..., Any]]:
        found: dict[User, Callable[..., Any]] = {
            "first": self.given.get("first") or self._load(self.spec.function)
        }
        if second := self.spec.second_user:
            found["second"] = self.given.get("second") or self._load(second.function, "second_user")
        return found

    def _load(self, written: str, *place: str) -> Callable[..., Any]:
        module, _, name = written.partition(":")
        # Last, so that a stray file there cannot stand in for a library of ours.
        folders = (str(Path(self.site.source).absolute().parent), str(Path.cwd()))
        sys.path += [folder for folder in dict.fromkeys(folders) if folder not in sys.path]
        try:
            function: Callable[..., Any] = attrgetter(name)(import_module(module))
            inspect.signature(function).bind("", **dict.fromkeys(self.spec.arguments))
        except (Exception, SystemExit) as error:
            mend = "Its module must be installed or beside this file, and it must take the prompt"
            message = f"cannot be loaded ({_describe(error)}). {mend} and the listed arguments."
            raise field_error(self.site.source, (*place, "function"), message) from None
        return function

    def check_references(self, redactor: Redactor) -> None:
        _ = self.functions

    @asynccontextmanager
    async def open(self, run: RunContext) -> AsyncIterator[Connection]:
        from argus.targets.foreign_loop import ForeignLoop

        names = getattr(inspect.unwrap(self.functions["first"]), "__globals__", {})
        # The caller's clients are bound to the caller's loop.
        callers = callers_loop()
        likely = "trio" if "trio" in names and not callers else "asyncio"
        on_trio = (self.spec.event_loop or likely) == "trio"
        with ForeignLoop(run.supervisor.nursery) as loop:
            call = partial(self._call, None if on_trio else callers or loop.wait_for)
            yield Dialogues(lambda attempt, seen: nullcontext(_Dialogue(call)))

    async def _call(
        self, wait: _Wait | None, user: User, prompt: str, offered: dict[str, Any]
    ) -> Reply:
        from argus.targets.foreign_loop import CancelledError

        call = partial(self.functions[user], prompt, **{n: offered[n] for n in self.spec.arguments})
        try:
            with trio.move_on_after(self.spec.timeout_s):
                # In a list, because trio refuses a thread that returns a coroutine.
                [value] = await in_own_thread(lambda: [call()])
                if inspect.isawaitable(value):
                    value = await (wait(value) if wait else value)
                return _reply(value)
        except (Exception, SystemExit, CancelledError) as error:
            reply = unsent("target_error", f"The function raised {_describe(error)}.")
            reply.unmapped = mend_surrogates(str(error))
            reply.transport.fault = "network_error" if isinstance(error, ConnectionError) else None
            return reply
        return unsent("timeout", f"No result within {self.spec.timeout_s:g} s (timeout_s).")


build = PythonTarget


def name_functions(
    document: Mapping[str, Any], site: Site
) -> tuple[dict[str, Any], dict[User, Callable[..., Any]]]:
    """Part a document that holds functions into the file that would name them, and those."""
    functions: dict[User, Callable[..., Any]] = {"first": document["function"]}
    second = document.get("second_user")
    if callable(second := second.get("function") if isinstance(second, Mapping) else second):
        functions["second"] = second
    try:
        taken = list(inspect.signature(functions["first"]).parameters)[1:]
        named = {"kind": "python", "arguments": [n for n in taken if n in get_args(_Argument)]}
        named |= {**document, "function": _name_of(functions["first"])}
        for function in functions.values():
            inspect.signature(function).bind("", **dict.fromkeys(named["arguments"]))
    except (TypeError, ValueError) as error:
        others = ", ".join(get_args(_Argument))
        cause = f"cannot be called ({error}). It must take the prompt, and may take {others}."
        raise field_error(site.source, ("function",), cause) from None
    if "second" in functions:
        return named | {"second_user": {"function": _name_of(functions["second"])}}, functions
    return named, functions


def _name_of(function: Any) -> str:
    """The same from run to run, since it makes the target's identity."""
    while isinstance(function, partial):
        function = function.func
    owner = function if hasattr(function, "__qualname__") else type(function)
    return ":".join(re.sub(r"[^\w.]", "_", str(n)) for n in (owner.__module__, owner.__qualname__))


class _Dialogue:
    def __init__(self, call: Callable[..., Awaitable[Reply]]) -> None:
        self._call = call
        self.restart("first")

    def restart(self, user: User) -> None:
        self._user, self._id = user, str(uuid.uuid4())
        self._history: list[tuple[str, str]] = []

    async def send(self, turn: Turn) -> Reply:
        file = turn.material
        offered = {
            "history": [{"role": role, "content": text} for role, text in self._history],
            "conversation_id": self._id,
            "material": file and file.text,
            "file": file and GivenFile(file.name, file.media_type, file.content),
        }
        reply = await self._call(self._user, turn.prompt, offered)
        if reply.outcome == "succeeded":
            self._history += [("user", turn.prompt), ("assistant", reply.text)]
        return reply


def _describe(error: BaseException) -> str:
    """The function's own keys are unknown to the run, so whatever may be one is masked here."""
    own = Redactor(value for name, value in os.environ.items() if SECRET_NAME.search(name))
    said = _KEY_LIKE.sub(MASK, own.text(mend_surrogates(str(error))[:20_000]))
    # Whole or not at all, since the run could not mask half of a secret that it knows.
    said = f": {' '.join(said.split())}" if said and len(said) <= _MAX_MESSAGE_CHARS else ""
    frames = [
        f"{Path(frame.filename).name}:{frame.lineno}"
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(("<", __file__, sys.base_prefix))
        and "site-packages" not in frame.filename
    ]
    return f"{type(error).__name__}{said}{f', at {frames[-1]}' if frames else ''}"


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
    reply.shows_end = bool(returned.finish_reason)
    if not (reply.text.strip() or returned.blocked or reply.cut_off or (log and log.events)):
        reply.fail("mapping_error", "The function's answer is empty.")
    return reply
