"""Messages between two of Argus's own processes: each is its size, and then its bytes."""

import math

import trio

_SIZE_BYTES = 8


def framed(message: bytes) -> bytes:
    return len(message).to_bytes(_SIZE_BYTES) + message


class Inbox:
    def __init__(self, stream: trio.abc.ReceiveStream, max_bytes: float = math.inf) -> None:
        self._stream, self._max_bytes = stream, max_bytes
        self._buffer = bytearray()

    async def receive(self) -> bytearray:
        """Raises `EOFError` once the other side is gone, or has sent too much."""
        await self._fill(_SIZE_BYTES)
        if (size := int.from_bytes(self._buffer[:_SIZE_BYTES])) > self._max_bytes:
            raise EOFError
        await self._fill(end := _SIZE_BYTES + size)
        message = self._buffer[_SIZE_BYTES:end]
        del self._buffer[:end]
        return message

    async def _fill(self, size: int) -> None:
        while len(self._buffer) < size:
            if not (chunk := await self._stream.receive_some()):
                raise EOFError
            self._buffer += chunk
