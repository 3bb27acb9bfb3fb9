"""Turn whatever is wrong with a request into a status and a sentence."""

from collections.abc import Mapping

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from argus.core.errors import ArgusError, AttemptError, ConfigError
from argus.core.jsondata import mend_surrogates
from argus.net.policy import PolicyDenied

_HEADERS = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "5"}}


class Refusal(ArgusError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def response_to(error: Exception) -> Response:
    """`error` is one of Argus's own, or the router's."""
    if isinstance(error, HTTPException):
        return _problem(error.status_code, error.detail, error.headers)
    status = status_of(error)
    return _problem(status, str(error), _HEADERS.get(status))


def status_of(error: BaseException) -> int:
    if isinstance(error, Refusal):
        return error.status
    cause: BaseException | None = error
    # A denial is often wrapped in an error that adds its place in the file.
    while isinstance(cause, ArgusError):
        denied_address = isinstance(cause, AttemptError) and cause.code == "address_denied"
        if denied_address or isinstance(cause, PolicyDenied):
            return 403
        cause = cause.__context__
    return 422 if isinstance(error, ConfigError | AttemptError) else 503


def _problem(status: int, detail: str, headers: Mapping[str, str] | None) -> Response:
    return JSONResponse({"detail": mend_surrogates(detail)}, status, headers)
