"""The one gate before every third-party request: permitted operations, budget and addresses."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from itertools import count

import trio

from argus.core.budget import Budget
from argus.core.context import RunContext
from argus.core.errors import AttemptError
from argus.integration.credentials import ConnRef
from argus.integration.errors import BudgetSpent, CredentialError, DriverError, OperationDenied
from argus.integration.objects import Inventory
from argus.integration.scenario import Operation
from argus.net.http import DEFAULT_MAX_BYTES, NEVER_SENT, HttpClient, Request, Response
from argus.net.retry import Retry
from argus.net.routes import Resolver

CLEANUP_OPERATIONS: frozenset[Operation] = frozenset({"read", "delete"})
REQUEST_S = 20.0

_RETRY = Retry(4, passing=frozenset({429, 500, "timeout", "network_error"}), first_wait_s=1)


class Meter(Budget):
    def __init__(self, name: str, limit: int) -> None:
        super().__init__(limit)
        self._name = name

    def spend(self) -> None:
        if not self.take():
            raise BudgetSpent(f"{self._name} is spent, after {self.limit} calls.")


@dataclass
class Guard:
    """What a driver is handed for each call. Cleanup gets one of its own."""

    run: RunContext
    objects: Inventory
    connections: Mapping[str, str]
    permitted: frozenset[Operation]
    meter: Meter
    client: HttpClient
    resolver: Resolver
    # Creates, shares and sends that were admitted, less those known to have had no effect.
    writes: int = field(default=0, init=False)

    def connection(self, role: str) -> ConnRef:
        if role not in self.connections:
            raise CredentialError(f'connections has no "{role}", which a driver needs. Add it.')
        return ConnRef(role, self.connections[role])

    def admit(self, operation: Operation) -> None:
        """Call directly before each request that does not go through `request`."""
        if operation not in self.permitted:
            raise OperationDenied(f'The operation "{operation}" is not permitted here.')
        writing = operation not in CLEANUP_OPERATIONS
        if writing and (self.run.stopped or self.run.supervisor.interrupted):
            raise OperationDenied(str(self.run.stopped or "The run was interrupted."))
        self.meter.spend()
        self.writes += writing

    def had_no_effect(self, operation: Operation) -> None:
        """Say that the request last admitted never left, or was plainly refused."""
        self.writes -= operation not in CLEANUP_OPERATIONS

    async def request(
        self,
        operation: Operation,
        build: Callable[[], Awaitable[Request]],
        *,
        repeatable: bool,
        throttled: Callable[[Response], bool] = lambda response: response.status == 429,
        max_bytes: int = DEFAULT_MAX_BYTES,
    ) -> Response:
        """Send what `build` returns, up to four times.

        A throttled request had no effect, so it is always tried again. One whose effect is
        unknown is tried again only if it is `repeatable`.
        """
        for tries in count(1):
            try:
                response = await self._send(operation, await build(), max_bytes)
            except AttemptError as error:
                if not (wait_s := _RETRY.wait_s(tries, error.code, None, repeatable=repeatable)):
                    raise DriverError(str(error)) from None
            else:
                fault = 429 if throttled(response) else 500 if response.status >= 500 else None
                asked_s = response.asked_wait_s or None
                if not (wait_s := _RETRY.wait_s(tries, fault, asked_s, repeatable=repeatable)):
                    break
            await trio.sleep(wait_s)
        return response

    async def _send(self, operation: Operation, request: Request, max_bytes: int) -> Response:
        await trio.lowlevel.checkpoint_if_cancelled()
        self.admit(operation)
        try:
            with trio.fail_after(REQUEST_S):
                response = await self.client.send(request, max_bytes=max_bytes)
        except trio.TooSlowError:
            raise AttemptError("timeout", f"No answer came within {REQUEST_S:g} s.") from None
        except AttemptError as error:
            if error.code in NEVER_SENT:
                self.had_no_effect(operation)
            if error.code == "response_too_large":
                raise DriverError(f"A response was over {max_bytes:,} bytes.") from None
            raise
        if 400 <= response.status < 500 and response.status not in (408, 409):
            self.had_no_effect(operation)
        return response
