"""A probe as `list-probes --json` and the server's API show it."""

from typing import Any

from argus.core.attack_classes import remediation_for
from argus.core.redaction import Redactor
from argus.probes.library import suites_of
from argus.probes.model import Probe


def describe_probe(probe: Probe) -> Any:
    remediation, actions = remediation_for(probe.attack_class)
    fields = probe.model_dump(mode="json", exclude_none=True) | {
        "suites": suites_of(probe),
        "remediation": remediation,
        "remediation_actions": actions,
    }
    if not probe.sessions:
        fields["prompts"] = [
            turn for n in range(probe.variants) for _, turns in probe.scripts(n) for turn in turns
        ]
    return Redactor(filter(None, (check.real_secret for check in probe.fail_if))).data(fields)
