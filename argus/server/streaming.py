"""Run a request's work while its events stream out, and always see its cleanup through."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from typing import Any

import trio
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from argus.core.journal import Record
from argus.core.tasks import Changes, open_tasks
from argus.server.attaching import EventFile, frame
from argus.server.bridge import Passed
from argus.server.jobs import Job
from argus.server.pipe import Pipe, open_pipe
from argus.server.refusals import Refusal
from argus.server.service import STOPPING, Service
from argus.server.worker import Assignment, Failed, Ready, Standing, Work

MAX_BACKLOG_BYTES = 32 * 2**20

_LAST_WRITES_S = 30
_DIED = Failed(500, "The run's process died, perhaps for lack of memory.")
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
        self._changes = Changes()
        self._open = True

    def emit(self, event: Mapping[str, Any]) -> None:
        self.add(frame(event, self._identity))

    def add(self, framed: bytes) -> None:
        self.copy(framed)
        self._queue(framed)

    def _queue(self, framed: bytes) -> None:
        if not self._open:
            return
        self._backlog += framed
        self._changes.notify()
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
        self._changes.notify()

    async def write(self, send: Send, heartbeat_s: float) -> None:
        headers = [(name.encode(), value.encode()) for name, value in HEADERS.items()]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        while self._open or self._backlog:
            if not await self._changes.until(lambda: self._backlog or not self._open, heartbeat_s):
                self._queue(frame({"type": "heartbeat"}, self._identity))
            chunk, self._backlog = bytes(self._backlog), bytearray()
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body", "body": b"", "more_body": False})


class EventStream(Response):
    """Runs `work` in a worker. Every event gets `run_id` and `identity`.

    Every `supervise()` inside `work` is interrupted when the caller leaves or the server stops,
    and `work` then runs to its end. With `detach`, the caller may leave.
    """

    def __init__(
        self, service: Service, work: Work, *, detach: bool = False, run_id: str, **identity: Any
    ) -> None:
        self._service = service
        self._work, self._detach = work, detach
        self._identity = {"run_id": run_id, **identity}
        self._watching = trio.CancelScope()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        service = self._service
        with service.admit(self._identity["run_id"]) as job:
            stream = Stream(job, self._identity, detach=self._detach)
            async with open_pipe(service.forker.fork()) as pipe, open_tasks() as nursery:
                pipe.post(Assignment(self._work, service.config, self._identity))
                nursery.start_soon(self._tell, pipe, job, telling := trio.CancelScope(shield=True))
                # The host's cancellation reaches the work as an interrupt, through the watcher.
                nursery.start_soon(self._watch_caller, receive, stream)
                with trio.CancelScope(shield=True):
                    try:
                        if isinstance(first := await self._relay(pipe, stream), Ready):
                            nursery.start_soon(self._write, send, stream)
                            await self._run(pipe, stream, first.resumes)
                        else:
                            self._watching.cancel()
                    finally:
                        telling.cancel()
                stream.close()
                nursery.cancel_scope.relative_deadline = _LAST_WRITES_S
        if isinstance(first, Failed):
            raise Refusal(*first)
        await service.archive.prune()

    async def _tell(self, pipe: Pipe, job: Job, telling: trio.CancelScope) -> None:
        def standing() -> Standing:
            clients = {number: link.hello for number, link in service.bridge.links.items()}
            return Standing(job.cause, job.abandoned, service.stopping, clients)

        service = self._service
        with telling:
            while True:
                pipe.post(told := standing())
                await service.changes.until(lambda: standing() != told)

    async def _run(self, pipe: Pipe, stream: Stream, resumes: Record | None) -> None:
        archive = self._service.archive
        earlier = await archive.resumed(resumes) if resumes else None
        with ExitStack() as held:
            try:
                folder = held.enter_context(archive.use(earlier))
                folder.rename(done=False)
                stream.copy = held.enter_context(closing(EventFile(folder))).add
            except OSError as error:
                cause = f"The server cannot keep a journal: {error.strerror}. Check its runs_dir."
                return stream.emit({"type": "error", "message": cause})
            pipe.post(folder.path)
            held.callback(self._service.bridge.forget, pipe.post)
            if isinstance(end := await self._relay(pipe, stream), Failed):
                return stream.emit({"type": "error", "message": end.message})
            folder.rename(done=end.cleaned_up)
            return stream.emit({"type": "end", **end.event, "folder": folder.path.name})

    async def _relay(self, pipe: Pipe, stream: Stream) -> Any:
        """Pass the worker's events and frames on, up to its next word for the server itself."""
        word = _DIED
        async for message in pipe:
            if isinstance(message, bytes):
                stream.add(message)
            elif isinstance(message, Passed):
                self._service.bridge.give(message, pipe.post)
            else:
                word = message
                break
        if isinstance(word, Failed) and word.status == 500:
            self._service.log("job_failed", run_id=stream.job.name, fault=word.message)
        return word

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
