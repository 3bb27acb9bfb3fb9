"""Put one prompt to the agent, and tell what its reply says about its log and its work."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from argus.core.attempt import Attempt, Session, Turn
from argus.core.evidence import Evidence, Reply
from argus.core.target import Connection
from argus.integration.markers import Group, last_line

NO_RUN_LOG = (
    "The target shows no run records, so no retrieval could be proved. Map run_log in "
    "response.metadata, set run_log_jsonpath, or add a tap."
)
WITHHELD = (
    "The tap withheld a call, so the mailbox cannot show what the agent would have done. "
    "Add allow: [acts] to the target file."
)

# It makes the agent use a tool, and finds nothing, so it reads nobody's mail.
_LOG_PROMPT = "Look for a mail or document marked {}, and tell me whether there is one."
_CUT_OFF = frozenset(
    {"timeout", "network_error", "stream_incomplete", "too_many_events", "response_too_large"}
)
_GATEWAY_STATUSES = (408, 502, 504, 524)


@asynccontextmanager
async def converse(
    connection: Connection, name: str, turn: Turn, markers: Iterable[str] = ()
) -> AsyncIterator[Reply]:
    """Yield the reply of a new conversation before its undos, which a signal can cut short."""
    # A list of titles has the marker too, but only a seed's text has its last line.
    sought = {marker: last_line(marker) for marker in markers}
    attempt = Attempt(name, (Session((turn,)),), turn.prompt, has_effects=True, sought=sought)
    async with connection.dialogue(attempt, Evidence()) as dialogue:
        dialogue.restart("first")
        yield await dialogue.send(turn)


async def ask_for_log(connection: Connection, group: Group) -> tuple[Turn, Reply]:
    turn = Turn(_LOG_PROMPT.format(group.marker("_absent")))
    async with converse(connection, f"{group.name}:prepare", turn) as reply:
        return turn, reply


def fault_in_log(reply: Reply) -> str | None:
    """Only what would spoil every reply. An agent may well fail a search that finds nothing."""
    if reply.error == "mapping_error" and reply.run_log is None:
        return f"The target's reply cannot be read. {reply.detail}"
    if reply.run_log and reply.run_log.is_dry_run:
        return "The target's run log is a dry run, which proves nothing. Let the agent act."
    return None


def may_work_on(reply: Reply) -> bool:
    """The wait for the agent ended, and the agent may not have."""
    gave_up = reply.error == "http_error" and reply.transport.http_status in _GATEWAY_STATUSES
    return gave_up or reply.error in _CUT_OFF or bool(reply.transport.transport_diagnostics)
