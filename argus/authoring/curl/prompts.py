"""Find the message that the user typed in a copied request, and put the prompt there. No I/O."""

from typing import Any

from argus.authoring.bodies import MESSAGES, PROMPT, Steps, leaves, names_in, path_of, put
from argus.authoring.vocabulary import PROMPT_WEIGHTS, USER_ROLES, is_id, noun, snake
from argus.core.errors import ConfigError
from argus.transport.language.paths import parse_path

_SHOWN = 12
_STANDING_ROLES = ("system", "developer")
_ASIDES = {"history", "context", "metadata", "setting", "config", "tool", "system"}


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
    if len(best) == 1 and best[0] in texts:
        return best[0]
    known = ", ".join(map(path_of, (best if len(best) > 1 else list(texts))[:_SHOWN]))
    if not known:
        raise ConfigError("sends no text. Copy the request that carries your message.")
    raise ConfigError(f"{cause}. Give --prompt-field with one of: {known}")


def bind_prompt(fields: dict[str, Any], steps: Steps) -> bool:
    """Drops the earlier turns of the copied chat. True if the body now replays a conversation."""
    put(fields, steps, PROMPT)
    for depth, step in enumerate(steps):
        turns = _at(fields, steps[:depth])
        if isinstance(step, int) and _role(turns[step]):
            kept = [t for t in turns[:step] if _role(t) in _STANDING_ROLES] + [turns[step]]
            replays = kept == [{"role": "user", "content": PROMPT}]
            put(fields, steps[:depth], MESSAGES if replays else kept)
            return replays
    for name, value in fields.items():
        if noun(name) == "history" and isinstance(value, list) and name != steps[0]:
            fields[name] = []
    return False


def _score(fields: dict[str, Any], steps: Steps, text: str) -> float:
    names = names_in(steps)
    roles = {_role(_at(fields, steps[:depth])) for depth in range(len(steps))} - {""}
    is_graphql = steps == ("query",) and "variables" in fields
    # A prompt could not be escaped for JSON that is itself inside a string.
    if is_graphql or roles - set(USER_ROLES) or text.startswith(('{"', '[{"', '["')):
        return 0
    weight = PROMPT_WEIGHTS.get(snake(names[-1]), 8 if noun(names[-1]) == "part" else 0)
    if not weight or is_id(names[-1]):
        return 0
    aside = any(noun(name) in _ASIDES for name in names[:-1])
    return max(weight + 2 * bool(roles) - 5 * aside - 6 * (not text.strip()), 0.5)


def _role(message: Any) -> str:
    role = message.get("role") if isinstance(message, dict) else None
    return role.lower() if isinstance(role, str) else ""


def _at(data: Any, steps: Steps) -> Any:
    for step in steps:
        data = data[step]
    return data


def _chosen_steps(fields: dict[str, Any], chosen: str) -> Steps:
    """The place that the user named, without negative indexes, or none if it does not exist."""
    try:
        steps = parse_path(chosen if chosen.startswith("$") else f"$.{chosen}")
        return tuple(
            step + len(_at(fields, steps[:depth])) if isinstance(step, int) and step < 0 else step
            for depth, step in enumerate(steps)
        )
    except ValueError as error:
        raise ConfigError(f"--prompt-field {error}") from None
    except (LookupError, TypeError):
        return ()
