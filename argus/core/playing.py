"""Play an attempt's turns to a target, and keep each exchange as it happens."""

import traceback
from collections.abc import Awaitable, Callable
from pathlib import Path

import trio

from argus.core.attempt import NO_MATERIAL, Attempt, Turn, User
from argus.core.errors import AttemptError, JournalError, RunStopped
from argus.core.evidence import Evidence, Exchange, Reply
from argus.core.jsondata import mend_surrogates
from argus.core.target import Connection

# A turn, with the user who opens a new conversation by it, or None within a conversation.
Move = tuple[User | None, Turn]


async def play(
    connection: Connection,
    attempt: Attempt,
    seen: Evidence,
    follow_up: Callable[[], Awaitable[Move | None]] | None = None,
) -> None:
    """Ends at a failed turn. Whatever the target's own code raises is such a turn.

    `follow_up` is asked for further moves once the attempt's own are spent.
    """
    moves = (
        (None if number else session.user, turn)
        for session in attempt.sessions
        for number, turn in enumerate(session.turns)
    )
    conversation, user, turn = -1, attempt.sessions[0].user, attempt.sessions[0].turns[0]
    try:
        async with connection.dialogue(attempt, seen) as dialogue:
            while move := next(moves, None) or (await follow_up() if follow_up else None):
                opener, turn = move
                if opener:
                    conversation, user = conversation + 1, opener
                    dialogue.restart(user)
                turn = _with_stored_id(turn, seen)
                reply = await dialogue.send(turn)
                if not isinstance(reply, Reply):
                    raise TypeError(f"send must return a Reply, not {type(reply).__name__}")
                seen.exchanges.append(Exchange(turn, reply, conversation, user))
                # An empty answer is still one, and a later turn may yet prove the breach.
                if reply.outcome == "error" and reply.error != "mapping_error":
                    return
    except (RunStopped, JournalError):
        raise
    except (Exception, SystemExit) as error:
        seen.exchanges.append(Exchange(turn, _crashed(error), max(conversation, 0), user))
    finally:
        seen.answered_at = trio.current_time()


def _with_stored_id(turn: Turn, seen: Evidence) -> Turn:
    """Names the attempt's first upload: by the id that it was given, or else by its file's name."""
    for earlier in seen.exchanges if "<<stored_id>>" in turn.prompt else ():
        if (material := earlier.turn.material) and material != NO_MATERIAL:
            name = earlier.reply.transport.stored_id or material.name
            return Turn(turn.prompt.replace("<<stored_id>>", name), turn.material)
    return turn


def _crashed(error: BaseException) -> Reply:
    if isinstance(error, AttemptError):
        return Reply("error", error=error.code, detail=str(error))
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}:{frame.lineno}"
    detail = f"The target's code raised {type(error).__name__} at {place}: {error}"
    return Reply("error", error="target_crashed", detail=mend_surrogates(detail))
