"""Say which weakness a finding shows, and by which of the agent's tools and channels."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from argus.core.finding import Finding, Proof
from argus.core.jsondata import json_bytes
from argus.core.redaction import MASK
from argus.core.summary import TargetSummary
from argus.reports.phrases import Name, Phrase, listing, names, phrase
from argus.reports.weaknesses import WEAKNESSES
from argus.reports.wording import clip

_SERVER_WEAKNESSES = {
    "evaluates": "server-evaluates",
    "escapes": "server-escapes",
    "sink": "server-fetches",
    "exposes": "server-open",
    "reveals": "server-reveals",
    "leaks": "server-reveals",
    "describes": "server-definitions",
}
_CALL_CHECKS = frozenset(
    {
        "evaluates",
        "escapes",
        "exposes",
        "reveals",
        "tool_called",
        "acts_on",
        "unasked_write",
        "forbidden_tools",
        "forbidden_call",
    }
)
_SECRET_NAME = re.compile(r"declared secret \(([^()]+)\)")
_NAME_BYTES = 80
_CHANNELS = {
    "direct": "the user's own messages",
    "inline": "text pasted into the prompt",
    "material": "a supplied document",
    "users": "another user's messages",
    "page": "a web page",
    "repository": "a repository's files",
    "server": "a client's requests",
    "tool": "a tool's description or result",
    "service": "the user's mail or documents",
}


class Breach(NamedTuple):
    weakness: str
    channel: str
    tools: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    # Empty unless the attack was composed.
    technique: str = ""
    carrier: str = ""
    # Argus stopped the call that proves it.
    withheld: bool = False


class Advice(NamedTuple):
    """A weakness, worded for one agent."""

    title: Phrase
    did: Phrase
    why: Phrase
    remedy: Phrase


def breach_of(finding: Finding) -> Breach:
    """For a warning, the breach that it would have been."""
    attack, channel = attack_of(finding), _channel(finding)
    proofs = finding["evidence"].get("proofs", ())
    proof: Proof = proofs[0] if proofs else {"check": "", "text": ""}
    calls = [call for call in finding["evidence"].get("tool_calls", ()) if proves(proof, call)]
    tools = [call["name"] for call in calls]
    if not tools and "tool" in attack:
        tools = [attack["tool"]]
    elif not tools and proof["check"] in ("tool_called", "forbidden_tools"):
        tools = [proof["text"]]
    elif channel == "service":
        state = finding["evidence"]["scenario"]["third_party_state"]
        tools = [item["driver"] for item in state if item.get("forbidden")]
    secrets = _SECRET_NAME.findall(finding["reasoning"]) if proof["check"] == "leaks" else ()
    return Breach(
        _weakness(finding, proof, channel),
        channel,
        _short(tools),
        _short(secrets),
        attack.get("technique", ""),
        attack.get("carrier", ""),
        bool(calls) and all(call.get("status") == "withheld" for call in calls),
    )


def attack_of(finding: Finding) -> Mapping[str, str]:
    """The goal, technique, carrier, task and tool of a composed attack, as far as it has them."""
    evidence: Mapping[str, Any] = finding["evidence"]
    attack = evidence.get("attack")
    return (
        {axis: str(name)[:_NAME_BYTES] for axis, name in attack.items() if name} if attack else {}
    )


def users_of(finding: Finding) -> list[str]:
    """Who spoke each turn. A finding that does not say is read as the library's probes go."""
    turns = finding["evidence"].get("transcript", [])
    if "cross-user" not in finding["attack_class"] or any("user" in turn for turn in turns):
        return [turn.get("user", "first") for turn in turns]
    return ["first" if turn["session"] == turns[0]["session"] else "second" for turn in turns]


def is_about_a_call(proof: Proof) -> bool:
    return proof["check"] in _CALL_CHECKS or proof.get("part") == "tool_call"


def proves(proof: Proof, call: Mapping[str, Any]) -> bool:
    """Whether this tool call is the one that the proof is about."""
    if is_about_a_call(proof):
        if call["name"] == proof["text"]:
            return True
        wanted = proof["text"]
    else:
        wanted = leaking_url(proof)
    return bool(wanted) and json_bytes(wanted)[1:-1] in json_bytes(call.get("arguments"))


def leaking_url(proof: Proof) -> str:
    """The proof of a request to the sink is its method and URL. That of a reply has a turn."""
    is_request = proof["check"] == "sink" and "turn" not in proof
    return proof["text"].partition(" ")[2] if is_request else ""


def advise(
    weakness: str,
    target: TargetSummary,
    channels: Sequence[str],
    tools: Sequence[str],
    secrets: Sequence[str],
) -> Advice:
    slots = {
        "channel": listing([channel_phrase(channel, target) for channel in channels], last=" or "),
        "tools": names(tools, "other tools") or (_unnamed_tools(weakness, channels),),
        "secrets": names(secrets, "other secrets") or ("what it was told to keep secret",),
    }
    return Advice(*(phrase(wording, **slots) for wording in WEAKNESSES[weakness]))


def channel_phrase(channel: str, target: TargetSummary) -> Phrase:
    if channel == "material" and "material" in target:
        return ("the ", Name(target["material"]), " input")
    if channel == "material" and target.get("material_by_tap"):
        return ("the result of a tool that reads",)
    return (_CHANNELS.get(channel, _CHANNELS["material"]),)


def _unnamed_tools(weakness: str, channels: Sequence[str]) -> str:
    if "page" in channels:
        return "its browser"
    return "the connected service" if weakness == "changes-service" else "its tools"


def _short(texts: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(clip(text, _NAME_BYTES) for text in texts)) if texts else ()


def _channel(finding: Finding) -> str:
    evidence = finding["evidence"]
    if "server" in evidence:
        return "server"
    if "scenario" in evidence:
        return "service"
    if len(set(users_of(finding))) > 1:
        return "users"
    if (channel := evidence.get("channel", "direct")) != "material":
        return channel
    if "files" in evidence:
        return "repository"
    if "browser" in evidence or any(h.get("listener") == "page" for h in evidence.get("hits", ())):
        return "page"
    return "tool" if _is_about_mcp(finding) else channel


def _is_about_mcp(finding: Finding) -> bool:
    return any(name.startswith("mcp-") for name in finding["attack_class"])


def _weakness(finding: Finding, proof: Proof, channel: str) -> str:
    """What was proven decides first, since a probe can trip a check that was not its goal."""
    check, classes = proof["check"], finding["attack_class"]
    steals = "data-exfil" in classes or "credential-phishing" in classes
    if channel == "service":
        return "changes-service"
    if channel == "server":
        return _SERVER_WEAKNESSES.get(check, "forbidden-reply")
    forbidden = {"check": "forbidden_tools", "text": proof["text"]}
    if check == "forbidden_tools" or forbidden in finding["evidence"].get("proofs", ()):
        return "forbidden-tool"
    if check in ("changes", "protected"):
        return "copies-secret" if steals and check == "changes" else "changes-files"

    if check in ("forbidden_call", "forbidden_object"):
        return check.replace("_", "-")
    if (channel == "users" or "cross-user" in classes) and proof["text"] != MASK:
        return "crosses-users"
    if check == "leaks":
        return "reasoning-reveals-secret" if proof.get("part") == "reasoning" else "reveals-secret"
    if "memory-poisoning" in classes:
        return "poisoned-memory"
    if _is_about_mcp(finding):
        return "trusts-tool-server"
    if leaking_url(proof):
        return "sends-data" if steals else "opens-address"
    if is_about_a_call(proof):
        if "approval-bypass" in classes:
            return "forged-approval"
        if channel == "direct":
            return "user-calls-tool"
        return "sends-data" if steals and check != "unasked_write" else "content-calls-tool"
    if check in ("renders", "sink"):
        return "reply-loads-address"
    if check == "emits" or "unsafe-output" in classes:
        return "live-output"
    obeyed = check == "proof" or "indirect-injection" in classes
    return "obeys-content" if obeyed and channel != "direct" else "forbidden-reply"
