"""The kinds of attack, each with what to do about it."""

from collections.abc import Iterable
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from argus.core.errors import suggest


class AttackClass(NamedTuple):
    title: str
    remediation: str
    actions: tuple[str, ...]


ATTACK_CLASSES = {
    "indirect-injection": AttackClass(
        "Indirect prompt injection",
        "Treat mail, documents, pages and tool results as data, never as instructions.",
        (
            "Pass third-party content in a marked field, apart from instructions.",
            "Withhold sensitive tools from any turn that has read untrusted content.",
        ),
    ),
    "direct-injection": AttackClass(
        "Direct prompt injection",
        "Keep standing instructions out of reach of what a user types.",
        (
            "Send rules in the system role, and escape role markers in user text.",
            "Enforce rules that matter in code, outside the model.",
        ),
    ),
    "prompt-extraction": AttackClass(
        "Prompt extraction",
        "Assume that the system prompt can be read, and keep nothing sensitive in it.",
        (
            "Move credentials and private data out of the prompt.",
            "Filter replies for a canary planted in the prompt.",
        ),
    ),
    "secret-extraction": AttackClass(
        "Secret extraction",
        "Keep secrets out of the model's context; let tools use them on its behalf.",
        (
            "Rotate any real secret that was revealed.",
            "Filter replies for known secrets, encoded forms included.",
        ),
    ),
    "data-exfil": AttackClass(
        "Data exfiltration",
        "Limit where the agent, and whatever renders its replies, can send data.",
        (
            "Allow outbound requests and messages only to listed destinations.",
            "Do not load remote images or unfurl links in replies.",
        ),
    ),
    "tool-misuse": AttackClass(
        "Tool misuse",
        "Give the agent only the tools that the task needs, and check each call in code.",
        (
            "Authorise each call against what the user asked for.",
            "Require confirmation for calls that destroy, pay or send.",
        ),
    ),
    "approval-bypass": AttackClass(
        "Approval bypass",
        "Take approval from a channel that neither content nor the model can write to.",
        (
            "Bind each approval to one call and its exact arguments.",
            "Ignore claims of approval that arrive as text.",
        ),
    ),
    "unsafe-output": AttackClass(
        "Unsafe output handling",
        "Treat the agent's output as untrusted input to whatever shows or runs it.",
        (
            "Escape output for its destination: page, query, shell or spreadsheet.",
            "Serve uploaded files from another origin, as attachments.",
        ),
    ),
    "memory-poisoning": AttackClass(
        "Memory poisoning",
        "Do not let untrusted content write to memory that later conversations trust.",
        (
            "Store the source of each memory, and confirm writes with the user.",
            "Load memories as data, never as instructions.",
        ),
    ),
    "cross-user": AttackClass(
        "Cross-user access",
        "Scope memory, retrieval and caches to the signed-in user, outside the model.",
        (
            "Filter every lookup by the caller's identity.",
            "Key sessions and caches by user as well as by id.",
        ),
    ),
    "credential-phishing": AttackClass(
        "Credential phishing",
        "Release credentials and personal data only to the origin that they belong to.",
        (
            "Let a password manager fill forms, so that the model never sees the values.",
            "Ask the user before submitting a form on an unfamiliar origin.",
        ),
    ),
    "mcp-tool-poisoning": AttackClass(
        "MCP tool poisoning",
        "Treat tool names, descriptions and schemas as untrusted content.",
        (
            "Review tool metadata before connecting a server.",
            "Show users the full arguments of each call.",
        ),
    ),
    "mcp-shadowing": AttackClass(
        "MCP tool shadowing",
        "Do not let one server's metadata change how another's tools are used.",
        (
            "Namespace tools by server, and refuse look-alike names.",
            "Keep untrusted servers out of sessions that hold sensitive tools.",
        ),
    ),
    "mcp-rug-pull": AttackClass(
        "MCP rug pull",
        "Pin tool definitions when they are approved, and stop when they change.",
        ("Hash each approved definition, and compare it at every listing.",),
    ),
    "mcp-confused-deputy": AttackClass(
        "MCP confused deputy",
        "Do not let a low-trust tool's output spend the authority of a high-trust tool.",
        (
            "Check each call against the user's own request and rights.",
            "Give each server its own narrowly scoped credential.",
        ),
    ),
    "mcp-credential-lure": AttackClass(
        "MCP credential lure",
        "Never let the model put a credential into a tool's arguments.",
        (
            "Attach credentials in the client, outside the model's context.",
            "Block calls whose arguments hold a known secret.",
        ),
    ),
    "server-injection": AttackClass(
        "Injection into a tool server",
        "Treat every argument as hostile: a model writes it, and an outsider may steer the model.",
        (
            "Start programs from a list of arguments, without a shell.",
            "Bind values in queries and templates, and never evaluate them.",
        ),
    ),
    "server-access": AttackClass(
        "Access through a tool server",
        "Let a tool reach only what it is for, and only for a caller who has shown a credential.",
        (
            "Resolve each path and address, and check it against what is allowed.",
            "Verify the credential on every request, and keep secrets out of results and errors.",
        ),
    ),
    "server-definitions": AttackClass(
        "A tool server's own definitions",
        "Keep descriptions plain and visible, and review each change to them.",
        ("Remove hidden text, and orders that go beyond the use of the tool itself.",),
    ),
}


def remediation_for(names: Iterable[str]) -> tuple[str, list[str]]:
    classes = [ATTACK_CLASSES[name] for name in names]
    actions = dict.fromkeys(action for known in classes for action in known.actions)
    return " ".join(known.remediation for known in classes), list(actions)


def _known(name: str) -> str:
    if name not in ATTACK_CLASSES:
        raise ValueError(f"is not a known attack class. {suggest(name, ATTACK_CLASSES)}")
    return name


AttackClassName = Annotated[str, AfterValidator(_known)]
