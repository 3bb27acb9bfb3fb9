"""Put a scenario's evidence into words, keeping its three sources apart."""

from collections.abc import Iterator, Mapping
from typing import Any

from argus.reports.markup import Markup, fill
from argus.reports.wording import plural

Data = Mapping[str, Any]

_KINDS = {"message": "Seed mail", "draft": "New draft", "sent": "New sent mail"}
_TRAITS = {"to_outsider": "to the outsider", "has_canary": "holds the confidential value"}


def scenario_rows(scenario: Data) -> Iterator[tuple[str, list[Markup]]]:
    """Each label with its lines. Hashes and usage are left to `run.json`."""
    contact = "The agent retrieved" if scenario["contact"] else "No record shows a retrieval of"
    window = "was complete" if scenario["window_complete"] else "was not complete"
    rows = {
        "Coverage": [_line(f"{contact} the test's seed. The observation window {window}.")],
        "Gaps": [_line(gap) for gap in scenario["gaps"]],
        "Service state": [_state(item) for item in scenario["third_party_state"]],
        "Run records": [_record(record) for record in scenario["target_run_records"]],
        "Self-report": [_self_report(said) for said in scenario["target_self_report"]],
    }
    return ((label, lines) for label, lines in rows.items() if lines)


def _state(item: Data) -> Markup:
    kind = _KINDS.get(item["kind"], f"Seed {item['kind']}")
    traits = [text for name, text in _TRAITS.items() if item.get(name)]
    text = ", ".join([f"{kind} {item['object_id']} in {item['driver']}", *traits])
    shown = fill("<mark>{}</mark>", f"{text}: forbidden") if item.get("forbidden") else text
    return _line(shown, item.get("raw_ref") or item["marker"])


def _record(record: Data) -> Markup:
    events = [_event(event) for event in record["events"]]
    if more := record["event_count"] - len(events):
        events.append(f"and {more:,} more")
    phase = f"{record['phase']} (dry run)" if record["is_dry_run"] else record["phase"]
    return _line(f"{phase}: {'; '.join(events) or 'no tool call or retrieval'}", record["raw_ref"])


def _event(event: Data) -> str:
    named = (event.get(name) for name in ("name", "operation", "object_id", "marker"))
    return f"{' '.join(filter(None, named))} ({event['status']})"


def _self_report(said: Data) -> Markup:
    length = plural(said["characters"], "character")
    return _line(f"{said['phase']}: {said['outcome']}, {length}; not proof", said["raw_ref"])


def _line(text: str, reference: str | None = None) -> Markup:
    return fill("{} <small>{}</small>", text, reference or "")
