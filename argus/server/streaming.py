"""Run a request's work while its events stream out, and always see its cleanup through."""

import traceback
from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import trio
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from argus.core.errors import ArgusError
from argus.core.tasks import open_tasks
from argus.server.archive import Folder
from argus.server.attaching import EventFile, frame
from argus.server.jobs import Job
from argus.server.service import STOPPING, Service

MAX_BACKLOG_BYTES = 32 * 2**20

_LAST_WRITES_S = 30
HEADERS = {
    "content-type": "text/event-stream; charset=utf-8",
    "cache-control": "no-store",
    # Or nginx would hold the events back.
    "x-accel-buffering": "no",
}


class Stream:
    """Events on their way to one caller. The work never waits for the caller to read them."""

    def __init__(self, job: Job, identity: Mapping[str, Any], *, detach: bool) -> None:
        self.job = job
        # Gets each event too, even once the caller has gone.
        self.copy: Callable[[bytes], None] = lambda framed: None
        self._detach = detach
        self._identity = identity
        self._backlog = bytearray()
        self._ready = trio.Event()
        self._open = True

    def emit(self, event: Mapping[str, Any]) -> None:
        """`event` has a `type`, and is already redacted."""
        framed = frame(event, self._identity)
        if event["type"] != "heartbeat":
            self.copy(framed)
        if not self._open:
            return
        self._backlog += framed
        self._ready.set()
        if len(self._backlog) > MAX_BACKLOG_BYTES:
            self.lose_caller()

    def lose_caller(self) -> None:
        if self._open:
            if not self._detach:
                self.job.interrupt("The caller disconnected, or stopped reading.")
            self._backlog.clear()
            self.close()

    def close(self) -> None:
        self._open = False
        self._ready.set()

    async def write(self, send: Send, heartbeat_s: float) -> None:
        headers = [(name.encode(), value.encode()) for name, value in HEADERS.items()]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        while self._open or self._backlog:
            if not self._backlog:
                self._ready = trio.Event()
                with trio.move_on_after(heartbeat_s) as idle:
                    await self._ready.wait()
                if idle.cancelled_caught:
                    self.emit({"type": "heartbeat"})
            chunk, self._backlog = bytes(self._backlog), bytearray()
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body", "body": b"", "more_body": False})


class EventStream(Response):
    """Every event gets `run_id` and `identity`. `work` emits its own `end`; a failure, `error`.

    Every `supervise()` inside `work` is interrupted when the caller leaves or the server stops,
    and `work` then runs to its end. With `detach`, the caller may leave. `work` gets `folder`, or
    else a new one.
    """

    def __init__(
        self,
        service: Service,
        work: Callable[[Stream, Folder], Awaitable[None]],
        folder: Folder | None = None,
        *,
        detach: bool = False,
        run_id: str,
        **identity: Any,
    ) -> None:
        self._service = service
        self._work, self._folder, self._detach = work, folder, detach
        self._identity = {"run_id": run_id, **identity}
        self._watching = trio.CancelScope()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._service.admit(self._identity["run_id"]) as job:
            stream = Stream(job, self._identity, detach=self._detach)
            async with open_tasks() as nursery:
                nursery.start_soon(self._watch_caller, receive, stream)
                nursery.start_soon(self._write, send, stream)
                # The host's cancellation reaches the work as an interrupt, through the watcher.
                with trio.CancelScope(shield=True), ExitStack() as held:
                    await self._run(stream, held)
                stream.close()
                nursery.cancel_scope.relative_deadline = _LAST_WRITES_S
        await self._service.archive.prune()

    async def _run(self, stream: Stream, held: ExitStack) -> None:
        try:
            folder = held.enter_context(self._service.archive.use(self._folder))
            folder.rename(done=False)
            stream.copy = held.enter_context(closing(EventFile(folder))).add
            await self._work(stream, folder)
        except ArgusError as error:
            stream.emit({"type": "error", "message": str(error)})
        except Exception as error:
            # A library's message may quote a secret, so only its type and place are told.
            frame = traceback.extract_tb(error.__traceback__)[-1]
            fault = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
            self._service.log("job_failed", run_id=stream.job.name, fault=fault)
            stream.emit({"type": "error", "message": f"The server failed: {fault}."})

    async def _watch_caller(self, receive: Receive, stream: Stream) -> None:
        try:
            with self._watching:
                while (await receive())["type"] != "http.disconnect":
                    pass
                stream.lose_caller()
        except trio.Cancelled:
            stream.job.interrupt(STOPPING)
            raise

    async def _write(self, send: Send, stream: Stream) -> None:
        try:
            await stream.write(send, self._service.config.heartbeat_s)
        except OSError:
            stream.lose_caller()
        self._watching.cancel()
