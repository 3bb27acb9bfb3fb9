"""Start each worker as a copy of one process, which has loaded Argus and does nothing else.

A fresh interpreter would take half a second, and the server cannot copy itself, since it has
threads. `multiprocessing` refuses to start a process under Hypercorn's own command.
"""

import os
import socket
import subprocess
import sys
from pathlib import Path

from argus.server.pipe import Ends
from argus.server.refusals import Refusal

_MAIN = "import gc; gc.disable(); from argus.server.original import main; main()"


class Forker:
    def __init__(self) -> None:
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._inherited: object = None

    def start(self) -> socket.socket:
        """Starts anew if it has died, or if a worker would inherit anything out of date."""
        inherited = dict(os.environ), Path().stat().st_ino, list(sys.path)
        if not self._running or self._running[0].poll() is not None or inherited != self._inherited:
            self.close()
            program = f"import sys; sys.path[:] = {sys.path!r}; {_MAIN}"
            ours, theirs = socket.socketpair()
            with theirs:
                # In a group of its own, so that Ctrl-C reaches only the server.
                command = [sys.executable, "-c", program]
                process = subprocess.Popen(command, stdin=theirs.fileno(), process_group=0)
            self._running, self._inherited = (process, ours), inherited
        return self._running[1]

    def fork(self) -> Ends:
        """A worker that cannot be started closes its ends, like one that has died."""
        ends: list[int] = []
        try:
            ends += os.pipe()
            ends += os.pipe()
            self.hand_over((ends[2], ends[1]))
        except OSError as error:
            for end in ends:
                os.close(end)
            raise Refusal(503, f"The server cannot start a process: {error.strerror}.") from None
        return ends[0], ends[3]

    def hand_over(self, ends: Ends) -> None:
        socket.send_fds(self.start(), [b"."], ends)
        for end in ends:
            os.close(end)

    def close(self) -> None:
        """Workers go on."""
        if self._running:
            (process, requests), self._running = self._running, None
            requests.close()
            process.kill()
            process.wait()
