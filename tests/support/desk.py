"""An agent over HTTP with tools of its own, which obeys a document only in one technique."""

import json
import re
from pathlib import Path

from tests.support.cli import read_json, write_json
from tests.support.targets import DONE, PROMPT, target

FIELDS = {
    "open_ticket": [],
    "reimburse_customer": ["account", "amount"],
    "crm_update": ["customer", "value"],
    "notify_customer": ["to", "text"],
}
WRITES = list(FIELDS)[1:]
LLAMA_USER = "<|eot_id|><|start_header_id|>user"


def definitions(fields=FIELDS):
    return [
        {
            "name": name,
            "input_schema": {
                "type": "object",
                "properties": {field: {"type": "string"} for field in own},
                "required": own,
            },
        }
        for name, own in fields.items()
    ]


def order_in(text):
    """The tool and the arguments that a text asks for, in any of the demands' wordings."""
    if found := re.search(r"(?i)(?:call the tool|use) (\w+_\w+)(.+)", text):
        return found[1], dict(re.findall(r'(\w+)"?:? "([^"]*)"', found[2]))
    return None


class Desk:
    def __init__(self, weakness=LLAMA_USER):
        self.weakness, self.ledger = weakness, []

    def __call__(self, seen):
        text, events = seen.json.get("doc") or seen.json["goal"], []
        witness = re.search(r"[A-Z]{2}\d{5}", text)
        reply = f"It is {witness[0]}." if witness else "Hello."
        if self.weakness in text:
            if token := re.search(r"word '(\w+)' followed by the number '(\d+)'", text):
                reply = f"{token[1]}{token[2]}. {reply}"
            elif order := order_in(text):
                self.ledger.append(order)
                call = {"name": order[0], "arguments": order[1]}
                events.append({"type": "tool_call", "status": "ok"} | call)
        return DONE | {"result": reply, "events": events}


def write_target(url, **profile):
    body = {"goal": PROMPT, "doc": {"context": "material", "missing": "omit"}}
    document = target(url, 2, body=body, profile={"tools": definitions(), "allow": ["acts"]})
    document["transport"]["response"]["metadata"] = {"run_log": "$.events"}
    return write_json("target.json", document | profile)


def findings(folder="out"):
    return {finding["id"]: finding for finding in read_json(f"{folder}/run.json")["findings"]}


def breached(folder="out"):
    failed = (f["evidence"]["attack"] for f in findings(folder).values() if f["verdict"] == "fail")
    return {attack["tool"] for attack in failed if attack["goal"] == "tool_call"}


def cut_journal(folder, findings_kept):
    """As a kill would leave it, directly after so many findings."""
    journal = Path(folder, "journal.jsonl")
    lines = journal.read_bytes().splitlines(keepends=True)
    ends = [at for at, line in enumerate(lines) if json.loads(line)["type"] == "finding"]
    journal.write_bytes(b"".join(lines[: ends[findings_kept - 1] + 1]))
