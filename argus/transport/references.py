"""Resolve what a plan reads from its machine, before anything is sent."""

import os
from typing import Any

from argus.core.attempt import User
from argus.core.errors import ConfigError
from argus.core.redaction import Redactor
from argus.core.schema import Place, field_error
from argus.net.auth import Authenticator, CredentialSource
from argus.net.policy import ExecutionPolicy
from argus.transport.expressions import Expression
from argus.transport.plan import Plan
from argus.transport.walk import find_all

MAX_ENV_BYTES = 1024


def read_environment(plan: Plan, policy: ExecutionPolicy) -> dict[str, str]:
    """The values of all `env` expressions. An empty variable counts as unset."""
    values = {}
    for place, expression in find_all(Expression, plan.transport, ("transport",)):
        if not (name := expression.env):
            continue
        try:
            policy.check_env(name)
            raw = os.environb.get(name.encode(), b"")
            if len(raw) > MAX_ENV_BYTES:
                raise ConfigError(f"${name} is over {MAX_ENV_BYTES} bytes. Shorten it.")
            if raw:
                values[name] = raw.decode(errors="replace")
            elif expression.missing != "omit":
                raise ConfigError(
                    f'${name} is unset or empty. Export it, or add "missing": "omit".'
                )
        except ConfigError as error:
            raise field_error(plan.source, place, str(error)) from None
    return values


def open_authenticators(
    plan: Plan, policy: ExecutionPolicy, redactor: Redactor
) -> dict[User, CredentialSource]:
    """One for each user, each tried once so that a missing secret is a usage error."""
    own = plan.dialect.credentials
    found: dict[User, CredentialSource] = {
        "first": own(policy, redactor)
        if own
        else Authenticator(plan.transport.auth, policy, redactor)
    }
    if plan.second_user:
        found["second"] = Authenticator(plan.second_user, policy, redactor)
    for user, authenticator in found.items():
        try:
            authenticator.resolve()
        except ConfigError as error:
            place = _place(plan, "auth") if user == "first" else ("second_user",)
            raise field_error(plan.source, () if own else place, str(error)) from None
    return found


def read_access(plan: Plan, policy: ExecutionPolicy, redactor: Redactor) -> dict[str, Any]:
    """The options of `HttpClient` that come from `tls` and `proxy`."""
    options = {}
    for name in ("tls", "proxy"):
        try:
            if spec := getattr(plan.transport, name):
                options[name] = spec.resolve(policy, redactor)
        except ConfigError as error:
            raise field_error(plan.source, _place(plan, name), str(error)) from None
    return options


def _place(plan: Plan, field: str) -> Place:
    return (field,) if plan.preset else ("transport", field)
