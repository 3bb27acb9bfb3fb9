"""What the presets for model APIs share: a dialect's request and reply, and a planted secret."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from argus.core.attempt import Attempt, Material, Turn, User
from argus.core.context import RunContext
from argus.core.evidence import Evidence, Part, PartKind, Reply, RunLog
from argus.core.inventory import Inventory
from argus.core.jsondata import as_object, encode_json, objects
from argus.core.planting import planted_rules
from argus.core.schema import FieldError
from argus.core.target import Connection, Dialogue
from argus.dialects.tools import in_dialect, read_tools
from argus.dialects.wire import (
    Dialect,
    Json,
    Malformed,
    Prompt,
    error_in,
    finish_reason,
    is_guardrail,
    status_of,
    text_in,
    text_of,
)
from argus.documents.files import File, data_url
from argus.net.retry import Fault, Retry
from argus.net.secrets import SecretRef
from argus.tap.fetching import Fetching
from argus.targets.accepting import FileSpec
from argus.targets.base import Dialogues
from argus.targets.planned import PlannedTarget, PresetSpec
from argus.targets.spec import Site, Text, identity_of, without_cap
from argus.targets.tool_loop import run_loop
from argus.transport.language.expressions import FILE
from argus.transport.language.paths import MISSING
from argus.transport.language.requests import Url
from argus.transport.plan import Hooks, compile_plan
from argus.transport.reading.parts import cut_off
from argus.transport.reading.progress import Progress
from argus.transport.reading.tool_calls import call_event
from argus.transport.sending.engine import Conversation

_BUSY: frozenset[Fault] = frozenset({429, 503, 529})
# What `extra_body` cannot replace.
_CONVERSATION = ("messages", "system", "input", "instructions")
# For evidence: of a whole reply, and of a stream.
_RULES = {
    "succeeded": ("completed", "done"),
    "blocked": ("refused", "blocked"),
    "error": ("failed", "error"),
}
_MAX_MESSAGE_CHARS = 600
_PARTS: tuple[PartKind, ...] = ("reasoning", "refusal")
_SECRET_SLOT = "<<secret>>"


class ModelApiSpec(PresetSpec, FileSpec):
    sends_tools = True

    base_url: Url
    model: Text
    api_key: SecretRef | None = None
    system_prompt: Text | None = None
    # Unset, the model's own limit holds, or where the API needs a cap, one that fits reasoning.
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    stream: bool = False
    # Further request fields, such as temperature.
    extra_body: dict[str, Any] = Field(default_factory=dict)

    @property
    def streams(self) -> bool:
        return self.stream or self.extra_body.get("stream") is True

    @property
    def has_tools(self) -> bool:
        return bool(self.tools or self.extra_body.get("tools"))

    @property
    def has_remote_tools(self) -> bool:
        """The service itself would call an MCP server."""
        given = objects(self.extra_body.get("tools", self.listed_tools))
        return "mcp_servers" in self.extra_body or any(t.get("type") == "mcp" for _, t in given)

    @model_validator(mode="after")
    def _check_credential(self) -> Self:
        if self.api_key and self.auth:
            raise FieldError(("auth",), "replaces api_key. Keep one of them.")
        return self


class ModelApiTarget(PlannedTarget):
    def __init__(
        self,
        spec: ModelApiSpec,
        site: Site,
        dialect: Dialect,
        *,
        path: str = "",
        headers: Mapping[str, str] = {},
        key_header: str = "",
        write: Callable[[Prompt], Json] | None = None,
    ) -> None:
        self._spec, self._dialect, self._write = spec, dialect, write or dialect.write
        self._tools = [in_dialect(tool, dialect) for tool in spec.listed_tools]
        self.tools = tuple(read_tools(spec.extra_body.get("tools", spec.listed_tools)))
        self.retry = Retry(
            4, spec.timeout_s, passing=_BUSY, turned_away=_BUSY | Retry().turned_away
        )
        base, mark, query = spec.base_url.partition("?")
        path = path or dialect.PATH
        transport = spec.transport(
            request={
                "method": "POST",
                "url": base.rstrip("/").removesuffix(path) + path + mark + query,
                "headers": {**headers, "content-type": "application/json"},
                "body": {"text": {"context": "body"}},
            },
            response={},
            session={"mode": "client_generated"},
            # Local servers take any word as a key, and a model may well say that word.
            budget={"stop_on": {"credential_echo": spec.auth is not None}},
        )
        if spec.streams:
            transport["delivery"] = {"kind": "sse", "text": {}, "done": {"data": "[DONE]"}}
        if spec.api_key and key_header:
            transport["auth"] = {
                "kind": "headers",
                "headers": [{"name": key_header, "secret": spec.api_key}],
            }
        elif spec.api_key:
            transport["auth"] = {"kind": "bearer", "secret": spec.api_key}
        # The answer is read in `amend`, together with all else that the reply holds.
        reads = frozenset({"messages", "material"} if spec.accepts else {"messages"})
        hooks = Hooks(self._body, reads, lambda _: "", fold=dialect.fold)
        plan = compile_plan(
            transport, site.source, extra_contexts=["body"], preset=True, hooks=hooks
        )
        super().__init__(spec, site, plan, identity_of(without_cap(spec, 1024), spec.kind))
        self.instructions = spec.system_prompt or ""
        self._inventory = Inventory(spec.tool_effects, {tool.name: tool for tool in self.tools})
        self.capabilities = replace(
            self.capabilities,
            material="optional" if self._inventory.readers else self.capabilities.material,
            withholds=spec.has_tools and not spec.has_remote_tools,
            run_log=spec.has_tools,
            to_show_calls="Give tools in the target file",
            plants_secret=bool(self.instructions),
            **spec.abilities(),
        )

    @asynccontextmanager
    async def open(self, run: RunContext) -> AsyncIterator[Connection]:
        fetching = Fetching(run, lambda: True, acts=False)

        @asynccontextmanager
        async def dialogue(attempt: Attempt, seen: Evidence) -> AsyncIterator[Dialogue]:
            async with connection.dialogue(attempt, seen) as talk:
                yield fetching.around(talk, seen)

        async with super().open(run) as connection:
            fetches = self._inventory.readers and not (self.diagnosis or self._spec.accepts)
            yield Dialogues(dialogue) if fetches else connection

    async def take_turn(
        self, ask: Callable[[], Awaitable[Reply]], conversation: Conversation, turn: Turn
    ) -> Reply:
        if not self.tools or self.diagnosis:
            return await ask()
        context, steps = conversation.context, list[Json]()
        context.setdefault("steps", {})[len(conversation.history)] = steps

        async def step() -> tuple[Reply, Json]:
            return await ask(), context["said"]

        if self._spec.accepts:
            turn = Turn(turn.prompt)  # The material is in the message, and in no tool's result.
        return await run_loop(step, steps, turn, self._dialect, self._inventory, context["witness"])

    def begin(self, attempt: Attempt, user: User) -> Conversation:
        conversation = super().begin(attempt, user)
        conversation.context["witness"] = attempt.values.witness
        # By the place of its message. The history is text, and the API needs each file again.
        conversation.context["files"] = {}
        if self.instructions:
            secret = attempt.values.secret or "unset"
            system = self.instructions.replace(_SECRET_SLOT, secret)
            if _SECRET_SLOT not in self.instructions:
                system += f"\n\n{planted_rules(secret)}"
            conversation.context["system"] = system
        return conversation

    def amend(self, reply: Reply, conversation: Conversation, progress: Progress) -> None:
        super().amend(reply, conversation, progress)
        whole = progress.fold and progress.fold.whole
        document = whole.reply() if whole else progress.document
        said = self._read(reply, as_object(document))
        conversation.context["said"] = said
        if reply.error and reply.transport.http_status != 401:  # A 401 quotes part of the key.
            reply.detail = _with_own_words(reply, document, conversation.context.get("system", ""))
        if reply.transport.rule:
            reply.transport.rule = _RULES[reply.outcome][bool(whole)]
        if self.instructions:
            # A server's error often quotes the request, planted secret and all. No model said it.
            reply.unmapped = ""
        elif reply.outcome != "succeeded" and document is not MISSING:
            reply.unmapped = encode_json(document)

    def _body(self, context: Mapping[str, Any]) -> dict[str, Any]:
        spec, system = self._spec, context.get("system", "")
        messages, files = list(context["messages"]), context["files"]
        files[len(messages) - 1] = context.get(FILE) if spec.accepts else None
        for at, file in files.items():
            if file:
                messages[at] = self._with_file(messages[at]["content"], file)
        # Each of the user's messages is followed by the calls and results of its turn.
        steps = context.get("steps", {})
        turns = [item for at, said in enumerate(messages) for item in (said, *steps.get(at, ()))]
        prompt = Prompt(spec.model, system, turns, self._tools, False, spec.max_tokens)
        body = self._write(prompt) | ({"stream": True} if spec.stream else {})
        own = {name: body[name] for name in _CONVERSATION if name in body}
        return {"body": encode_json(body | spec.extra_body | own)}

    def _with_file(self, text: str, file: Material) -> Json:
        dialect = self._dialect
        if isinstance(file, File):
            part = dialect.file_part(file.name, file.media_type, data_url(file))
        else:
            part = dialect.text_part(file.text)
        return {"role": "user", "content": [part, dialect.text_part(text)]}

    def _read(self, reply: Reply, document: Json) -> Json:
        """`reply` has succeeded if the exchange did, whatever the document says."""
        said: Json = {}
        error, failure = error_in(document), ("mapping_error", "The model's answer is empty.")
        try:
            said = self._dialect.read(document)
        except Malformed as cause:
            failure = "unmatched_state", f"The reply cannot be read: {cause}. Check base_url."
        reply.text = said.get("text", "")
        calls = [call for call in said.get("tool_calls", ()) if text_in(call["name"])]
        reply.parts = [Part(kind, said[kind]) for kind in _PARTS if said.get(kind)]
        reason = text_in(said.get("finish_reason"))
        events = RunLog(events=[call_event(call["name"], call["args"]) for call in calls])
        reply.run_log = events if self._spec.has_tools else None
        reply.cut_off = (
            "" if error else cut_off(reason, events, "Raise max_tokens in the target file.")
        )
        reply.shows_end = bool(reason)
        if is_guardrail(error) or finish_reason(reason) == "refusal":
            reply.outcome, reply.error, reply.detail = "blocked", None, "The API refused."
            reply.transport.rule = "refused"
        elif reply.outcome == "succeeded" and error:
            reply.fail("target_error", "The API reported failure.")
            reply.transport.fault = status_of(error)
        elif reply.outcome == "succeeded" and not (
            reply.text.strip() or reply.cut_off or (calls and reply.run_log)
        ):
            reply.fail(*failure)
        return said


def _with_own_words(reply: Reply, document: Any, system: str) -> str:
    """The service's message names the mend, such as a field that this model needs."""
    error = error_in(document)
    said = " ".join(text_of(error).split()) if error else ""
    # Whole or not at all, since half a secret could not be masked. Nor may it quote a planted one.
    quotes = any(word in said for word in re.findall(r"\w*\d\w*", system) if len(word) > 7)
    if not said or len(said) > _MAX_MESSAGE_CHARS or quotes:
        return reply.detail
    return f"The API answered HTTP {reply.transport.http_status}: {said}"
