"""The whole `transport` object, for both versions."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from argus.core.jsondata import check_shape
from argus.core.schema import Apart, FieldError, Model, default
from argus.net.access import Auth, NoAuth, ProxySpec, RateLimit, Seconds, Tls
from argus.net.headers import HeaderName
from argus.transport.language.delivery import STREAM_KINDS, Delivery, Sync
from argus.transport.language.expressions import Expression
from argus.transport.language.lifecycle import Lifecycle
from argus.transport.language.paths import JsonPath, select
from argus.transport.language.replies import Outcome, ResponseSpec, Status
from argus.transport.language.requests import RequestSpec

MAX_VALUES = 20_000
_ID_SOURCES = ("id_path", "id_header", "id_cookie")

ByteLimit = Annotated[int, Field(ge=1, le=256 * 2**20)]


class Timeout(Model):
    total_deadline_s: Seconds = 300
    connect_s: Seconds = 10
    # Defaults to the total deadline.
    read_s: Seconds | None = None
    write_s: Seconds = 30
    # No request ever waits for a connection, so this limit is always met.
    pool_s: Seconds = 10
    cleanup_grace_s: Annotated[float, Field(ge=0, le=300)] = 2
    cleanup_s: Annotated[float, Field(gt=0, le=300)] = 60


class Limits(Apart):
    response_bytes: ByteLimit = 8 * 2**20
    event_bytes: ByteLimit = 2**20
    max_events: Annotated[int, Field(ge=1, le=1_000_000)] = 65_536
    max_rules: Annotated[int, Field(ge=1, le=1024)] = 32


class Shape(Apart):
    """The form of each message in `history` and `messages`. The context `text` is its text."""

    user: Expression
    assistant: Expression
    before: list[Expression] = Field(default=[])


class SessionSpec(Model):
    mode: Literal["none", "client_generated", "server_returned"] = "none"
    id_path: JsonPath | None = None
    # An id that comes in either of these goes back the same way.
    id_header: HeaderName | None = None
    id_cookie: Annotated[str, Field(pattern=r"^[!#$%&'*+.^_`|~0-9A-Za-z-]+$")] | None = None
    shape: Shape | None = None

    @cached_property
    def source(self) -> str:
        return next((name for name in _ID_SOURCES if getattr(self, name)), "")

    def id_in(self, headers: Mapping[str, str]) -> str | None:
        if self.id_cookie:
            # Several Set-Cookie headers arrive joined by ", ", which no value can hold.
            pattern = rf"(?:^|, ){re.escape(self.id_cookie)}=([^;,]*)"
            return [None, *re.findall(pattern, headers.get("set-cookie", ""))][-1]
        return headers.get(self.id_header.lower()) if self.id_header else None

    def header(self, session_id: str | int | None) -> dict[str, str]:
        if session_id is not None and self.id_cookie:
            return {"cookie": f"{self.id_cookie}={session_id}"}
        return {self.id_header.lower(): str(session_id)} if session_id and self.id_header else {}

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = [name for name in _ID_SOURCES if getattr(self, name)]
        if len(given) != (self.mode == "server_returned"):
            cause = (
                "is required with server_returned, and only there. Or give id_header or id_cookie."
            )
            raise FieldError(("id_path",), cause)
        return self


class Let(Apart):
    run: dict[str, Expression] = Field(default={})
    conversation: dict[str, Expression] = Field(default={})
    attempt: dict[str, Expression] = Field(default={})

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, expression in self.run.items():
            if not expression.can_be(str, int, float, bool):
                raise FieldError(("run", name), "must be a string, a number or a boolean.")
        for level in ("conversation", "attempt"):
            for name, expression in getattr(self, level).items():
                if not expression.can_be(str, int):
                    raise FieldError((level, name), "must be a string or an integer.")
        return self


class StopOn(Model):
    http_status: list[Status] = Field(default_factory=lambda: [429])
    alert_names: list[HeaderName] = Field(default=[])
    credential_echo: bool = True


class BudgetSpec(Apart):
    max_requests: Annotated[int, Field(ge=1)] | None = None
    cleanup_reserve: Annotated[int, Field(ge=0)] = 100
    stop_on: StopOn = default(StopOn)


class Transport(Apart):
    version: Literal[1, 2]
    request: RequestSpec
    auth: Auth = default(NoAuth, kind="none")
    # Required unless the delivery is a stream.
    response: ResponseSpec = default(ResponseSpec)
    # Without it, any 2xx reply is an answer.
    outcome: Outcome | None = None
    delivery: Delivery = default(Sync, kind="sync")
    timeout: Timeout = default(Timeout)
    session: SessionSpec = default(SessionSpec)
    limits: Limits = default(Limits)
    let: Let = default(Let)
    lifecycle: Lifecycle = default(Lifecycle)
    budget: BudgetSpec = default(BudgetSpec)
    tls: Tls | None = None
    proxy: ProxySpec | None = None
    rate_limit: RateLimit | None = None

    @model_validator(mode="before")
    @classmethod
    def _refuse_stream_in_version_1(cls, data: Any) -> Any:
        is_old = isinstance(data, dict) and data.get("version") == 1
        if is_old and select("$.delivery.kind", data) in STREAM_KINDS:
            raise FieldError(
                ("delivery", "kind"),
                "is an unsupported delivery in version 1. Set transport.version to 2.",
            )
        return data

    @model_validator(mode="after")
    def _check_response(self) -> Self:
        if "response" not in self.model_fields_set and self.delivery.kind not in STREAM_KINDS:
            raise FieldError(("response",), "is required. Add it.")
        return self

    @model_validator(mode="before")
    @classmethod
    def _check_size(cls, data: Any) -> Any:
        check_shape(data, MAX_VALUES)
        return data

    @field_validator("version", mode="before")
    @classmethod
    def _check_version(cls, version: Any) -> Any:
        if type(version) is not int or version not in (1, 2):
            raise ValueError("must be the integer 1 or 2, without quotes or a decimal point.")
        return version
