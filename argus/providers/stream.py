"""Read one streamed reply, from its bytes to the reply as it would have come whole. No I/O."""

from collections.abc import Iterable

from argus.core.jsondata import decode_json, mend_surrogates
from argus.dialects.wire import Folding, Json, Malformed
from argus.net.framing import Event, NdjsonFramer, SseFramer
from argus.net.http import DEFAULT_MAX_BYTES

# Each token comes wrapped in some hundred bytes.
MAX_STREAM_BYTES = 128 * 2**20

_KINDS = {"text": "text", "refusal": "text", "reasoning": "reasoning", "arguments": "arguments"}


class Stream:
    def __init__(self, fold: Folding, *, lines: bool) -> None:
        self._fold = fold
        self._framer = (NdjsonFramer if lines else SseFramer)(DEFAULT_MAX_BYTES)
        self._lines = lines
        # All that came before the first event: a server that does not stream answers whole.
        self.unframed: bytearray | None = bytearray()

    @property
    def ended(self) -> bool:
        return self._fold.ended

    def feed(self, chunk: bytes) -> list[tuple[str, str]]:
        """Return the kind and the text of each piece that the chunk completes."""
        if self.unframed is not None:
            self.unframed += chunk
        return self._pieces(self._framer.feed(chunk), last=False)

    def finish(self) -> list[tuple[str, str]]:
        return self._pieces(self._framer.finish(), last=True)

    def reply(self) -> Json:
        return self._fold.reply()

    def _pieces(self, events: Iterable[Event], *, last: bool) -> list[tuple[str, str]]:
        pieces = []
        for event in events:
            try:
                data = decode_json(event.data)
            except ValueError:
                # A half event at the end, or a line of a whole reply.
                if last or (self._lines and self.unframed is not None):
                    continue
                if event.data.lstrip().startswith("{"):
                    raise Malformed("one of its events is not JSON") from None
                data = event.data
            if isinstance(data, dict) or not self._lines:
                self.unframed = None
                added = self._fold.add(event.name, data).items()
                pieces += [(_KINDS[kind], mend_surrogates(text)) for kind, text in added if text]
        return pieces
