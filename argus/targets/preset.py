"""What the kinds that write their own transport share: how they are reached, and their identity."""

from typing import Any

from argus.core.jsondata import digest
from argus.net.auth import Auth
from argus.net.proxy_spec import ProxySpec
from argus.net.tls import Tls
from argus.targets.spec import TargetSpec
from argus.transport.plan import OUTSIDE_IDENTITY
from argus.transport.schema.transport import RateLimit, Seconds


class PresetSpec(TargetSpec):
    auth: Auth | None = None
    tls: Tls | None = None
    proxy: ProxySpec | None = None
    rate_limit: RateLimit | None = None
    timeout_s: Seconds = 120

    def transport(self, **fields: Any) -> dict[str, Any]:
        access = {name: getattr(self, name) for name in ("auth", "tls", "proxy", "rate_limit")}
        shared = {"version": 2, "timeout": {"total_deadline_s": self.timeout_s}}
        return shared | {name: value for name, value in access.items() if value} | fields


def identity_of(spec: TargetSpec, kind: str) -> str:
    """From the file, not the plan, so that a better preset keeps old baselines valid."""
    others = {*TargetSpec.model_fields, *OUTSIDE_IDENTITY}
    return digest([kind, spec.model_dump(mode="json", exclude=others, exclude_defaults=True)])


def rule(name: str, priority: int, outcome: str, when: Any, *statuses: int) -> dict[str, Any]:
    http_status = list(statuses or [200])
    return {
        "id": name,
        "priority": priority,
        "http_status": http_status,
        "when": when,
        "outcome": outcome,
    }
