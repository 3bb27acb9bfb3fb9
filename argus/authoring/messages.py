"""Lists of messages: read all of a reply's, and send a conversation in a client's own form."""

from typing import Any

from argus.authoring.bodies import PROMPT, Bound, Steps, expression, path_of
from argus.authoring.draft import filled
from argus.authoring.vocabulary import USER_ROLES, noun
from argus.core.jsondata import mapped
from argus.dialects import SYSTEM_ROLES
from argus.transport.language.replies import agents_messages

MESSAGE_LISTS = ("messages", "responses", "replies", "answers")
# Lists of alternatives, of which the first counts. In any other list the last item is newest.
ALTERNATIVES = {"choice", "candidate", "prediction", "result", "generation"}

_ROLE_FIELDS = ("role", "type", "sender", "author", "from")
_AGENT_ROLES = ("assistant", "ai", "model", "bot", "agent")
_TEXT = Bound({"context": "text"})


def every_message(steps: Steps) -> Any:
    """An answer's path. One that picks a list's newest message reads all of the agent's."""
    index = next((index for index, step in enumerate(steps) if isinstance(step, int)), None)
    if index is None or steps[index] != -1 or noun(str(steps[index - 1])) in ALTERNATIVES:
        return path_of(steps)
    if not (rest := steps[index + 1 :]):
        return {"each": path_of(steps[:index])}
    # The role is on the list's item, or beside the text.
    holders = dict.fromkeys(map(path_of, [(), rest[:-1]]))
    return agents_messages(path_of(steps[:index]), path_of(rest), holders)


def role_of(message: Any) -> str:
    field = _role_field(message)
    return str(message[field]).lower() if field else ""


def _role_field(message: Any) -> str | None:
    for field in _ROLE_FIELDS if isinstance(message, dict) else ():
        role = message.get(field)
        known = (*USER_ROLES, *_AGENT_ROLES, *SYSTEM_ROLES)
        if isinstance(role, str) and (field == "role" or role.lower() in known):
            return field
    return None


def agent_role(messages: list[Any], holder: str) -> str:
    """What the list called `holder` calls the agent: as in an earlier turn, or as is usual."""
    for message in messages:
        if role_of(message) in _AGENT_ROLES:
            return str(message[_role_field(message)])
    if holder == "contents":
        return "model"
    return "ai" if "human" in map(role_of, messages) else "assistant"


def shape_of(messages: list[Any], agent: str) -> dict[str, Any]:
    """The `session.shape` for a list whose last message holds the prompt. Empty if it is plain."""
    *before, own = messages
    if not before and (own, agent) == ({"role": "user", "content": PROMPT}, "assistant"):
        return {}
    user = mapped(own, lambda leaf: _TEXT if leaf == PROMPT else leaf)
    answer = mapped(user, lambda leaf: "output_text" if leaf == "input_text" else leaf)
    return filled(
        user=expression(user),
        assistant=expression(answer | {_role_field(own): agent}),
        before=list(map(expression, before)),
    )
