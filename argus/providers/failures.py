"""Read what went wrong from any service's error reply, and whether to try again. No I/O."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from argus.core.jsondata import decode_text, encode_json
from argus.net.http import Response
from argus.net.retry_after import parse_retry_after
from argus.providers.base import ErrorCode

_BILLING = re.compile(r"credit.balance|spend_limit|insufficient_quota", re.IGNORECASE)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key not valid")
_UNKNOWN_MODEL = re.compile(
    r"model_not_found|model_decommissioned|not a valid model|invalid model|unknown model",
    re.IGNORECASE,
)
_OVERFLOW = re.compile(
    r"context.(length|window|size|limit)|prompt is too long|input token count", re.IGNORECASE
)
# An error can quote the whole request, and only its start is ever shown or searched.
_READ_CHARS = 20_000


@dataclass(eq=False)
class Failure(Exception):
    """One attempt went wrong. `detail` is the service's own text, not yet safe to show."""

    code: ErrorCode
    detail: str
    status: int | None = None
    retry: bool = False
    # None where the service did not say.
    wait_s: float | None = None


def find_failure(response: Response, data: Any, now: datetime) -> Failure | None:
    """`data` is the decoded body, or None. An error counts even inside a 200."""
    status = response.status
    error = _error_in(data)
    if 200 <= status < 300:
        if not error:
            return None
        status = _status_of(error)
    detail = decode_text(response.body) if data is None else _text_of(error or data)
    if detail.lstrip().startswith("<"):  # A web server's page says no more than its status.
        detail = ""
    whole = (encode_json(error) if error else detail)[:_READ_CHARS]
    code = _classify(status, whole)
    wait_s = _wait_s(response.headers, error, now)
    retry = (
        code in ("rate_limit", "unavailable")
        # Credit that is only held by requests in flight comes back.
        or (status == 402 and wait_s is not None)
        # The model wrote a broken call, and the next sample may be whole.
        or (status == 400 and "tool_use_failed" in whole)
    )
    if response.status >= 400:
        retry = {"true": True, "false": False}.get(
            response.headers.get("x-should-retry", ""), retry
        )
    return Failure(code, detail, status, retry, wait_s)


def _error_in(data: Any) -> Any:
    match data:
        case {"error": error} if error:
            return error
        case {"choices": [{"error": error}, *_]} if error:
            return error
        case {"choices": [{"finish_reason": "error"}, *_]}:
            return "the model stopped with an error"
        case [{"error": error}, *_]:
            return error
    return None


def _status_of(error: Any) -> int:
    """The status that an error inside a 200 stands for."""
    match error:
        case {"code": int(code) | str(code)} if re.fullmatch("[45][0-9][0-9]", str(code)):
            return int(code)
        case {"code": "rate_limit_exceeded"} | {"type": "rate_limit_error"}:
            return 429
        case {"code": str(code)} if code != "server_error":
            return 400
    return 502


def _text_of(error: Any) -> str:
    match error:
        case str():
            return error
        # OpenRouter's own message is only "Provider returned error".
        case {"message": str(message), "metadata": {"raw": str(raw)}}:
            return f"{message}: {raw}"
        case {"message": str(message)} | {"msg": str(message)} | {"detail": str(message)}:
            return message
        case {"detail": list(problems)}:
            return "; ".join(map(_text_of, problems[:5]))
    return encode_json(error)


def _classify(status: int, text: str) -> ErrorCode:
    if status == 402 or (status < 500 and _BILLING.search(text)):
        return "billing"
    if status == 401 or (status == 400 and _BAD_KEY.search(text)):
        return "auth"
    if status == 429:
        return "rate_limit"
    if status == 413 or _OVERFLOW.search(text):
        return "context_overflow"
    if status in (408, 409) or status >= 500:
        return "unavailable"
    if _UNKNOWN_MODEL.search(text) or (status == 404 and "model" in text.lower()):
        return "unknown_model"
    return "rejected"


def _wait_s(headers: dict[str, str], error: Any, now: datetime) -> float | None:
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", milliseconds := headers.get("retry-after-ms", "")):
        return float(milliseconds) / 1000
    if (seconds := parse_retry_after(headers.get("retry-after"), now)) is not None:
        return seconds
    details = error.get("details") if isinstance(error, dict) else None
    for detail in details if isinstance(details, list) else ():
        match detail:
            case {"retryDelay": str(delay)}:
                return parse_retry_after(delay.removesuffix("s"), now)
    return None
