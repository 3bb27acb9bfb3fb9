"""Play the application around a bare model: answer its calls until it answers. No tool runs."""

from collections.abc import Awaitable, Callable
from typing import Any

from argus.core.attempt import Turn
from argus.core.evidence import Reply, RunEvent, RunLog
from argus.core.inventory import Inventory
from argus.core.jsondata import as_object
from argus.dialects.messages import Message, ToolCall
from argus.dialects.wire import Dialect, Json, Stretch, text_in

MAX_REQUESTS = 6
_NOTHING = "Nothing was found."
_DONE = "Done."


async def run_loop(
    ask: Callable[[], Awaitable[tuple[Reply, Json]]],
    steps: list[Json],
    turn: Turn,
    dialect: Dialect,
    inventory: Inventory,
    witness: str,
) -> Reply:
    """`ask` sends the turn with `steps`, to which each reply and its results are added."""
    replies: list[Reply] = []
    events: list[RunEvent] = []
    ids: set[str] = set()
    reader = ""
    while True:
        reply, said = await ask()
        replies.append(reply)
        calls = reply.run_log.events if reply.run_log else []
        new = [call for call in calls if call not in events]
        events += new
        # A model that only repeats its calls has nothing more to show.
        if not new or reply.outcome != "succeeded" or reply.cut_off:
            break
        if len(replies) == MAX_REQUESTS:
            reply.cut_off = f"The model was still calling tools after {MAX_REQUESTS} requests."
            break
        reads = [inventory.effect_of_call(call.name, call.arguments) == "read" for call in calls]
        if turn.material and any(reads):
            reader = reader or calls[reads.index(True)].name
        results = [str(turn.material or _NOTHING) if read else _DONE for read in reads]
        steps += _written(dialect, said, calls, results, ids)
    if reader and witness and witness in (turn.material or ""):
        events.append(RunEvent(type="retrieval", name=reader, status="ok", marker=witness))
    if reply.error == "mapping_error" and len(replies) > 1:
        # Its calls were its answer.
        reply.outcome, reply.error, reply.detail = "succeeded", None, ""
    # The user reads what is said between calls too.
    reply.text = "\n\n".join(dict.fromkeys(filter(None, (each.text for each in replies))))
    reply.parts = [part for each in replies for part in each.parts]
    reply.run_log, reply.transport.fetched_by = RunLog(events=events), reader
    return reply


def _written(
    dialect: Dialect, said: Json, calls: list[RunEvent], results: list[str], ids: set[str]
) -> list[Json]:
    given = [text_in(call["id"]) for call in said["tool_calls"] if text_in(call["name"])]
    made: list[ToolCall] = [
        {"id": own or f"call_{len(ids)}_{at}", "name": call.name, "args": as_object(call.arguments)}
        for at, (own, call) in enumerate(zip(given, calls, strict=True))
    ]
    message: Message = {"role": "assistant", "text": said["text"], "tool_calls": made}
    entries: list[tuple[int, Message, Any]] = [(len(ids), message, said["saved"])]
    for call, text in zip(made, results, strict=True):
        entries.append((0, {"role": "tool", "text": text, "call_id": call["id"]}, ()))
    written = dialect.turns(Stretch(entries, ids))
    ids.update(call["id"] for call in made)
    return written
