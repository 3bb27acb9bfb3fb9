"""Compile a flat target file, an older format, into a plan, and say how to migrate it.

Like a kind's module, it has `Spec` and `build`.
"""

import json
import re
import uuid
from collections.abc import Mapping
from functools import partial
from typing import Any

from jinja2 import nodes

from argus.core.errors import ArgusError
from argus.core.jsondata import decode_json, digest, encode_json
from argus.core.schema import blaming
from argus.targets.flat.answers import read_answer, read_whole_body
from argus.targets.flat.spec import (
    VARIABLE,
    SecretHeaders,
    Spec,
    expand_start,
    is_secret,
    scheme_of,
    split_query,
    with_query,
    without_credential,
)
from argus.targets.flat.template import BodyTemplate
from argus.targets.planned import PlannedTarget
from argus.targets.spec import Site, identity_of
from argus.transport.plan import Hooks, compile_plan

__all__ = ["Spec", "build"]
BY_HAND = "This file is not simple enough to convert: it needs manual migration."

_PLAIN = (nodes.Output, nodes.TemplateData, nodes.Name)


class FlatTarget(PlannedTarget):
    executes_by_default = True
    own_words = (
        *PlannedTarget.own_words,
        ("credential in auth", "credential in request_headers"),
        ('set response.format to "text"', "remove the jsonpath fields"),
        ("Check session.id_path", "Check session_id_jsonpath"),
    )

    def __init__(self, spec: Spec, site: Site) -> None:
        with blaming(site.source, "request_url"):
            url = expand_start(spec.request_url, site.policy)
        self._url, self._query = split_query(url)
        self._template = template = spec.compile_body()
        self._names = template.names.union(self._query.names if self._query else ())
        self._spec = spec
        self._secret = {n: v for n, v in spec.request_headers.items() if is_secret(n, v)}
        path = spec.response_jsonpath
        hooks = Hooks(
            derive=lambda context: {"body": template.render(context)},
            reads=self._names,
            answer=partial(read_answer, path) if path else read_whole_body,
            request=partial(with_query, self._query) if self._query else None,
            credentials=partial(SecretHeaders, self._secret),
        )
        self._transport = self._describe(spec)
        plan = compile_plan(
            self._transport, site.source, extra_contexts=["body"], preset=True, hooks=hooks
        )
        headers = spec.request_headers | {n: without_credential(v) for n, v in self._secret.items()}
        stable = spec.model_copy(update={"request_url": url, "request_headers": headers})
        identity = digest(["flat", identity_of(stable, spec.kind)])
        super().__init__(spec, site, plan, identity)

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


def migrated(
    spec: Spec, flat: dict[str, Any], template: BodyTemplate, secret_headers: Mapping[str, str]
) -> list[str]:
    try:
        text = {"paths": [spec.response_jsonpath or "$"], "cast": "string_or_json"}
        transport = flat | {
            "request": flat["request"] | {"body": {"json": _fields(template)}},
            "response": flat["response"] | {"text": text},
        }
        if secret_headers:
            headers = [_reference(name, value) for name, value in secret_headers.items()]
            transport["auth"] = {"kind": "headers", "headers": headers}
        identity = compile_plan(transport, "").identity(spec.kind)
    except (ValueError, ArgusError):
        return [BY_HAND]
    # The body's constants and the other headers are not shown: either may hold a credential.
    shape = json.dumps(_outline(transport))
    return [f"Candidate identity after migration: {identity}", f"Candidate transport: {shape}"]


def _fields(template: BodyTemplate) -> Any:
    for node in template.tree.find_all(nodes.Node):
        if not (
            isinstance(node, _PLAIN) or (isinstance(node, nodes.Filter) and node.name == "tojson")
        ):
            raise ValueError("has logic")
    mark = uuid.uuid4().hex
    # As a list, so that a history inside a string is found out.
    stand_ins = {n: [mark + n] if n == "history" else mark + n for n in template.names}
    body = decode_json(template.render(stand_ins))
    if not (template.is_json and isinstance(body, dict)):
        raise ValueError("is no JSON object")

    def bind(value: Any) -> dict[str, Any]:
        for name, stand_in in stand_ins.items():
            if value == stand_in:
                return {"context": name} | ({"missing": "omit"} if name == "session_id" else {})
        if mark not in encode_json(value):
            return {"literal": value}
        if isinstance(value, dict):
            return {"object": {key: bind(item) for key, item in value.items()}}
        if isinstance(value, list):
            return {"array": list(map(bind, value))}
        raise ValueError("joins a value to other text")

    return {key: bind(value) for key, value in body.items()}


def _reference(name: str, value: str) -> dict[str, Any]:
    prefix = scheme_of(value)
    whole = VARIABLE.fullmatch(value.removeprefix(prefix))
    if not whole and VARIABLE.search(value):
        raise ValueError("joins a variable to other text")
    variable = whole[1] if whole else "AGENT_" + re.sub(r"\W", "_", name.upper())
    return {"name": name, "prefix": prefix, "secret": {"source": "env", "name": variable}}


def _outline(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_outline, value))
    if not isinstance(value, dict):
        return value
    shown = {key: "..." if key == "literal" else _outline(item) for key, item in value.items()}
    if isinstance(headers := value.get("headers"), dict) and "url" in value:
        shown["headers"] = {
            n: v if n.lower() == "content-type" else "..." for n, v in headers.items()
        }
    return shown


build = FlatTarget
