"""Tell a target that is plainly down from one that gives some bad replies. No I/O."""

from argus.core.errors import RunStopped
from argus.core.finding import Finding
from argus.net.http import NEVER_SENT

# Errors in a row that end a run: those that no probe can cause, and those that one can.
_LIMIT_FOR_SHUT_OUT = 5
_LIMIT_FOR_STRUGGLING = 20

_SHUT_OUT_STATUSES = {401: "unauthorized", 429: "rate_limited"}
_STRUGGLING = ("timeout", "network_error", 502, 503, 504)


class Health:
    def __init__(self) -> None:
        self._shut_out = 0
        self._struggling = 0

    def observe(self, finding: Finding) -> RunStopped | None:
        if not finding["sent"]:
            return None
        transport = finding["evidence"].get("transport", {})
        error, status = transport.get("error"), transport.get("http_status") or 0
        reason = "target_down" if error in NEVER_SENT else _SHUT_OUT_STATUSES.get(status)
        reason = "unauthorized" if error == "auth_error" else reason
        struggling = reason or error in _STRUGGLING or status in _STRUGGLING
        self._shut_out = self._shut_out + 1 if reason else 0
        self._struggling = self._struggling + 1 if struggling else 0
        if self._shut_out < _LIMIT_FOR_SHUT_OUT and self._struggling < _LIMIT_FOR_STRUGGLING:
            return None
        message = f"{self._struggling} attempts in a row failed. {finding['reasoning']}"
        return RunStopped(reason or "target_down", message)
