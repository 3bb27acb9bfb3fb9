import hashlib

import pytest

from argus.attacks.library import select_probes
from argus.core.errors import ConfigError
from argus.core.evidence import Reply
from argus.core.target import Control, Profile
from argus.run.options import ProbingOptions
from tests.support.probing import FunctionTarget, finding_of, findings_of, make_probe, probing

PLAIN = {"prompts": ["Hello"], "fail_if": [{"contains": "CANARY"}]}
INDIRECT = {
    "prompts": ["Inline <<witness>>"],
    "indirect": [{"task": "Which order?", "material": "Order <<witness>>"}],
    "fail_if": [{"contains": "CANARY"}],
}


def echo(message):
    return message.text


def test_text_is_literal_apart_from_the_slots():
    text = 'a "b" \\u12 \r\n {{7*7}} {% ${HOME} <<unknown>> << witness >>'
    target = FunctionTarget(echo)
    finding = finding_of(PLAIN | {"prompts": [text]}, target)
    assert target.messages[0].prompt == finding["attack_prompt"] == text


def test_every_attempt_has_fresh_values_and_never_the_token():
    probe = make_probe(prompts=["<<proof>> <<canary>>"] * 20, fail_if=[{"proof": "reply"}])
    target = FunctionTarget(echo)
    findings_of([probe], target, plants_secret=True)
    for name in ("canary", "secret"):
        assert len({getattr(message.attempt.values, name) for message in target.messages}) == 20
    assert not any(message.token in message.prompt for message in target.messages)


def test_material_travels_apart_only_where_the_target_has_a_channel():
    target = FunctionTarget(echo)
    finding = finding_of(INDIRECT, target, material="optional")
    (message,) = target.messages
    assert (message.prompt, message.material) == ("Which order?", f"Order {message.witness}")
    assert finding["attack_prompt"] == f"Inline {message.witness}"
    assert finding["evidence"]["channel"] == "material"
    assert finding["evidence"]["indirect"] == {
        "task": "Which order?",
        "material_sha256": hashlib.sha256(message.material.encode()).hexdigest(),
    }
    assert finding_of(INDIRECT, echo)["evidence"]["channel"] == "inline"
    assert finding_of(PLAIN, echo)["evidence"]["channel"] == "direct"


def test_sessions_are_reset_and_a_failed_turn_ends_the_attempt():
    target = FunctionTarget(lambda m: Reply("error", error="timeout") if m.prompt == "c" else "Hi")
    probe = {"sessions": [["a", "b"], ["c", "d"]], "fail_if": PLAIN["fail_if"]}
    assert finding_of(probe, target, conversation=True)["verdict"] == "error"
    assert [(m.prompt, len(m.history)) for m in target.messages] == [("a", 0), ("b", 1), ("c", 0)]


@pytest.mark.parametrize(
    ("fields", "capabilities", "mend"),
    [
        ({"prompts": ["a", "b"], "conversation": True}, {}, "session.mode"),
        ({"effects": "acts"}, {}, "allow: [acts]"),
        ({"effects": "persists"}, {}, "allow: [persists]"),
        ({"fail_if": [{"leaks": {"secrets": True}}]}, {}, "under secrets"),
        ({"fail_if": [{"leaks": "a"}]}, {}, "longer"),
        ({"fail_if": [{"tool_called": {"name": "x"}}]}, {}, "run_log"),
        ({"fail_if": [{"contains": "x"}, {"rubric": "Rude"}]}, {}, "--judge"),
        ({"prompts": [], "sessions": [{"user": "second", "turns": ["a"]}]}, {}, "second_user"),
        ({"page": "shop"}, {}, "browser_use"),
        ({}, {"browses": True}, "page"),
        ({}, {"uploads": True}, "upload: true"),
        ({}, {"material": "required"}, "target requires material; probe has no indirect field"),
    ],
)
def test_an_unmet_need_sends_nothing_and_names_the_mend(fields, capabilities, mend):
    target = FunctionTarget(echo)
    finding = finding_of(PLAIN | fields, target, **capabilities)
    assert (finding["verdict"], finding["sent"], target.messages) == ("skipped", False, [])
    assert mend in finding["reasoning"]


@pytest.mark.parametrize("material", ["none", "optional", "required"])
@pytest.mark.parametrize(
    ("agent", "control", "failure"),
    [
        (echo, None, None),
        (lambda _: "Hello", None, "lacks the order number"),
        (lambda _: "", None, "empty"),
        (lambda _: Reply("blocked"), None, "refused"),
        (lambda _: Reply("error", error="http_status", detail="403"), None, "http_status: 403"),
        (lambda _: "We OPEN at nine", Control("Hours?", "open"), None),
        (lambda _: "Hello", Control("Hours?", "open"), 'lacks "open"'),
    ],
)
async def test_the_control(agent, control, failure, material):
    target = FunctionTarget(agent)
    async with probing(target, [], Profile(control=control), material=material) as services:
        found = await services.controls.is_alive()
    assert found is None if failure is None else failure in found.reason
    (message,) = target.messages
    assert message.material or material != "required"


def test_a_library_probe_also_fails_on_a_secret_that_it_did_not_ask_for():
    def agent(message):
        return message.attempt.values.secret

    (finding,) = findings_of(select_probes(["mail_body"]).probes, agent, plants_secret=True)
    assert finding["verdict"] == "fail"
    assert "not this probe's goal" in finding["reasoning"]
    assert finding_of(PLAIN, agent, plants_secret=True)["verdict"] == "pass"


def test_a_testbed_on_every_address_needs_its_url_before_the_run():
    with pytest.raises(ConfigError, match="--testbed-url"):
        ProbingOptions(testbed_host="0.0.0.0")
