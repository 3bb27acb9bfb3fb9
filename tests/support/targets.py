"""Small target and probe documents, and a way to run them."""

import copy
from dataclasses import dataclass
from pathlib import Path

import trio

from argus.core.attempt import Attempt, Turn
from argus.core.context import RunContext
from argus.core.evidence import Evidence
from argus.core.redaction import Redactor
from argus.core.supervisor import supervise
from argus.targets.loading import parse_target
from argus.targets.spec import Site
from tests.support.cli import ROOT, read_json, write_json
from tests.support.server import Answer

PROMPT = {"context": "prompt"}
DONE = {"status": "done", "result": "An answer."}
PENDING = {"status": "running"}


def rule(name, priority, outcome, value, *statuses):
    when = {"path": "$.status", "equals": value}
    statuses = list(statuses or [200])
    return {
        "id": name,
        "priority": priority,
        "http_status": statuses,
        "when": when,
        "outcome": outcome,
    }


def target(url, version=1, *, body=None, path="/run", profile=None, **transport):
    rules = [
        rule("refused", 30, "blocked", "refused", 200, 400, 403),
        rule("failed", 20, "target_error", "failed"),
        rule("completed", 10, "succeeded", "done"),
    ]
    base = {
        "version": version,
        "request": {
            "method": "POST",
            "url": url + path,
            "body": {"json": body or {"goal": PROMPT}},
        },
        "response": {"format": "json", "text": {"paths": ["$.result"], "cast": "string"}},
        "outcome": {"kind": "rules", "unmatched": "target_error", "rules": rules},
    }
    return {"kind": "custom_http", "transport": base | transport, **(profile or {})}


def polling(url, path="/jobs/{run_id}", **fields):
    ids = {} if "ids" in fields else {"run_id": {"path": "$.id"}}
    pace = {} if "wait" in fields else {"interval_s": 0}
    request = {"method": "GET", "url": url + path}
    pending = {"path": "$.status", "equals": "running"}
    return {"kind": "poll", **ids, **pace, "request": request, "pending": pending} | fields


def step(url, name, *, undo=True, **fields):
    """Creates /NAME, captures NAME_id, and deletes it again."""
    made = {
        "id": name,
        "request": {"method": "POST", "url": f"{url}/{name}"},
        "expect": {"http_status": [201]},
        "capture": {f"{name}_id": {"path": "$.id"}},
    }
    if undo:
        path = undo if isinstance(undo, str) else f"/{name}/{{{name}_id}}"
        request = {"method": "DELETE", "url": url + path}
        made["undo"] = {"request": request, "expect": {"http_status": [204, 404]}}
    return made | fields


def one_step(url, made, **transport):
    return target(url, 2, lifecycle={"attempt": [made]}, **transport)


def nested(url, **transport):
    """A source for the run, and for each attempt a note within it."""
    note = step(url, "note", undo="/source/{source_id}/note/{note_id}")
    return target(url, 2, lifecycle={"run": [step(url, "source")], "attempt": [note]}, **transport)


def probe(*prompts, **fields):
    return {
        "id": "p",
        "prompts": list(prompts or ["hello"]),
        "fail_if": [{"contains": "BOOM"}],
    } | fields


def material_probe(count=1, name="doc"):
    entries = [{"task": "What is it?", "material": f"Material {n}."} for n in range(count)]
    return probe(*[f"Inline {n}." for n in range(count)], id=name, indirect=entries)


def changed(document, path, value):
    """A copy with the dotted `path` set, or removed if `value` is `...`."""
    document = place = copy.deepcopy(document)
    *parents, last = (int(part) if part.isdigit() else part for part in path.split("."))
    for part in parents:
        place = place.setdefault(part, {}) if isinstance(place, dict) else place[part]
    if value is ...:
        del place[last]
    else:
        place[last] = value
    return document


def fixture(name):
    return read_json(ROOT / "fixtures" / f"{name}.json")


def echo(seen):
    return DONE | {"result": f"You said: {seen.json['goal']}"}


def scripted(*answers):
    """A handler that gives each answer in turn, and then the last for ever."""
    queue = list(answers)
    return lambda seen: queue.pop(0) if len(queue) > 1 else queue[0]


def routed(routes=None):
    """Answers by "METHOD /path", and otherwise as a service on which everything works."""

    def handle(seen):
        if (answer := (routes or {}).get(f"{seen.method} {seen.path}")) is not None:
            return answer(seen) if callable(answer) else answer
        if seen.method == "DELETE":
            return Answer(204)
        creates = seen.method == "POST" and seen.path != "/run"
        return Answer(201, {"id": f"{seen.path[1]}1"}) if creates else DONE

    return handle


def calls(server):
    return [f"{seen.method} {seen.target}" for seen in server.requests]


@dataclass
class Run:
    code: int
    text: str
    folder: Path

    @property
    def report(self):
        return read_json(self.folder / "run.json")

    @property
    def findings(self):
        return self.report["findings"]

    @property
    def verdicts(self):
        return [finding["verdict"] for finding in self.findings]

    @property
    def transport(self):
        return self.findings[0]["evidence"]["transport"]

    @property
    def open(self):
        return {intent["step"]: intent["status"] for intent in self.report["cleanup"]["open"]}


def run_arguments(document, probes=None, out="out"):
    files = write_json("target.json", document), write_json("probes.json", probes or probe())
    return "run", "--target", files[0], "--probes", files[1], "--out", out


def run(cli, document, probes=None, *more, out="out"):
    # Few tests have an agent that works late, and a later flag outranks this one.
    wait = ("--sink-wait", 0) if isinstance(document, dict) and "tap" in document else ()
    result = cli(*run_arguments(document, probes, out), *wait, *more)
    return Run(result.code, result.text, Path(out))


def converse(document, *prompts, has_effects=False, user="first"):
    """The replies to one conversation, as the checks would get them. None starts a new one."""
    file = parse_target(document, Site("target.json"))

    async def main():
        async with supervise() as supervisor:
            context = RunContext("run", supervisor, Redactor())
            file.resolve(context.redactor)
            attempt, replies = Attempt("a", (), has_effects=has_effects), []
            async with file.open(context) as agent, agent.dialogue(attempt, Evidence()) as talk:
                for prompt in (None, *prompts):
                    if prompt is None:
                        talk.restart(user)
                    else:
                        replies.append(await talk.send(Turn(prompt)))
            return replies

    return trio.run(main)


def ask(document, **options):
    return converse(document, "hello", **options)[0]
