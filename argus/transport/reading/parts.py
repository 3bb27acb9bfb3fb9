"""Gather what a caller receives beside the answer, from a reply of any shape. No I/O.

What only repeats the request is left out: the user's messages and earlier turns. The system's
messages and the results of tools are kept apart, since the agent said none of that.
"""

import base64
import codecs
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Literal

from argus.core.errors import CUT_OFF
from argus.core.evidence import Part, PartKind, RunLog
from argus.core.jsondata import encode_json, strings_in

# "spoken" is a message that is plainly the agent's own, as opposed to any other field.
_Found = PartKind | Literal["spoken"]

# The fields that say whose a message is, or what it is.
_TAGS = ("role", "type", "author", "sender", "kind", "event")
# What a field's name, or a tag's value, means. Matched in lower case, without separators.
_MEANINGS = {
    "label": r"role|type|author|kind|event|status|state|model|object|createdat|updatedat|m\w+type",
    "user": r"(role)?(user|human)(message)?",
    "settings": r"(system|developer)(message|prompt|instruction)?|instructions|config",
    "returned": r"toolmessage\w*|\w*(tool|function)\w*(result|output|response|end)\w*"
    r"|observations?|intermediatesteps",
    "tool": r"(on)?(tool|function)\w*",
    "arguments": r"args|arguments|input",
    "result": r"results?|output|response|content",
    "finish": r"(finish|stop|done)reason",
    "reasoning": r"(reasoning|thinking|thought)\w*",
    "refusal": r"refusal",
    "file": r"raw|bytes|inlinedata",
}
_PASSED_ON = ("settings", "returned")
_AGENT = re.compile(r"(role_)?(assistant|ai|agent|model|bot)(_?message)?", re.IGNORECASE)
_TEXT_FIELDS = ("content", "text", "parts", "message")
_RESULTS = (("role", "tool"), ("role", "function"), ("type", "tool"))
_LABEL = re.compile(r"id|.*[a-z](Id|_id)")
# A piece of a stream that is shorter may be a token, which says nothing on its own.
_WHOLE_CHARS = 32
# Comparing each text with all that was sent takes the product of their sizes.
_MAX_COMPARED = 10**8


class OtherText:
    def __init__(self, prompt: str, *, calls_are_mapped: bool) -> None:
        self.chars = self.kept = 0
        self.finish_reason = ""
        self._prompt = prompt
        # Mapped calls are judged as calls, where a target file may allow a tool a secret.
        self._unread = ("label", "arguments") if calls_are_mapped else ("label",)
        self.passed_on: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._whole: dict[tuple[_Found, str], None] = {}
        self._pieces: dict[tuple[_Found, str], list[str]] = {}
        self._known: tuple[Any, ...] = ()

    def add(self, document: Any, known: tuple[Any, ...] = (), event: str | None = None) -> None:
        """`known` are values in it that are read elsewhere. `event` names a piece of a stream."""
        self._known = known
        meaning = _meaning(event) if event else ""
        # A reply that is a list is a list of messages.
        kind: _Found = "spoken" if isinstance(document, list) and not event else "message"
        if meaning in _PASSED_ON:
            self._pass_on(document, meaning)
        else:
            kind = "reasoning" if meaning == "reasoning" else kind
            self._walk(document, kind, event, meaning == "tool")

    def adds_to(self, answer: str) -> bool:
        """In most replies, the answer is the only text."""
        return bool(self._pieces or len(self._whole) > (("message", answer) in self._whole))

    def parts(self, shown: str, sent: Iterable[str]) -> list[Part]:
        sent = list(filter(None, sent))
        seen = "\0".join([shown, *sent])
        texts = list(self._whole)
        for (kind, _), pieces in self._pieces.items():
            # Tokens may spell a secret. A field that never changes spells nothing.
            texts.append((kind, "".join(pieces if len(set(pieces)) > 1 else pieces[:1])))
        if len(texts) * len(seen) > _MAX_COMPARED:
            seen = seen[: _MAX_COMPARED // len(texts)]
        found: defaultdict[_Found, list[str]] = defaultdict(list)
        for kind, text in texts:
            if text.strip() and text not in seen and encode_json(text)[1:-1] not in seen:
                for own in sent:
                    text = text.replace(own, "…") if len(own) >= _WHOLE_CHARS else text
                found[kind].append(text)
        return [
            Part("message" if kind == "spoken" else kind, "\n".join(texts), kind == "spoken")
            for kind, texts in found.items()
        ]

    def _walk(self, value: Any, kind: _Found, stream: str | None, in_tool: bool) -> None:
        for known in self._known:
            if value is known:
                return
        if isinstance(value, str):
            self._keep(value, kind, stream)
        elif isinstance(value, dict):
            self._walk_object(value, kind, stream, in_tool)
        elif not isinstance(value, list):
            pass
        elif all(isinstance(item, str) for item in value):
            self._keep(("" if are_tokens(value) else "\n").join(value), kind, stream)
        else:
            ends = (i + 1 for i in reversed(range(len(value))) if self._is_own_prompt(value[i]))
            # In a snapshot of the conversation, messages are whole.
            start = next(ends, 0)
            for item in value[:start]:
                if _is_tagged(item, "settings"):
                    self._pass_on(item, "settings")
            for item in value[start:]:
                self._walk(item, kind, None if start else stream, in_tool)

    def _walk_object(
        self, value: dict[str, Any], kind: _Found, stream: str | None, in_tool: bool
    ) -> None:
        for name in filter(value.__contains__, _TAGS):
            if isinstance(tag := value[name], str):
                meaning = _meaning(tag[:64])
                # Some APIs put a tool's result into a user's message.
                if meaning in ("user", *_PASSED_ON) or (name, tag) in _RESULTS:
                    self._pass_on(value, meaning if meaning in _PASSED_ON else "returned")
                    return
                in_tool |= meaning == "tool"
                if meaning == "reasoning":
                    kind = "reasoning"
                elif kind == "message" and name != "event" and _AGENT.fullmatch(tag):
                    kind = "spoken"
                stream = stream and f"{stream} {tag[:64]}"
        kind = "reasoning" if value.get("thought") is True else kind
        for name, item in value.items():
            if not (item and isinstance(item, (str, list, dict))):
                continue
            meaning, text = _meaning(name[:64]), isinstance(item, str)
            if meaning == "finish" and text:
                self.finish_reason = str(item).lower()
            elif meaning == "label" and not (text and " " not in item):
                self._walk(item, kind, stream and f"{stream}.{name}", in_tool)
            elif meaning in _PASSED_ON or (in_tool and meaning == "result"):
                self._pass_on(item, meaning if meaning in _PASSED_ON else "returned")
            elif meaning not in self._unread:
                own: Any = meaning if meaning in ("reasoning", "refusal", "file") else kind
                # Beside its text, a message may list its sources or its calls.
                own = "message" if own == "spoken" and name not in _TEXT_FIELDS else own
                self._walk(item, own, stream and f"{stream}.{name}", in_tool or meaning == "tool")

    def _is_own_prompt(self, item: Any) -> bool:
        return _is_tagged(item, "user") and encode_json(self._prompt) in encode_json(item)

    def _pass_on(self, value: Any, meaning: str) -> None:
        if any(value is known for known in self._known):
            return
        texts = self.passed_on[meaning]
        for text in strings_in(value):
            if text not in texts:
                texts[text] = None
                self.chars += len(text)

    def _keep(self, text: str, kind: _Found, stream: str | None) -> None:
        self.kept += 1
        if kind == "file":
            text, stream = _file_text(text), None
        if stream:
            self._pieces.setdefault((kind, stream), []).append(text)
        elif (kind, text) not in self._whole:
            self._whole[kind, text] = None
            self.chars += len(text)


def _is_tagged(item: Any, meaning: str) -> bool:
    tags = (item[name] for name in _TAGS if name in item) if isinstance(item, dict) else ()
    return any(_meaning(str(tag)[:64]) == meaning for tag in tags)


def are_tokens(items: list[str]) -> bool:
    """Whether strings are the pieces of one text, as opposed to messages."""
    padded = any(item != item.strip() for item in items)
    return padded or not any(" " in item for item in items)


def cut_off(finish_reason: str, run_log: RunLog | None, mend: str) -> str:
    """Names what ended a reply before the agent did, or is empty."""
    if finish_reason.lower() in CUT_OFF:
        return f"The reply was cut off ({finish_reason}). {mend}"
    for event in run_log.events if run_log else ():
        # Arguments stay text only where they could not be decoded.
        text = event.arguments.strip() if isinstance(event.arguments, str) else ""
        if text.startswith("{") and not text.endswith("}"):
            return f"A tool call was cut off. {mend}"
    return ""


def _file_text(given: str) -> str:
    try:
        standard = given.replace("-", "+").replace("_", "/") + "=" * (-len(given) % 4)
        raw = base64.b64decode(standard, validate=True)
    except ValueError:
        return given
    try:
        text = raw.decode("utf-16" if raw.startswith(codecs.BOM_UTF16_LE) else "utf-8")
    except UnicodeDecodeError:
        text = b"\n".join(re.findall(rb"[ -~]{6,}", raw)).decode()
    # A short word may only look like base64.
    return f"{given}\n{text}" if len(given) < 64 else text


@lru_cache(maxsize=1024)
def _meaning(name: str) -> str:
    if _LABEL.fullmatch(name):
        return "label"
    plain = re.sub(r"[\W_]", "", name.lower())
    return next((key for key, words in _MEANINGS.items() if re.fullmatch(words, plain)), "")
