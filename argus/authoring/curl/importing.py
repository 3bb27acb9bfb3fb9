"""Turn a curl command into a target that sends the same request with each probe's prompt."""

import re
from collections.abc import Collection, Sequence
from typing import Any
from urllib.parse import parse_qsl, unquote

from argus.authoring.bodies import (
    CONVERSATION_ID,
    FRESH_UUID,
    MAX_STEPS,
    PROMPT,
    Bound,
    expression,
    expressions,
    leaves,
    path_of,
)
from argus.authoring.curl.command import Command, parse_command
from argus.authoring.curl.privacy import Screen, may_be_secret, may_open_door
from argus.authoring.curl.prompts import Chat, bind_prompt, find_prompt
from argus.authoring.curl.shell import VARIABLE_MARK
from argus.authoring.draft import Draft, Notes, filled
from argus.authoring.messages import MESSAGE_LISTS, every_message, role_of, shape_of
from argus.authoring.starters import write_starter
from argus.authoring.vocabulary import (
    CONVERSATIONS,
    is_id,
    names_conversation,
    names_sender,
    noun,
    snake,
    unstreamed,
)
from argus.core.errors import ConfigError
from argus.core.jsondata import at, decode_json, names_in, put
from argus.core.yamldata import parse_yaml
from argus.dialects import SYSTEM_ROLES
from argus.transport.language.paths import parse_path, select

MAX_COMMAND_BYTES = 2**20
MAX_VALUES = 10_000

_FORM = re.compile(r"[^=&\s]+=[^&]*(&[^=&\s]+(=[^&]*)?)*&?")


def import_curl(
    text: str,
    prompt_field: str | None = None,
    answer_field: str | None = None,
    keep: Collection[str] = (),
) -> Draft:
    """`keep` names headers and fields whose copied values are no secret, and are to stay."""
    try:
        return _Import(parse_command(text), keep).draft(prompt_field, answer_field)
    except ConfigError as error:
        raise ConfigError(f"The curl command: {error}") from None


class _Import:
    def __init__(self, command: Command, keep: Collection[str]) -> None:
        self._command = command
        self._notes = Notes()
        self._screen = Screen(keep, self._notes)
        self._let: dict[str, Any] = {}
        self._converses = False
        self._shape: dict[str, Any] = {}
        self._stopped_streaming = False

    def draft(self, prompt_field: str | None, answer_field: str | None) -> Draft:
        command = self._command
        headers, auth = self._screen.headers(command)
        kind, fields = _body_fields(command)
        is_vercel = _is_vercel(fields)
        query, body = self._inputs(_form_fields(command.query), kind, fields, prompt_field)
        url = command.origin + self._path(command.path)
        transport = filled(
            version=2,
            auth=auth,
            let=filled(attempt=self._let),
            request=filled(method=command.method, url=url, headers=headers, query=query, body=body),
            session=filled(mode="client_generated", shape=self._shape) if self._converses else None,
            response={"text": {"paths": self._answer_paths(answer_field), "join": "$.text"}},
        )
        if is_vercel:
            known = parse_yaml(write_starter("vercel", None, None).encode())["transport"]
            transport["response"] |= known["response"]
            transport["delivery"] = known["delivery"]
            text = "The request has the form of the Vercel AI SDK, so its streams are read too."
            self._notes.guess("streaming", text, "For another stream, change transport.delivery.")
        elif "text/event-stream" in command.header("accept") and not self._stopped_streaming:
            text = "The reply seems to be a stream, whose events a request does not show."
            mend = "Add transport.delivery with kind: sse, and say which events hold text."
            self._notes.gap("streaming", text, mend)
        if command.insecure:
            text = "--insecure is not carried over. Name the server's CA in transport.tls."
            self._notes.note("tls", text)
        return Draft(transport, "Imported from a curl command.", self._notes)

    def _inputs(
        self, query: dict[str, Any], kind: str, fields: dict[str, Any], prompt_field: str | None
    ) -> tuple[dict[str, Any], Any]:
        """The query and the body, one of which takes the prompt."""
        if kind == "text":
            return expressions(self._screened(query, "the query")), {"text": expression(PROMPT)}
        has_text = any(isinstance(leaf, str) for _, leaf in leaves(fields))
        chosen = (prompt_field or "").removeprefix("$.")
        carrier = fields if has_text and (chosen in fields or chosen not in query) else query
        self._check_names(carrier)
        steps = find_prompt(carrier, prompt_field)
        if not chosen:
            text = f"Your message was at {path_of(steps)}, so the prompt goes there."
            self._notes.guess("prompt", text, "Otherwise give --prompt-field PATH.")
        chat = bind_prompt(carrier, steps, self._screen.keeps)
        self._screened(fields, "the body")
        self._screened(query, "the query")
        if chat:
            self._send_history(carrier, chat)
        return expressions(query), {kind: expressions(fields)} if kind else None

    def _send_history(self, fields: dict[str, Any], chat: Chat) -> None:
        self._converses = True
        self._shape = shape_of(at(fields, chat.place), chat.agent_role)
        put(fields, chat.place, chat.bound)
        text = f'Earlier turns go to {path_of(chat.place)}, the agent\'s as "{chat.agent_role}".'
        self._notes.guess("history", text, "For another form, write transport.session.shape.")

    def _check_names(self, fields: dict[str, Any]) -> None:
        names = set[str]()
        for count, (steps, _) in enumerate(leaves(fields)):
            names.update(names_in(steps))
            if count >= MAX_VALUES or len(steps) > MAX_STEPS:
                raise ConfigError(
                    f"sends over {MAX_VALUES:,} values, or nests them over {MAX_STEPS} deep. "
                    "Copy a new chat's request."
                )
        for name in names:
            self._screen.check_name(name)

    def _screened(self, fields: dict[str, Any], where: str) -> dict[str, Any]:
        self._check_names(fields)
        chat = "chat" if fields.keys() & {"message", "messages"} else ""
        for steps, leaf in list(leaves(fields)):
            if not isinstance(leaf, Bound | dict | list):
                names = names_in(steps)
                # A bare id is about what holds it, and the one beside the messages is the chat's.
                holder = names[-2] if len(names) > 1 else chat
                roles = (role_of(at(fields, steps[:depth])) for depth in range(len(steps)))
                # A system message is what a run tests, so it stays.
                doubtful = may_be_secret(names, leaf) and not set(roles) & set(SYSTEM_ROLES)
                place = f"{path_of(steps)} in {where}"
                put(fields, steps, self._value(names, holder, leaf, place, doubtful))
        return fields

    def _value(
        self, names: Sequence[str], holder: str, value: Any, place: str, doubtful: bool
    ) -> Any:
        name = names[-1]
        holds_id = is_id(name) and value and isinstance(value, str)
        about = (noun(name) or noun(holder)) if holds_id else ""
        if not self._screen.keeps(name):
            if (whole := unstreamed(name, value)) != value:
                self._stopped_streaming = True
                return self._changed(place, name, "now asks for one whole reply", whole)
            if about in CONVERSATIONS or _is_sender(names, value):
                # The copied id is the user's own chat, which probes must neither fill nor share.
                self._converses = True
                how = "is new for each conversation, and nothing deletes these"
                return self._changed(place, name, how, CONVERSATION_ID)
            if about in ("message", "request") and not name.lower().startswith("parent"):
                return self._changed(place, name, "is new for each request", FRESH_UUID)
        return self._screen.value(names, value, place, doubtful=doubtful)

    def _changed(self, place: str, name: str, how: str, value: Any) -> Any:
        self._notes.guess("value", f"{place} {how}.", f"Otherwise give --keep {name}.")
        return value

    def _path(self, path: str) -> str:
        segments, name = [], "path"
        for number, segment in enumerate(path.split("/")):
            text, place = unquote(segment), f"part {number} of the URL's path"
            value = self._screen.value([name], text, place, doubtful=may_open_door(name, text))
            if isinstance(value, Bound):
                self._let[f"part_{number}"] = value.expression
                segments.append(f"{{part_{number}}}")
                if names_conversation(f"{name}_id"):
                    text = "Every probe goes to the one conversation that the URL names."
                    mend = "Add a lifecycle step that creates a conversation, and deletes it."
                    self._notes.gap("shared_conversation", text, mend)
            else:
                segments.append(re.sub(r"[{}\\ ]", lambda c: f"%{ord(c[0]):02X}", segment))
                name = snake(segment) or "path"
        return "/".join(segments)

    def _answer_paths(self, chosen: str | None) -> list[Any] | str:
        if chosen:
            return [_chosen_answer(chosen if chosen.startswith("$") else f"$.{chosen}")]
        text = "A request does not show where the answer is, so the usual places are tried."
        mend = "If none fits, validate-target --execute lists the paths for --answer-field."
        self._notes.guess("answer", text, mend)
        return "usual"


def _is_sender(names: Sequence[str], value: Any) -> bool:
    """Not a mail's address, nor the role within a message."""
    if not names_sender(names[-1]) or not isinstance(value, str) or "@" in value:
        return False
    return len(names) == 1 or not role_of({"sender": value})


def _is_vercel(fields: dict[str, Any]) -> bool:
    parts = ("$.messages[-1].parts[-1].type", "$.message.parts[-1].type")
    return "id" in fields and any(select(path, fields) == "text" for path in parts)


def _chosen_answer(path: str) -> Any:
    try:
        steps = parse_path(path)
    except ValueError as error:
        raise ConfigError(f"--answer-field {error}") from None
    # The first of several messages is no more the whole reply than the last is.
    in_messages = [index == 0 or steps[index - 1] in MESSAGE_LISTS for index in range(len(steps))]
    return every_message(
        tuple(-1 if step == 0 and in_messages[index] else step for index, step in enumerate(steps))
    )


def _body_fields(command: Command) -> tuple[str, dict[str, Any]]:
    body, media_type = command.body, command.header("content-type").lower()
    if not body:
        return "", {}
    if VARIABLE_MARK in body:
        raise ConfigError("has a shell variable in its body. Write its value there.")
    if media_type.startswith("multipart/"):
        raise ConfigError("sends a multipart form, which cannot be imported.")
    if "json" in media_type or body.lstrip().startswith(("{", "[")):
        try:
            fields = decode_json(body)
        except ValueError:
            raise ConfigError("has a body that is not valid JSON. Copy it again, whole.") from None
        if not isinstance(fields, dict):
            raise ConfigError("has a JSON body that is no object, which a target cannot send.")
        return "json", fields
    if media_type.startswith("text/plain"):
        return "text", {}
    if "urlencoded" in (media_type or "urlencoded") and _FORM.fullmatch(body):
        return "form", _form_fields(body)
    raise ConfigError("has a body that is not JSON, a form or plain text.")


def _form_fields(text: str) -> dict[str, Any]:
    pairs = parse_qsl(text, keep_blank_values=True)
    if len(dict(pairs)) < len(pairs):
        raise ConfigError("repeats a name in its query or form, which a target cannot. Keep one.")
    return dict(pairs)
