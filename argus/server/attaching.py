"""Keep a run's events in its folder, so that any number of callers can read them at their pace."""

from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import Any

from argus.core.jsondata import encode_json, mend_surrogates
from argus.server.archive import EVENTS, Folder

_CHUNK_BYTES = 2**18
_LAST_EVENTS = (b"event: end\n", b"event: error\n")
_CUT_SHORT = "The server has no more of this run's events. Fetch its result."


def frame(event: Mapping[str, Any], identity: Mapping[str, Any]) -> bytes:
    text = mend_surrogates(encode_json({"type": event["type"], **identity, **event}))
    return f"event: {event['type']}\ndata: {text}\n\n".encode()


class EventFile:
    """A full disk ends the file at a whole event. The journal is what stops the run."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        path = folder.path / EVENTS
        # A new file, so that a slow reader of an earlier process's events keeps its own.
        path.unlink(missing_ok=True)
        path.touch(0o600)
        self._file = path.open("ab", buffering=0)

    def add(self, framed: bytes) -> None:
        if self._file.closed:
            return
        size, written = self._file.tell(), 0
        with suppress(OSError):
            written = self._file.write(framed)
        if written < len(framed):
            with suppress(OSError):
                self._file.truncate(size)
            self.close()
        self._folder.changes.notify()

    def close(self) -> None:
        self._file.close()


async def follow(folder: Folder, heartbeat_s: float) -> AsyncIterator[bytes]:
    """Every event so far, then each new one, up to the run's last."""
    identity: dict[str, Any] = {
        n: folder.header()[n] for n in ("run_id", "organization_id") if n in folder.header()
    }
    ended = False
    with suppress(OSError), (folder.path / EVENTS).open("rb") as file:
        while True:
            if lines := file.readlines(_CHUNK_BYTES):
                ended = ended or any(line in _LAST_EVENTS for line in lines)
                yield b"".join(lines)
            elif ended or not folder.live:
                break
            elif not await folder.changes.until(
                lambda: file.peek(1) or not folder.live, heartbeat_s
            ):
                yield frame({"type": "heartbeat"}, identity)
    if not ended:
        yield frame({"type": "error", "message": _CUT_SHORT}, identity)
