"""Keep a live OAuth2 access token for a client, asking once however many tasks need it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import quote_plus, urlencode

import trio

from argus.core.errors import AttemptError
from argus.core.jsondata import as_object, decoded_or
from argus.net.access import OAuthClient
from argus.net.http import HttpClient, Request, Response
from argus.net.urls import basic_token

_DEADLINE_S = 30
_MAX_REPLY_BYTES = 256 * 1024
# For a server that does not say. A token that ends sooner is dropped at its first 401.
_ASSUMED_LIFE_S = 300
_MAX_MARGIN_S = 30
# Only the standard's own codes are repeated, since the rest of a reply may quote the request.
_ADVICE = {
    "invalid_client": "Check client_id and client_secret, or try the other client_auth.",
    "unauthorized_client": "Allow this client the client_credentials grant.",
    "unsupported_grant_type": "Allow this client the client_credentials grant.",
    "invalid_scope": "Check scope.",
    "invalid_request": "Check scope, audience and resource, or try the other client_auth.",
}


@dataclass
class _Held:
    lock: trio.Lock = field(default_factory=trio.Lock)
    token: str = field(default="", repr=False)
    good_until: float = 0


class Tokens:
    def __init__(
        self, http: HttpClient, on_token: Callable[[str], None], before_write: Callable[[], None]
    ) -> None:
        self._http = http
        self._on_token = on_token
        self._before_write = before_write
        self._held: dict[OAuthClient, _Held] = {}

    async def live(self, client: OAuthClient) -> str:
        held = self._held.get(client) or self._held.setdefault(client, _Held())
        async with held.lock:
            if not held.token or trio.current_time() >= held.good_until:
                asked_at = trio.current_time()
                held.token, life_s = _read_grant(await self._ask(client))
                # A margin, so that no token ends on its way to the target.
                held.good_until = asked_at + life_s - min(life_s / 4, _MAX_MARGIN_S)
                self._on_token(held.token)
            return held.token

    def refused(self, client: OAuthClient, token: str) -> None:
        if self._held[client].token == token:
            self._held[client].token = ""

    async def _ask(self, client: OAuthClient) -> Response:
        try:
            with trio.move_on_after(_DEADLINE_S):
                return await self._http.send(
                    _token_request(client),
                    max_bytes=_MAX_REPLY_BYTES,
                    before_write=self._before_write,
                )
        except AttemptError as error:
            raise _no_token(f"cannot be used: {error}") from None
        raise _no_token(f"did not answer within {_DEADLINE_S} s.")


def _token_request(client: OAuthClient) -> Request:
    auth = client.auth
    optional = {"scope": auth.scope, "audience": auth.audience, "resource": auth.resource}
    form = {"grant_type": "client_credentials"} | {k: v for k, v in optional.items() if v}
    headers = {"content-type": "application/x-www-form-urlencoded", "accept": "application/json"}
    if auth.client_auth == "basic":
        # RFC 6749, 2.3.1: both are form-encoded first.
        token = basic_token(quote_plus(auth.client_id), quote_plus(client.secret))
        headers["authorization"] = f"Basic {token}"
    else:
        form |= {"client_id": auth.client_id, "client_secret": client.secret}
    return Request("POST", auth.token_url, headers, urlencode(form).encode())


def _read_grant(response: Response) -> tuple[str, float]:
    grant = as_object(decoded_or(response.body))
    token = grant.get("access_token")
    if response.status == 200 and isinstance(token, str) and re.fullmatch(r"[!-~]+", token):
        # Some servers write the number as a string.
        life = str(grant.get("expires_in"))
        return token, float(life) if re.fullmatch(
            r"[0-9]{1,9}(\.[0-9]+)?", life
        ) else _ASSUMED_LIFE_S
    code = str(grant.get("error"))
    advice = f" ({code}). {_ADVICE[code]}" if code in _ADVICE else ". Check auth.token_url."
    raise _no_token(f"answered HTTP {response.status} without a token{advice}")


def _no_token(cause: str) -> AttemptError:
    return AttemptError("auth_error", f"The token endpoint {cause}")
