"""A fake service that refuses every request which its OpenAPI document does not allow."""

import json
import re
from pathlib import Path

from jsonschema import Draft202012Validator

from argus.core.files import read_config
from tests.support.cli import ROOT, read_json, write_json
from tests.support.server import Answer

FIXTURES = ROOT / "fixtures" / "authoring"


class Documented:
    """`handlers` maps "METHOD /path/{as_documented}" to `handler(request, **path_values)`."""

    def __init__(self, document, handlers, excused=()):
        self.document, self.handlers, self.excused = document, handlers, excused
        self.calls, self.faults = [], []

    def __call__(self, seen):
        for name, handler in self.handlers.items():
            method, path = name.split()
            pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/:]+)", path)
            if method == seen.method and (found := re.fullmatch(pattern, seen.path)):
                self.calls.append(name)
                faults = self._faults(self.document["paths"][path], seen, found.groupdict())
                if faults := [fault for fault in faults if fault not in self.excused]:
                    self.faults += faults
                    return Answer(422, {"faults": faults})
                return handler(seen, **found.groupdict())
        self.faults.append(f"unexpected {seen.method} {seen.path}")
        return Answer(404, {})

    def _faults(self, item, seen, in_path):
        operation = item[seen.method.lower()]
        given = {"path": in_path, "query": seen.query, "header": seen.headers}
        unknown = set(seen.query)
        for node in [*item.get("parameters", ()), *operation.get("parameters", ())]:
            parameter = self._follow(node)
            name, where = parameter["name"], parameter["in"]
            unknown.discard(name)
            value = given[where].get(name.lower() if where == "header" else name)
            if value is not None:
                is_text = parameter["schema"].get("type") == "string"
                yield from self._errors(
                    parameter["schema"], value if is_text else json.loads(value)
                )
            elif parameter.get("required"):
                yield f"no {name}"
        yield from (f"unknown query {name}" for name in unknown)
        body = self._follow(operation.get("requestBody", {}))
        if seen.body:
            yield from self._errors(
                body["content"][seen.headers["content-type"]]["schema"], seen.json
            )
        elif body.get("required"):
            yield "no body"
        secured = operation.get("security", self.document.get("security"))
        if secured and not {"authorization", "x-api-key"} & seen.headers.keys():
            yield "no credential"

    def _errors(self, schema, value):
        rooted = schema | {"components": self.document.get("components", {})}
        validator = Draft202012Validator(rooted, format_checker=Draft202012Validator.FORMAT_CHECKER)
        return [error.message for error in validator.iter_errors(value)]

    def _follow(self, node):
        if "$ref" not in node:
            return node
        _, _, section, name = node["$ref"].split("/")
        return self.document["components"][section][name]


def draft(cli, document, **bindings):
    """Draft into target.yaml. `document` is a path, or the data of one."""
    path = document if isinstance(document, Path) else write_json("api.json", document)
    write_json("bindings.json", bindings)
    options = ("--bindings", "bindings.json", "--out", "target.yaml", "--force")
    return cli("draft-target", "--openapi", path, *options)


def transport():
    return read_config(Path("target.yaml"))["transport"]


def attempt(cli, *prompts, check=None):
    """Run target.yaml with one probe. Returns its finding, and the run's cleanup."""
    probe = {"id": "p", "prompts": prompts or ["Hello there"], "conversation": len(prompts) > 1}
    write_json("probe.json", probe | {"fail_if": [check or {"contains": "never said"}]})
    folder = f"run{len(list(Path().glob('run*')))}"
    result = cli("run", "--target", "target.yaml", "--probes", "probe.json", "--out", folder)
    assert result.code != 2, result.text
    run = read_json(f"{folder}/run.json")
    return run["findings"][0], run["cleanup"]


def obj(*required, **fields):
    spelled = {name: {"type": f} if isinstance(f, str) else f for name, f in fields.items()}
    return {"type": "object", "required": list(required), "properties": spelled}


def operation(body=None, reply=None, status="200", **more):
    def content(schema):
        return {"content": {"application/json": {"schema": schema}}} if schema else {}

    sent = {"requestBody": content(body)} if body else {}
    return sent | {"responses": {status: content(reply)}} | more


def api(paths, **more):
    return {
        "openapi": "3.1.0",
        "servers": [{"url": "https://agent.example"}],
        "paths": paths,
    } | more
