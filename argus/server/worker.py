"""One run's side of its pipe to the server, and what the two tell each other.

A run has a process of its own, so that nothing that it parses, searches or judges holds up another.
"""

import traceback
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import trio

from argus.core.errors import ArgusError
from argus.core.journal import Record
from argus.core.tasks import open_tasks
from argus.remote import wire
from argus.server.attaching import frame
from argus.server.bridge import Passed
from argus.server.config import ServerConfig
from argus.server.jobs import Job
from argus.server.pipe import Ends, Pipe, open_pipe
from argus.server.refusals import status_of
from argus.server.service import Service


class Standing(NamedTuple):
    """What a run must know of the server, sent again whenever it changes."""

    cause: str | None
    abandoned: bool
    stopping: bool
    clients: dict[int, wire.Hello]


class Ready(NamedTuple):
    """The order is in order. The server answers with the path of a folder."""

    # The header of a run that is resumed, by which its folder is known.
    resumes: Record | None


class Ended(NamedTuple):
    event: dict[str, Any]
    cleaned_up: bool


class Failed(NamedTuple):
    status: int
    message: str


Work = Callable[["Worker"], Awaitable[Ended]]


class Assignment(NamedTuple):
    work: Work
    config: ServerConfig
    # What every event holds, `run_id` among it.
    identity: dict[str, Any]


class Worker:
    def __init__(self, pipe: Pipe, service: Service, job: Job, identity: Mapping[str, Any]) -> None:
        # A likeness of the server's own, with its config, its clients and this one job.
        self.service = service
        self.job = job
        self._pipe = pipe
        self._identity = identity
        self._give_folder, self._folders = trio.open_memory_channel[Path](1)

    async def begin(self, resumes: Record | None = None) -> Path:
        """Start the caller's stream. Until now, an error refuses the request."""
        self._pipe.post(Ready(resumes))
        return await self._folders.receive()

    def emit(self, event: Mapping[str, Any]) -> None:
        """`event` has a `type`, and is already redacted."""
        self._pipe.post(frame(event, self._identity))

    def stand(self, standing: Standing) -> None:
        self.service.stopping = standing.stopping
        self.service.bridge.mirror(standing.clients, self._pipe.post)
        if standing.cause:
            self.job.interrupt(standing.cause)
        if standing.abandoned:
            self.job.abandon()

    async def listen(self) -> None:
        async for message in self._pipe:
            match message:
                case Standing():
                    self.stand(message)
                case Passed():
                    self.service.bridge.take(message)
                case Path():
                    self._give_folder.send_nowait(message)
        # The server was killed, so its runs send nothing more. Their journals say what is left.
        self._give_folder.close()
        self.stand(Standing("The server was killed.", True, True, {}))


async def work(ends: Ends) -> None:
    async with open_pipe(ends) as pipe, open_tasks() as nursery:
        assignment: Assignment = await anext(pipe)
        service = Service(assignment.config)
        with service.admit(assignment.identity["run_id"]) as job:
            worker = Worker(pipe, service, job, assignment.identity)
            worker.stand(await anext(pipe))
            nursery.start_soon(worker.listen)
            pipe.post(await _outcome(assignment.work, worker))
        await pipe.drained()
        nursery.cancel_scope.cancel()


async def _outcome(work: Work, worker: Worker) -> Ended | Failed:
    try:
        return await work(worker)
    except ArgusError as error:
        return Failed(status_of(error), str(error))
    except Exception as error:
        # A library's message may quote a secret, so only its type and place are told.
        place = traceback.extract_tb(error.__traceback__)[-1]
        fault = f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
        return Failed(500, f"The server failed: {fault}.")
