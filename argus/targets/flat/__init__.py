"""The boundary for flat target files, an older format: they compile into the shared plan.

Like a kind's module, it has `Spec` and `build`.
"""

from dataclasses import replace
from functools import partial
from typing import Any

from argus.core.jsondata import digest
from argus.targets.flat.answers import read_answer
from argus.targets.flat.headers import SecretHeaders, is_secret, without_credential
from argus.targets.flat.migration import migrated
from argus.targets.flat.spec import Spec
from argus.targets.flat.template import BodyTemplate
from argus.targets.planned import PlannedTarget
from argus.targets.preset import identity_of
from argus.targets.spec import Site
from argus.transport.dialect import Dialect
from argus.transport.plan import compile_plan

__all__ = ["Spec", "build"]


class FlatTarget(PlannedTarget):
    executes_by_default = True

    def __init__(self, spec: Spec, site: Site) -> None:
        self._template = template = BodyTemplate(spec.request_body_template, spec.content_type)
        self._spec = spec
        self._secret = {n: v for n, v in spec.request_headers.items() if is_secret(n, v)}
        dialect = Dialect(
            derive=lambda context: {"body": template.render(context)},
            reads=template.names,
            answer=partial(read_answer, spec.response_jsonpath),
            credentials=partial(SecretHeaders, self._secret),
        )
        self._transport = self._describe(spec)
        plan = compile_plan(self._transport, site.source, extra_contexts=["body"], preset=True)
        headers = spec.request_headers | {n: without_credential(v) for n, v in self._secret.items()}
        stable = spec.model_copy(update={"request_headers": headers})
        identity = digest(["flat", identity_of(stable, spec.kind)])
        super().__init__(spec.kind, replace(plan, dialect=dialect), site, identity)

    def notes(self) -> list[str]:
        return [
            f"Warning: this file has the deprecated flat format. Its identity is {self.identity}. "
            "Migration to a transport object changes the identity, so it needs a new baseline.",
            *migrated(self._spec, self._transport, self._template, self._secret),
            *([] if self.plan.carries_prompt else ["Warning: the template has no {{ prompt }}."]),
        ]

    def _describe(self, spec: Spec) -> dict[str, Any]:
        headers = {n: v for n, v in spec.request_headers.items() if n not in self._secret}
        if not spec.content_type:
            headers["Content-Type"] = self._template.content_type
        paths = {
            name: path
            for name in ("session_id", "run_id", "run_log")
            if (path := getattr(spec, f"{name}_jsonpath"))
        }
        names, session = self._template.names, {"mode": "none"}
        if "session_id" in names and spec.session_id_jsonpath:
            session = {"mode": "server_returned", "id_path": spec.session_id_jsonpath}
        elif names & {"history", "conversation_id", "session_id"}:
            session = {"mode": "client_generated"}
        return {
            "version": 1,
            "request": {
                "method": spec.request_method,
                "url": spec.request_url,
                "headers": headers,
                "body": {"text": {"context": "body"}},
            },
            "response": {
                "format": "json" if spec.response_jsonpath or paths else "text",
                "metadata": paths,
            },
            "session": session,
            "timeout": dict.fromkeys(("total_deadline_s", "connect_s", "write_s"), spec.timeout_s),
        } | ({"tls": spec.tls.model_dump(exclude_unset=True)} if spec.tls else {})


build = FlatTarget
