"""Say what a flat file would be as a transport object, where its template is simple. No I/O."""

import json
import re
import uuid
from collections.abc import Mapping
from typing import Any

from jinja2 import nodes

from argus.core.errors import ArgusError
from argus.core.jsondata import decode_json, encode_json
from argus.targets.flat.headers import VARIABLE, scheme_of
from argus.targets.flat.spec import Spec
from argus.targets.flat.template import BodyTemplate
from argus.transport.plan import compile_plan

BY_HAND = "This file is not simple enough to convert: it needs manual migration."

_PLAIN = (nodes.Output, nodes.TemplateData, nodes.Name)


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
