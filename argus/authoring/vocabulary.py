"""What the names in an agent's API usually mean. Weights run from 1 (a hint) to 10 (certain)."""

import re
from functools import lru_cache
from typing import Any

from argus.transport.language.requests import check_query_name

PROMPT_WEIGHTS = {
    **dict.fromkeys(("prompt", "question", "user_message", "user_input", "user_prompt"), 10),
    **dict.fromkeys(("query", "message", "user_query", "input_text", "chat_input"), 9),
    **dict.fromkeys(("content", "text", "input", "utterance", "input_value", "msg"), 8),
    **dict.fromkeys(("goal", "task", "q", "inputs"), 6),
    "instruction": 4,
}
ANSWER_WEIGHTS = {
    **dict.fromkeys(("answer", "reply", "completion", "final_answer", "generated_text"), 10),
    **dict.fromkeys(("response", "output", "output_text", "response_text", "content", "text"), 8),
    **dict.fromkeys(("result", "outputs"), 7),
    "message": 5,
}
# Things that hold one conversation, so that a fresh one changes nothing about the agent.
CONVERSATIONS = frozenset({"thread", "session", "conversation", "chat", "dialog", "context"})
USER_ROLES = ("user", "human")
STREAM_SWITCHES = ("stream", "streaming")

_WORD = re.compile(r"[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z]+[0-9]*|[0-9]+")


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(name))


def snake(name: str) -> str:
    return "_".join(words(name))


def noun(name: str) -> str:
    """The thing that a name is about: `threads`, `threadId` and `chat_thread_id` give thread."""
    kept = [word for word in words(name) if word not in ("id", "uuid")]
    return kept[-1].removesuffix("s") if kept else ""


def is_id(name: str) -> bool:
    return words(name)[-1:] in (("id",), ("uuid",))


def names_conversation(name: str) -> bool:
    return is_id(name) and noun(name) in CONVERSATIONS


def names_sender(name: str) -> bool:
    """Bot frameworks such as Rasa keep one conversation for each sender."""
    return snake(name) in ("sender", "sender_id")


def unstreamed(name: str, value: Any) -> Any:
    """The value that asks for one whole reply, if `value` asks for a stream. Otherwise `value`."""
    if snake(name) in STREAM_SWITCHES and value is True:
        return False
    return "blocking" if snake(name).endswith("mode") and value == "streaming" else value


def names_credential(name: str) -> bool:
    try:
        check_query_name(name)
    except ValueError:
        return True
    return bool(re.search(r"csrf|xsrf|passphrase|passcode|assertion|sessid", name.lower()))


def env_name(name: str) -> str:
    return "AGENT_" + (snake(name).upper().removeprefix("X_").removeprefix("AGENT_") or "VALUE")


def env_secret(name: str) -> dict[str, str]:
    return {"source": "env", "name": name}


def header_auth(headers: list[dict[str, Any]]) -> dict[str, Any]:
    """The shortest `auth` object that sends these secret headers."""
    forms = [(header["name"].lower(), header.get("prefix")) for header in headers]
    if forms == [("authorization", "Bearer ")]:
        return {"kind": "bearer", "secret": headers[0]["secret"]}
    return {"kind": "headers", "headers": headers} if headers else {"kind": "none"}
