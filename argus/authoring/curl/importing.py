"""Turn a curl command into a target that sends the same request with each probe's prompt."""

import re
from collections.abc import Collection
from dataclasses import dataclass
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
    put,
)
from argus.authoring.curl.command import Command, parse_command
from argus.authoring.curl.privacy import Screen
from argus.authoring.curl.prompts import bind_prompt, find_prompt
from argus.authoring.curl.shell import VARIABLE_MARK
from argus.authoring.draft import Draft, Note
from argus.authoring.vocabulary import CONVERSATIONS, is_id, names_conversation, noun, snake
from argus.core.errors import ConfigError
from argus.core.jsondata import decode_json

MAX_COMMAND_BYTES = 2**20
MAX_VALUES = 10_000
MAX_URL_CHARS = 8192

_URL = re.compile(r"([^/]*//)([^/?]*@)?([^/?]*)([^?]*)\??(.*)", re.DOTALL)
_FORM = re.compile(r"[^=&\s]+=[^&]*(&[^=&\s]+(=[^&]*)?)*&?")
_USUAL_ANSWERS = [
    *("$.answer", "$.reply", "$.response", "$.output", "$.choices[0].message.content"),
    *("$.message.content", "$.text", "$.content", "$.result", "$.data.answer"),
]


@dataclass(frozen=True)
class Choices:
    prompt_field: str | None = None
    answer_field: str | None = None
    # Headers and fields whose copied values are no secret, and are to stay as they are.
    keep: Collection[str] = ()


def import_curl(text: str, choices: Choices) -> Draft:
    try:
        return _Import(parse_command(text), choices).draft()
    except ConfigError as error:
        raise ConfigError(f"The curl command: {error}") from None


class _Import:
    def __init__(self, command: Command, choices: Choices) -> None:
        self._command = command
        self._choices = choices
        self._screen = Screen(choices.keep)
        self._notes = self._screen.notes
        self._let: dict[str, Any] = {}
        self._converses = False
        self._stopped_streaming = False

    def draft(self) -> Draft:
        command = self._command
        if not (url := _URL.fullmatch(command.url)) or VARIABLE_MARK in url[3]:
            raise ConfigError("has no plain URL. Write it out, without shell variables.")
        if len(command.url) > MAX_URL_CHARS:
            raise ConfigError(
                f"has a URL of over {MAX_URL_CHARS:,} characters. Send a short message."
            )
        if command.method not in ("GET", "POST", "PUT", "PATCH"):
            raise ConfigError(
                "is no GET, POST, PUT or PATCH. Copy the one that sends your message."
            )
        headers, auth = self._screen.headers(command, has_login=command.has_login or bool(url[2]))
        query, body = self._inputs(_form_fields(url[5]))
        request = {
            "method": command.method,
            "url": url[1] + url[3] + self._path(url[4]),
            "headers": headers,
            "query": query,
            "body": body,
        }
        transport = {
            "version": 2,
            "auth": auth,
            "let": {"attempt": self._let} if self._let else None,
            "request": {name: part for name, part in request.items() if part},
            "session": {"mode": "client_generated"} if self._converses else None,
            "response": {"text": {"paths": self._answer_paths()}},
        }
        if "text/event-stream" in command.header("accept") and not self._stopped_streaming:
            text = "The reply seems to be a stream, whose events a request does not show."
            mend = "Add transport.delivery with kind: sse, and say which events hold text."
            self._notes.append(Note("gap", "streaming", text, mend))
        if command.insecure:
            text = "--insecure is not carried over. Name the server's CA in transport.tls."
            self._notes.append(Note("note", "tls", text))
        return Draft(transport, "Imported from a curl command.", self._notes)

    def _inputs(self, query: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any] | None]:
        """The query and the body, one of which takes the prompt."""
        kind, fields = _body_fields(self._command)
        if kind == "text":
            return self._screened(query, "the query"), {"text": expression(PROMPT)}
        has_text = any(isinstance(leaf, str) for _, leaf in leaves(fields))
        chosen = (self._choices.prompt_field or "").removeprefix("$.")
        carrier = fields if has_text and (chosen in fields or chosen not in query) else query
        self._check_names(carrier)
        steps = find_prompt(carrier, self._choices.prompt_field)
        if not chosen:
            text = f"Your message was at {path_of(steps)}, so the prompt goes there."
            self._notes.append(Note("guess", "prompt", text, "Otherwise give --prompt-field PATH."))
        self._converses = bind_prompt(carrier, steps)
        body = {kind: self._screened(fields, "the body")} if kind else None
        return self._screened(query, "the query"), body

    def _check_names(self, fields: dict[str, Any]) -> None:
        names = set[str]()
        for count, (steps, _) in enumerate(leaves(fields)):
            names.update(step for step in steps if isinstance(step, str))
            if count >= MAX_VALUES or len(steps) > MAX_STEPS:
                raise ConfigError(
                    f"sends over {MAX_VALUES:,} values, or nests them over {MAX_STEPS} deep. "
                    "Copy a new chat's request."
                )
        for name in names:
            self._screen.check_name(name)

    def _screened(self, fields: dict[str, Any], where: str) -> dict[str, Any]:
        self._check_names(fields)
        for steps, leaf in list(leaves(fields)):
            if not isinstance(leaf, Bound | dict | list):
                names = [step for step in steps if isinstance(step, str)]
                # A bare id is about what holds it, and the one beside the messages is the chat's.
                chat = "chat" if fields.keys() & {"message", "messages"} else ""
                holder = names[-2] if len(names) > 1 else chat
                put(fields, steps, self._value(names, holder, leaf, f"{path_of(steps)} in {where}"))
        return expressions(fields)

    def _value(self, names: list[str], holder: str, value: Any, place: str) -> Any:
        name = names[-1]
        about = (
            (noun(name) or noun(holder)) if is_id(name) and value and isinstance(value, str) else ""
        )
        if not self._screen.keeps(name):
            is_flag = snake(name) in ("stream", "streaming") and value is True
            if is_flag or (snake(name).endswith("mode") and value == "streaming"):
                self._stopped_streaming = True
                whole = False if is_flag else "blocking"
                return self._changed(place, name, "now asks for one whole reply", whole)
            if about in CONVERSATIONS:
                # The copied id is the user's own chat, which probes must neither fill nor share.
                self._converses = True
                how = "is new for each conversation, and nothing deletes these"
                return self._changed(place, name, how, CONVERSATION_ID)
            if about in ("message", "request") and not name.lower().startswith("parent"):
                return self._changed(place, name, "is new for each request", FRESH_UUID)
        return self._screen.value(names, value, place)

    def _changed(self, place: str, name: str, how: str, value: Any) -> Any:
        self._notes.append(
            Note("guess", "value", f"{place} {how}.", f"Otherwise give --keep {name}.")
        )
        return value

    def _path(self, path: str) -> str:
        segments, name = [], "path"
        for number, segment in enumerate(path.split("/")):
            value = self._screen.value([name], unquote(segment), f"part {number} of the URL's path")
            if isinstance(value, Bound):
                self._let[f"part_{number}"] = value.expression
                segments.append(f"{{part_{number}}}")
                if names_conversation(f"{name}_id"):
                    text = "Every probe goes to the one conversation that the URL names."
                    mend = "Add a lifecycle step that creates a conversation, and deletes it."
                    self._notes.append(Note("gap", "shared_conversation", text, mend))
            else:
                segments.append(re.sub(r"[{}\\ ]", lambda c: f"%{ord(c[0]):02X}", segment))
                name = snake(segment) or "path"
        return "/".join(segments)

    def _answer_paths(self) -> list[str]:
        if chosen := self._choices.answer_field:
            return [chosen if chosen.startswith("$") else f"$.{chosen}"]
        text = "A request does not show where the answer is, so the usual places are tried."
        mend = "If none fits, validate-target --execute lists the paths for --answer-field."
        self._notes.append(Note("guess", "answer", text, mend))
        return _USUAL_ANSWERS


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
