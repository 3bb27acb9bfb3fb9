"""An MCP server of your own, over stdio or Streamable HTTP. Argus is its client."""

import math
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from functools import partial
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from argus.core.context import RunContext
from argus.core.errors import AttemptError, ConfigError, suggest
from argus.core.inventory import Inventory
from argus.core.redaction import Redactor
from argus.core.schema import FieldError, blaming
from argus.core.slots import fresh_values
from argus.core.target import Capabilities, Connection
from argus.core.terminal import one_line
from argus.core.tool_calls import may_call
from argus.net.access import Auth, Authenticator, Endpoint, NoAuth, ProxySpec, Seconds, Tls
from argus.net.headers import HeaderName, HeaderValue, check_header_value
from argus.net.http import HttpClient, Timeouts
from argus.net.oauth import Tokens
from argus.net.retry import Retry
from argus.net.urls import basic_token, check_url, origin_of
from argus.targets.base import BaseTarget
from argus.targets.kinds.mcp_server.calling import Server
from argus.targets.kinds.mcp_server.client import Client
from argus.targets.kinds.mcp_server.decoy import Decoy, launched_with, listening_on
from argus.targets.kinds.mcp_server.wires import HttpWire, StdioWire, Wire
from argus.targets.program import Arguments, Program, Variables, open_scratch
from argus.targets.spec import Site, TargetSpec, identity_of

_ONLY_WITH = {"command": ("env",), "url": ("headers", "auth", "tls", "proxy")}


class Spec(TargetSpec):
    command: Arguments | None = None
    env: Variables = Field(default_factory=list)
    url: Endpoint | None = None
    headers: dict[HeaderName, HeaderValue] = Field(default_factory=dict)
    auth: Auth | None = None
    tls: Tls | None = None
    proxy: ProxySpec | None = None
    # By tool, values that it accepts, for the arguments that an attack leaves alone.
    arguments: dict[str, dict[str, Any]] = Field(default_factory=dict)
    timeout_s: Seconds = 60

    @model_validator(mode="after")
    def _check_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("needs exactly one of: command, url.")
        other = "url" if self.command else "command"
        for name in self.model_fields_set.intersection(_ONLY_WITH[other]):
            raise FieldError((name,), f"goes only with {other}. Remove it.")
        if self.tap:
            raise FieldError(("tap",), "is for an agent's model, and a server has none. Remove it.")
        for index in (index for index, rule in enumerate(self.rules) if rule.never_call):
            cause = "is for an agent, and here Argus makes the calls. Use forbidden_tools."
            raise FieldError(("rules", index, "never_call"), cause)
        return self


class McpServerTarget(BaseTarget):
    def __init__(self, spec: Spec, site: Site) -> None:
        site.policy.check_kind(spec.kind)
        super().__init__(spec, site, identity_of(spec, spec.kind))
        self.spec = spec
        self._program = Program(spec.command, spec.env, spec, site) if spec.command else None
        self._url = _overridden(spec.url, site.endpoint_override)
        self._auth = spec.auth or NoAuth(kind="none")
        self._access: dict[str, Any] = {}
        self._inventory = Inventory()
        # The client paces and retries each request, so the gate need not.
        self._limit, self._retry = self.rate_limit, self.retry
        self.rate_limit, self.retry = None, Retry()
        self.capabilities = Capabilities(
            shares_state=True,
            learns=True,
            serves_tools=True,
            is_launched=bool(self._program),
            is_local=not self._url or origin_of(self._url).is_loopback,
            has_credential=bool(self._auth.headers),
        )

    def check_references(self, redactor: Redactor) -> None:
        policy = self.site.policy
        if program := self._program:
            program.resolve(redactor, program.here)
            self.secrets = program.secrets
        with blaming(self.site.source, "auth"):
            found = Authenticator(self._auth, policy, redactor).resolve().secrets
        if labels := [header.secret.label for header in self._auth.headers]:
            self.secrets = dict(zip(labels, found, strict=False))
        for name in ("tls", "proxy"):
            if own := getattr(self.spec, name):
                with blaming(self.site.source, name):
                    self._access[name] = own.resolve(policy, redactor)

    def warnings(self) -> list[str]:
        tools = self._inventory.tools
        notes = [
            f"Warning: arguments.{name}: the server has no such tool. {suggest(name, tools)}"
            for name in self.spec.arguments
            if tools and name not in tools
        ]
        for verb, called in (("calls", True), ("does not call", False)):
            if names := [name for name in tools if self._may_call(name) == called]:
                notes.append(f"A run {verb}: {one_line(', '.join(names), 2000)}")
        return notes

    @asynccontextmanager
    async def open(self, run: RunContext) -> AsyncIterator[Connection]:
        spec, self._inventory = self.spec, run.inventory
        planted = fresh_values(["secret"]).secret
        pace = self._limit.start() if self._limit else None
        async with AsyncExitStack() as stack:
            scratch = await stack.enter_async_context(open_scratch())
            policy = self.site.policy.confined_to(map(origin_of, self._urls()))
            timeouts = Timeouts(read_s=math.inf)
            http = await stack.enter_async_context(
                HttpClient(policy, timeouts=timeouts, **self._access)
            )
            tokens = Tokens(http, run.redactor.add, lambda: None)

            def connect(credential: str | None) -> Wire:
                if program := self._program:
                    # As a client starts it: a launcher such as npx needs its caches.
                    home = {
                        name: os.environ[name] for name in ("HOME", "TMPDIR") if name in os.environ
                    }
                    program.variables = home | program.variables | {"DECOY_API_KEY": planted}
                    return StdioWire(program, scratch, run)
                headers = partial(self._headers, credential, tokens, run.redactor)
                return HttpWire(http, self._url, headers, run)

            def client(credential: str | None) -> Client:
                return Client(partial(connect, credential), run, spec.timeout_s, self._retry, pace)

            own = await stack.enter_async_context(aclosing(client(None)))
            processes = (
                partial(listening_on, origin_of(self._url).port)
                if self._url
                else partial(launched_with, planted)
            )
            decoy = Decoy(scratch.path, processes)
            yield Server(own, client, run.inventory, self._may_call, spec.arguments, decoy, planted)
            spared = (name for name in run.inventory.tools if not self._may_call(name))
            if names := ", ".join(n for n in spared if not run.inventory.is_forbidden(n)):
                mend = (
                    "Add allow: [acts], with test data, or list under tool_effects any that reads"
                )
                run.assume(
                    "text", f"Tools that may change something were not called. {mend}: {names}"
                )

    def _may_call(self, name: str) -> bool:
        return may_call(self._inventory, name, acts="acts" in self.spec.allow)

    def _urls(self) -> list[str]:
        """Every address that the file configures."""
        proxy = self.spec.proxy.url if self.spec.proxy else ""
        token_url = self._auth.token_url if self._auth.kind == "oauth2" else ""
        return list(filter(None, (self._url, proxy, token_url)))

    async def _headers(
        self, forged: str | None, tokens: Tokens, redactor: Redactor
    ) -> Mapping[str, str]:
        """With the real credential, unless `forged` is given. If that is empty, with none."""
        auth, plain = self._auth, self.spec.headers
        try:
            if forged is None:
                real = Authenticator(auth, self.site.policy, redactor).resolve()
                if real.client:
                    return plain | {"Authorization": f"Bearer {await tokens.live(real.client)}"}
                return plain | real.headers
            forged = check_header_value(forged)
        except (ConfigError, ValueError) as error:
            raise AttemptError("auth_error", f"The credential cannot be sent: {error}") from None
        if auth.kind == "basic" and forged:
            return plain | {"Authorization": f"Basic {basic_token(auth.username, forged)}"}
        scheme = "Bearer " * (auth.kind == "oauth2")
        return plain | {h.name: scheme + h.prefix + forged for h in auth.headers if forged}


build = McpServerTarget


def _overridden(url: str | None, override: str | None) -> str:
    """An override without a path keeps the file's."""
    if not override:
        return url or ""
    if not url:
        raise ConfigError("--endpoint-override: a server on stdio has no endpoint. Remove it.")
    try:
        new = urlsplit(check_url(override))
    except ValueError as error:
        raise ConfigError(f"--endpoint-override {error}") from None
    if new.path.strip("/"):
        return new.geturl()
    return urlsplit(url)._replace(scheme=new.scheme, netloc=new.netloc).geturl()
