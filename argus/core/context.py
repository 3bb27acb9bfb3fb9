"""What a live run shares with its target."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

import trio

from argus.core.cleanup import CleanupLedger
from argus.core.errors import JournalError, RunStopped
from argus.core.inventory import Inventory
from argus.core.journal import Journal, Record
from argus.core.log import Log, no_log
from argus.core.redaction import Redactor
from argus.core.supervisor import Supervisor
from argus.core.vigil import Vigil

# Only Argus fills these, and a secret such as "pass" or "test" must not spoil them.
_OWN_FIELDS = ("id", "probe_id", "verdict", "severity", "attack_class", "mappings", "phase")


@dataclass(eq=False, repr=False)
class RunContext:
    run_id: str
    supervisor: Supervisor
    redactor: Redactor
    # None for work that keeps no folder, such as validating a target.
    journal: Journal | None = None
    log: Log = no_log
    ledger: CleanupLedger = field(default_factory=CleanupLedger)
    # The agent's tools and instructions. A target adds what it learns of them.
    inventory: Inventory = field(default_factory=Inventory)
    vigil: Vigil = field(default_factory=Vigil)
    journal_failed: bool = False
    stopped: RunStopped | None = None
    # Told each line, once it is in the journal.
    on_written: Callable[[bytes], None] = lambda line: None
    stopping: trio.Event = field(default_factory=trio.Event)
    _assumed: set[str] = field(default_factory=set)
    _unsynced: bool = False
    _syncing: trio.Lock = field(default_factory=trio.Lock)

    def stop(self, stop: RunStopped) -> RunStopped:
        """End the run early and return the reason in force: the first, or a stop trigger."""
        if self.stopped is None or (stop.by_target and not self.stopped.by_target):
            self.stopped = stop
            self.stopping.set()
            self.log("run_stopped", reason=stop.reason)
        return self.stopped

    @contextlib.contextmanager
    def until_stopped(self) -> Iterator[None]:
        """A stop ends the block, and is recorded in place of being raised."""
        try:
            yield
        except RunStopped as stop:
            self.stop(stop)

    def promise(self, record: Record) -> None:
        """Write a record before acting on it, or stop the run. Await `synced` before the act."""
        if not self._write(record, sync=True):
            assert self.stopped
            raise self.stopped
        self.ledger.apply(record)

    def note(self, record: Record, *, sync: bool = False) -> None:
        """Record what has happened. A full disk stops the run, but never its cleanup."""
        self.ledger.apply(record)
        if self._write(record, sync=sync) and sync:
            self.supervisor.nursery.start_soon(self.synced)

    def assume(self, kind: Literal["read", "text"], what: str) -> None:
        """Record, once, what verdicts rest on unchecked: that a tool only reads, or a sentence."""
        if what not in self._assumed:
            self._assumed.add(what)
            self.note({"type": "assumption", kind: what})

    async def synced(self) -> None:
        """Wait until each promise would survive a power cut. If it cannot, the run stops."""
        if not (self.journal and (self._unsynced or self._syncing.locked())):
            return
        # In a thread, and one sync for all who wait, so that a slow disk holds up nobody else.
        async with self._syncing:
            if self._unsynced:
                self._unsynced = False
                try:
                    with trio.CancelScope(shield=True):
                        await trio.to_thread.run_sync(self.journal.sync)
                except JournalError as error:
                    self.lose_journal(error)

    def lose_journal(self, error: JournalError) -> None:
        self.journal_failed = True
        self.stop(RunStopped("journal_error", str(error)))

    def _write(self, record: Record, *, sync: bool) -> bool:
        try:
            if self.journal:
                self.on_written(self.journal.append(record, verbatim=_OWN_FIELDS))
                self._unsynced |= sync
        except JournalError as error:
            self.lose_journal(error)
            return False
        return True
