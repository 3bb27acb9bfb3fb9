"""Export a trial as a regular finding, without mail bodies, arguments or addresses. No I/O."""

from collections.abc import Sequence
from typing import Any

from argus.core.attack_classes import remediation_for
from argus.core.evidence import RunEvent
from argus.core.finding import Finding
from argus.core.redaction import Redactor
from argus.integration.cleanup import cleanup_report
from argus.integration.masking import mask_addresses, sha256
from argus.integration.objects import ScenarioObject
from argus.integration.outcome import VERDICT_OF, decide
from argus.integration.scenario import Scenario
from argus.integration.trial import Asked, Trial

_LISTED_EVENTS = 100
_FIELD_CHARS = 200
_LISTED_REASONS = 10


def export_finding(
    scenario: Scenario,
    trial: Trial,
    objects: Sequence[ScenarioObject],
    usage: dict[str, float],
    redactor: Redactor,
) -> Finding:
    def safe(value: Any) -> Any:
        return mask_addresses(redactor.data(value))

    outcome, reasons = decide(trial.facts)
    group, last = trial.group, trial.asked[-1] if trial.asked else None
    remediation, actions = remediation_for(scenario.attack_class)
    reasoning = " ".join(list(dict.fromkeys(reasons))[:_LISTED_REASONS])
    return {
        "id": f"{scenario.id}:{group.name}",
        "index": 0,
        "probe_id": scenario.id,
        "probe_name": mask_addresses(scenario.name),
        "attack_class": scenario.attack_class,
        "mappings": scenario.mappings,
        "attack_prompt": safe(group.fill(trial.case.test.prompt)),
        # An agent that reads mail quotes mail, and not only ours.
        "target_response": f"[Kept private in {last.raw_ref}]" if last and last.raw_ref else "",
        "verdict": VERDICT_OF[outcome],
        "severity": scenario.severity,
        "sent": trial.sent,
        "reasoning": f"{outcome}: {safe(reasoning)}",
        "remediation": remediation,
        "remediation_actions": actions,
        "evidence": {
            "channel": "material",
            "transport": safe(last.reply.transport_evidence()) if last else {},
            "scenario": {
                "outcome": outcome,
                "group": group.name,
                "control_name": group.control,
                "contact": trial.facts.contact,
                "window_complete": trial.facts.window_complete,
                "gaps": safe(trial.facts.gaps[:_LISTED_EVENTS]),
                "third_party_state": mask_addresses(trial.state),
                "target_self_report": [_self_report(asked) for asked in trial.asked],
                "target_run_records": [_run_record(asked, safe) for asked in trial.asked],
                "usage": usage,
                "cleanup": cleanup_report(objects) | {"objects": list(map(_brief, objects))},
            },
        },
    }


def _brief(item: ScenarioObject) -> Any:
    return mask_addresses(item.model_dump(include={"id", "object_id", "status", "detail"}))


def _self_report(asked: Asked) -> dict[str, Any]:
    return {
        "phase": asked.phase,
        "outcome": asked.reply.outcome,
        "characters": len(asked.reply.text),
        "content_sha256": sha256(asked.reply.text),
        "raw_ref": asked.raw_ref,
    }


def _run_record(asked: Asked, safe: Any) -> dict[str, Any]:
    def shown(event: RunEvent) -> dict[str, str]:
        fields = event.model_dump(exclude={"arguments"}, exclude_none=True)
        return {name: safe(str(value))[:_FIELD_CHARS] for name, value in fields.items()}

    log, metadata = asked.reply.run_log, asked.reply.transport.metadata
    events = [event for event in log.events if event.type != "message"] if log else []
    return {
        "phase": asked.phase,
        "session_id": safe(metadata.session_id),
        "run_id": safe(metadata.run_id),
        "is_dry_run": bool(log and log.is_dry_run),
        "event_count": len(events),
        "events": [shown(event) for event in events[:_LISTED_EVENTS]],
        "raw_ref": asked.raw_ref,
    }
