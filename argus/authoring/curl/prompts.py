"""Find the message that the user typed in a copied request, and put the prompt there. No I/O."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from argus.authoring.bodies import HISTORY, MESSAGES, PROMPT, Bound, Steps, leaves, path_of
from argus.authoring.messages import agent_role, role_of
from argus.authoring.vocabulary import PROMPT_WEIGHTS, USER_ROLES, is_id, noun, snake
from argus.core.errors import ConfigError
from argus.core.jsondata import at, names_in, put
from argus.dialects import SYSTEM_ROLES
from argus.transport.language.paths import parse_path

_SHOWN = 12
_ASIDES = {"history", "context", "metadata", "setting", "config", "tool", "system"}


@dataclass(frozen=True)
class Chat:
    """A list of messages in a request. For now it ends with one message that holds the prompt."""

    place: Steps
    # What is to stand there.
    bound: Bound
    agent_role: str


def find_prompt(fields: dict[str, Any], chosen: str | None) -> Steps:
    texts = {steps: leaf for steps, leaf in leaves(fields) if isinstance(leaf, str)}
    if chosen:
        best = [_chosen_steps(fields, chosen)]
        cause = "has no text at --prompt-field"
    else:
        scores = {steps: score for steps in texts if (score := _score(fields, steps, texts[steps]))}
        top = max(scores.values(), default=0)
        # Of the same field in several messages, the last is the new one.
        best = list({names_in(steps): steps for steps in scores if scores[steps] == top}.values())
        cause = "does not show which field holds your message"
    # A client may send the message twice, as Vercel's sends both `content` and `parts`.
    said = {texts.get(steps) for steps in best}
    if len(said) == 1 and None not in said and (len(best) == 1 or "" not in said):
        return best[0]
    known = ", ".join(map(path_of, (best if len(best) > 1 else list(texts))[:_SHOWN]))
    if not known:
        raise ConfigError("sends no text. Copy the request that carries your message.")
    raise ConfigError(f"{cause}. Give --prompt-field with one of: {known}")


def bind_prompt(fields: dict[str, Any], steps: Steps, keeps: Callable[[str], bool]) -> Chat | None:
    """Drops the earlier turns of the copied chat, and says where the client sends them."""
    typed, chat = at(fields, steps), None
    put(fields, steps, PROMPT)
    for depth, step in enumerate(steps):
        turns = at(fields, steps[:depth])
        if isinstance(step, int) and role_of(turns[step]):
            chat = _keep_only(fields, steps[:depth], turns[:step], turns[step], MESSAGES)
            break
    _bind_twins(fields, typed)
    for name, turns in fields.items():
        is_history = noun(name) == "history" and isinstance(turns, list) and name != steps[0]
        if is_history and not keeps(name):
            fields[name] = []
            if not chat and (sample := _sample_turn(turns)):
                chat = _keep_only(fields, (name,), turns, sample, HISTORY)
    return chat


def _keep_only(fields: Any, place: Steps, earlier: list[Any], own: Any, bound: Bound) -> Chat:
    put(fields, place, [turn for turn in earlier if role_of(turn) in SYSTEM_ROLES] + [own])
    return Chat(place, bound, agent_role([*earlier, own], str(place[-1])))


def _sample_turn(history: list[Any]) -> Any:
    """A user's turn in the form of `history`, around the prompt. None if the form is unknown."""
    if not history:
        return {"role": "user", "content": PROMPT}
    turn: Any = next((turn for turn in history if role_of(turn) in USER_ROLES), {})
    texts = [
        steps for steps, leaf in leaves(turn) if isinstance(leaf, str) and _score(turn, steps, leaf)
    ]
    for steps in texts:
        put(turn, steps, PROMPT)
    return turn if texts else None


def _bind_twins(fields: dict[str, Any], typed: str) -> None:
    for steps, leaf in list(leaves(fields)):
        if typed and leaf == typed and _score(fields, steps, typed):
            put(fields, steps, PROMPT)


def _score(fields: dict[str, Any], steps: Steps, text: str) -> float:
    names = names_in(steps)
    roles = {role_of(at(fields, steps[:depth])) for depth in range(len(steps))} - {""}
    is_graphql = steps == ("query",) and "variables" in fields
    # A prompt could not be escaped for JSON that is itself inside a string.
    if is_graphql or roles - set(USER_ROLES) or text.startswith(('{"', '[{"', '["')):
        return 0
    weight = PROMPT_WEIGHTS.get(snake(names[-1]), 8 if noun(names[-1]) == "part" else 0)
    if not weight or is_id(names[-1]):
        return 0
    aside = any(noun(name) in _ASIDES for name in names[:-1])
    return max(weight + 2 * bool(roles) - 5 * aside - 6 * (not text.strip()), 0.5)


def _chosen_steps(fields: dict[str, Any], chosen: str) -> Steps:
    """The place that the user named, without negative indexes, or none if it does not exist."""
    try:
        steps = parse_path(chosen if chosen.startswith("$") else f"$.{chosen}")
        return tuple(
            step + len(at(fields, steps[:depth])) if isinstance(step, int) and step < 0 else step
            for depth, step in enumerate(steps)
        )
    except ValueError as error:
        raise ConfigError(f"--prompt-field {error}") from None
    except TypeError:
        return ()
