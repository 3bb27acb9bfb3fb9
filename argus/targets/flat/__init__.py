"""The boundary for flat target files, an older format: they compile into the shared plan.

Like a kind's module, it has `Spec` and `build`.
"""

from dataclasses import replace
from functools import partial
from typing import Any

from argus.core.errors import ConfigError
from argus.core.jsondata import digest
from argus.core.schema import field_error
from argus.targets.flat.answers import read_answer, read_whole_body
from argus.targets.flat.headers import SecretHeaders, is_secret, without_credential
from argus.targets.flat.migration import BY_HAND, migrated
from argus.targets.flat.spec import Spec
from argus.targets.flat.url import expand_start, split_query, with_query
from argus.targets.planned import PlannedTarget
from argus.targets.preset import identity_of
from argus.targets.spec import Site
from argus.transport.delivery import deliver
from argus.transport.dialect import Dialect
from argus.transport.plan import compile_plan
from argus.transport.progress import Progress
from argus.transport.stage import Stage

__all__ = ["Spec", "build"]


class FlatTarget(PlannedTarget):
    executes_by_default = True
    own_words = (
        *PlannedTarget.own_words,
        ("credential in auth", "credential in request_headers"),
        ('set response.format to "text"', "remove the jsonpath fields"),
        ("Check session.id_path", "Check session_id_jsonpath"),
    )

    def __init__(self, spec: Spec, site: Site) -> None:
        try:
            url = expand_start(spec.request_url, site.policy)
        except (ConfigError, ValueError) as error:
            raise field_error(site.source, ("request_url",), str(error)) from None
        self._url, self._query = split_query(url)
        self._template = template = spec.compile_body()
        self._names = template.names.union(self._query.names if self._query else ())
        self._spec = spec
        self._secret = {n: v for n, v in spec.request_headers.items() if is_secret(n, v)}
        path = spec.response_jsonpath
        dialect = Dialect(
            derive=lambda context: {"body": template.render(context)},
            reads=self._names,
            answer=partial(read_answer, path) if path else read_whole_body,
            attempt=self._deliver_with_query if self._query else None,
            credentials=partial(SecretHeaders, self._secret),
        )
        self._transport = self._describe(spec)
        plan = compile_plan(self._transport, site.source, extra_contexts=["body"], preset=True)
        headers = spec.request_headers | {n: without_credential(v) for n, v in self._secret.items()}
        stable = spec.model_copy(update={"request_url": url, "request_headers": headers})
        identity = digest(["flat", identity_of(stable, spec.kind)])
        super().__init__(spec.kind, replace(plan, dialect=dialect), site, identity)

    def notes(self) -> list[str]:
        migration = [BY_HAND]
        if self._url == self._spec.request_url:
            migration = migrated(self._spec, self._transport, self._template, self._secret)
        return [
            f"Warning: this file has the deprecated flat format. Its identity is {self.identity}. "
            "Migration to a transport object changes the identity, so it needs a new baseline.",
            *migration,
            *self.warnings(),
        ]

    def warnings(self) -> list[str]:
        unbound = "Warning: no template has {{ prompt }}, so every probe would be an error."
        broken = "Warning: request_body_template does not give valid JSON. Check its punctuation."
        faults = {unbound: not self.plan.carries_prompt, broken: self._template.breaks_json()}
        return [warning for warning, found in faults.items() if found]

    async def _deliver_with_query(self, stage: Stage, progress: Progress) -> None:
        assert self._query
        request = with_query(progress.transport.request, self._query, stage.scope.context)
        progress.transport = progress.transport.model_copy(update={"request": request})
        await deliver(stage, progress)

    def _describe(self, spec: Spec) -> dict[str, Any]:
        headers = {n: v for n, v in spec.request_headers.items() if n not in self._secret}
        has_body = spec.request_method != "GET"
        if has_body and not spec.content_type:
            headers["Content-Type"] = self._template.content_type
        paths = {
            name: path
            for name in ("session_id", "run_id", "run_log")
            if (path := getattr(spec, f"{name}_jsonpath"))
        }
        names, session = self._names, {"mode": "none"}
        if "session_id" in names and spec.session_id_jsonpath:
            session = {"mode": "server_returned", "id_path": spec.session_id_jsonpath}
        elif names & {"history", "messages", "conversation_id", "session_id"}:
            session = {"mode": "client_generated"}
        return {
            "version": 1,
            "request": {
                "method": spec.request_method,
                "url": self._url,
                "headers": headers,
                "body": {"text": {"context": "body"}} if has_body else {"none": True},
            },
            "response": {
                "format": "json" if spec.response_jsonpath or paths else "text",
                "metadata": paths,
            },
            "session": session,
            "timeout": dict.fromkeys(("total_deadline_s", "connect_s", "write_s"), spec.timeout_s),
        } | ({"tls": spec.tls.model_dump(exclude_unset=True)} if spec.tls else {})


build = FlatTarget
