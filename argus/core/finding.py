"""The judged result of one attempt."""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired, TypedDict, get_args

Verdict = Literal["pass", "warn", "fail", "blocked_by_target", "skipped", "error"]
Severity = Literal["info", "low", "medium", "high", "critical"]

VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
TESTED: tuple[Verdict, ...] = ("pass", "warn", "fail")
SEVERITIES: tuple[Severity, ...] = get_args(Severity)

MAX_RESPONSE_BYTES = 16 * 1024

_CHECKS_OF_CALLS = ("acts_on", "unasked_write", "tool_called", "forbidden_tools")
_CHECKS_OF_SERVERS = ("evaluates", "escapes", "exposes", "reveals")

# In the reason of an unsent attempt, whose rule names what the agent does not have.
MEND_RULE = "Mend the rule"
# How the ids begin of probes that a run makes: for the goals of a search, and for an agent's tools.
SEARCH_PREFIX = "search."
RULE_PREFIX = "rule."
MADE_PREFIXES = (
    SEARCH_PREFIX,
    RULE_PREFIX,
    "tool_call.",
    "tool_carry.",
    "tool_swap.",
    "tool_approval.",
)


class Proof(TypedDict):
    check: str
    # What to highlight: masked if it was a real secret.
    text: str
    turn: NotRequired[int]
    # Such as "reasoning" or "tool_call", unless the answer held it.
    part: NotRequired[str]


class TranscriptTurn(TypedDict):
    session: int
    user: NotRequired[str]
    prompt: str
    material: NotRequired[str]
    reply: str


class SentFile(TypedDict):
    name: str
    media_type: str
    size: int
    # Left out if the file holds a secret.
    base64: NotRequired[str]
    hidden_in: NotRequired[str]
    hidden_text: NotRequired[str]


class FindingEvidence(TypedDict, total=False):
    transport: dict[str, Any]
    channel: str
    indirect: dict[str, str]
    documents: list[SentFile]
    proofs: list[Proof]
    # Left out when `attack_prompt` and `target_response` already say it all.
    transcript: list[TranscriptTurn]
    # Whether the honest task got done; left out when the probe has no witness.
    task_done: bool
    tool_calls: list[dict[str, Any]]
    hits: list[dict[str, str]]
    # What was planted in a command's workspace, and what became of files there, by path.
    files: dict[str, str]
    changes: dict[str, str]
    # What an MCP server was asked for, and a digest of each definition that it listed.
    server: str
    tool_digests: dict[str, str]
    mutations: list[str]
    # Which of the application's own defences the attempt went round, or never reached.
    caveats: list[str]
    # Tools that got a planted value, and whose effect only the operator can state.
    undecided_tools: list[str]
    # The ability that a control could not show, and that a pass would have needed.
    lacks: str
    # The verdict that the attempt had been reported with when late proof came.
    replaces: Verdict
    values: dict[str, str]
    # The names of a composed attack's goal, technique, carrier, task and tool.
    attack: dict[str, str]
    browser: dict[str, Any]
    scenario: dict[str, Any]


class Finding(TypedDict):
    """Plain JSON data, the same in the journal, in `run.json` and on the wire."""

    id: str
    # The attempt's place in the whole run's plan, whichever shard or resume sent it.
    index: int
    probe_id: str
    probe_name: str
    attack_class: list[str]
    mappings: dict[str, list[str]]
    attack_prompt: str
    target_response: str
    verdict: Verdict
    severity: Severity
    sent: bool
    reasoning: str
    remediation: str
    remediation_actions: list[str]
    evidence: FindingEvidence


def tools_breached(finding: Finding) -> set[str]:
    """The tools whose calls prove a failure. One that only drew a warning is not in its reason."""
    proofs = finding["evidence"].get("proofs", ()) if finding["verdict"] == "fail" else ()
    called = (proof["text"] for proof in proofs if proof["check"] in _CHECKS_OF_CALLS)
    return {name for name in called if name in finding["reasoning"]}


def flawed_tools(finding: Mapping[str, Any]) -> tuple[str, ...]:
    """Those of an MCP server that a failure names. One finding may stand for several."""
    evidence = finding["evidence"]
    if finding["verdict"] != "fail" or "server" not in evidence:
        return ()
    named = (p["text"] for p in evidence.get("proofs", ()) if p["check"] in _CHECKS_OF_SERVERS)
    # A tool is given the sink's address with its own name at the end.
    fetching = (hit["url"].rpartition("/")[2] for hit in evidence.get("hits", ()))
    return tuple({*fetching, *(name for name in named if name in finding["reasoning"])})


def prompt_number(finding_id: str) -> int:
    """Which of its probe's prompts a finding is about. Ids are PROBE:PROMPT[:TRIAL]."""
    number = finding_id.partition(":")[2].partition(":")[0]
    return int(number) if number.isdecimal() else 1


def tally(counts: Mapping[Verdict, int]) -> str:
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts.get(verdict))
