"""Structured events on stderr, redacted before they are rendered."""

import sys
from typing import Any, Protocol

from argus.core.redaction import Redactor
from argus.core.terminal import say


class Log(Protocol):
    def __call__(self, event: str, /, **fields: Any) -> None: ...


def no_log(event: str, /, **fields: Any) -> None:
    pass


def open_log(redactor: Redactor, form: str | None) -> Log:
    """`form` is "text" or "json", or None for no log."""
    if not form:
        return no_log  # Spares a quiet run the import of structlog.
    import structlog

    processors = structlog.processors
    logger = structlog.wrap_logger(
        _Stderr(),
        processors=[
            lambda _logger, _level, event: redactor.data(event),
            processors.add_log_level,
            processors.TimeStamper(fmt="iso", utc=True),
            processors.JSONRenderer()
            if form == "json"
            else structlog.dev.ConsoleRenderer(colors=False),
        ],
    )
    log: Log = logger.bind().info
    return log


class _Stderr:
    def info(self, line: str) -> None:
        say(line, sys.stderr)
