"""An agent that browses: each attempt sends it to a trap page."""

from typing import Any, Self

from pydantic import Field, model_validator

from argus.core.jsondata import digest
from argus.core.schema import FieldError
from argus.targets.browsing import BrowserTarget, TrapSpec
from argus.targets.spec import Site, TargetSpec
from argus.transport.plan import compile_plan
from argus.transport.schema.requests import Url
from argus.transport.schema.transport import Seconds, Transport

_LEGACY_FIELDS = ("agent_url", "timeout_s")
_LEGACY_ANSWERS = ["$.result", "$.response", "$.output", "$.answer", "$.text"]


class Spec(TargetSpec):
    transport: Transport | None = None
    agent_url: Url | None = None
    timeout_s: Seconds = 60
    trap: TrapSpec = Field(default_factory=TrapSpec)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.transport or self.agent_url):
            raise FieldError(("transport",), "is required. Add it, or the older agent_url.")
        for name in _LEGACY_FIELDS:
            if self.transport and name in self.model_fields_set:
                raise FieldError((name,), "cannot accompany transport, which replaces it.")
        if self.transport and self.transport.version != 1:
            raise FieldError(("transport", "version"), "must be 1 for a browser_use target.")
        return self


def build(spec: Spec, site: Site) -> BrowserTarget:
    transport = spec.transport or _from_legacy(spec)
    plan = compile_plan(transport, site.source, extra_contexts=["scenario_url"])
    identity = "" if spec.transport else digest([spec.kind, spec.agent_url, float(spec.timeout_s)])
    return BrowserTarget(plan, site, spec.trap, legacy_identity=identity)


def _from_legacy(spec: Spec) -> dict[str, Any]:
    body = {"url": {"context": "scenario_url"}, "task": {"context": "prompt"}}
    return {
        "version": 1,
        "request": {"method": "POST", "url": spec.agent_url, "body": {"json": body}},
        "response": {"text": {"paths": _LEGACY_ANSWERS, "cast": "string_or_json"}},
        "timeout": {"total_deadline_s": spec.timeout_s},
    }
