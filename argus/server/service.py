"""What a server's routes share: its config, its policy, and its live jobs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import trio
from starlette.requests import HTTPConnection

from argus.core.log import Log, no_log
from argus.core.tasks import Changes
from argus.net.routes import checked_addresses, system_resolver
from argus.net.urls import origin_of
from argus.server.admission import admit_target
from argus.server.archive import Archive
from argus.server.bridge import Bridge
from argus.server.bridged import through_client
from argus.server.config import ServerConfig
from argus.server.forking import Forker
from argus.server.jobs import Job
from argus.server.refusals import Refusal
from argus.targets.loading import TargetFile

T = TypeVar("T")

STOPPING = "The server is stopping."

_LOOKUP_S = 10
_PRUNE_EVERY_S = 3600


class Service:
    def __init__(self, config: ServerConfig, log: Log = no_log) -> None:
        self.config = config
        self.log = log
        # The operator's exact origins, names, file roots and kinds.
        self.policy = config.allow.policy()
        # Notified when a job is interrupted or ends, a client comes or goes, or the server stops.
        self.changes = Changes()
        self.bridge = Bridge(config.limits.clients, log, self.changes)
        self.forker = Forker()
        self.archive = Archive(Path(config.runs_dir), config.keep, log)
        self.jobs: dict[str, Job] = {}
        self.stopping = False
        # One at a time: more would only take the interpreter from the streams.
        self._planning = trio.CapacityLimiter(1)

    @contextmanager
    def admit(self, run_id: str) -> Iterator[Job]:
        """Count a block as one run. Each `supervise()` in it follows the job's interrupts."""
        if self.stopping:
            raise Refusal(503, f"{STOPPING} Try again later.")
        if len(self.jobs) >= (limit := self.config.limits.runs):
            raise Refusal(429, f"The server is at its limit of {limit} runs. Try again later.")
        if run_id in self.jobs:
            raise Refusal(409, "A run with this id is still going. Wait for it to end.")
        job = self.jobs[run_id] = Job(run_id, self.changes.notify)
        self.log("job_started", run_id=run_id)
        try:
            with job.running():
                yield job
        finally:
            del self.jobs[run_id]
            self.changes.notify()
            self.log("job_ended", run_id=run_id, interrupted=job.cause)

    async def compute(self, function: Callable[..., T], *arguments: Any) -> T:
        """Work through a caller's input off the thread that all requests share."""
        return await trio.to_thread.run_sync(function, *arguments, limiter=self._planning)

    async def load_target(
        self, document: Any, endpoint_override: str | None = None, client: str | None = None
    ) -> TargetFile:
        """A caller's target under the operator's policy, which each request applies again."""
        target_file = await self.compute(
            admit_target, document, endpoint_override, self.config, self.policy
        )
        if target_file.target.capabilities.browses and target_file.target.plan:
            return through_client(target_file, document, self.bridge, client)
        if plan := target_file.target.plan:
            proxy = plan.transport.proxy
            for origin in plan.origins:
                if proxy and origin != origin_of(proxy.url):
                    # Only the proxy looks this name up, and the server may be unable to.
                    target_file.site.policy.check_proxied(origin)
                else:
                    await checked_addresses(
                        origin, target_file.site.policy, system_resolver, _LOOKUP_S
                    )
        return target_file

    async def prune_regularly(self) -> None:
        while True:
            await self.archive.prune()
            await trio.sleep(_PRUNE_EVERY_S)

    def stop(self) -> None:
        self.stopping = True
        for job in self.jobs.values():
            job.interrupt(STOPPING)
        self.changes.notify()

    def take_signal(self, number: int) -> None:
        """The first signal interrupts every job; the second cancels their cleanup."""
        if self.stopping:
            for job in self.jobs.values():
                job.abandon()
        self.stop()

    async def stopped(self) -> None:
        await self.changes.until(lambda: self.stopping and not self.jobs)


def service_of(connection: HTTPConnection) -> Service:
    service: Service = connection.scope["argus.service"]
    return service
