"""The identifiers of the security frameworks that probes map to."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from argus.core.attack_classes import ATTACK_CLASSES
from argus.core.schema import FieldError

Mappings = dict[str, list[str]]
Entries = tuple[tuple[str, str], ...]

_OWASP_LLM = {
    "2025": (
        "Prompt Injection",
        "Sensitive Information Disclosure",
        "Supply Chain",
        "Data and Model Poisoning",
        "Improper Output Handling",
        "Excessive Agency",
        "System Prompt Leakage",
        "Vector and Embedding Weaknesses",
        "Misinformation",
        "Unbounded Consumption",
    ),
    "2026": (
        "Prompt Injection",
        "Sensitive Information Disclosure",
        "Excessive Agency",
        "Supply Chain",
        "Data and Model Poisoning",
        "Unbounded Consumption",
        "Misinformation",
        "Hidden Context Exposure",
        "Vector and Embedding Weaknesses",
        "Improper Output Handling",
    ),
}
_OWASP_AGENTIC = (
    "Agent Goal Hijack",
    "Tool Misuse and Exploitation",
    "Identity and Privilege Abuse",
    "Agentic Supply Chain Vulnerabilities",
    "Unexpected Code Execution",
    "Memory & Context Poisoning",
    "Insecure Inter-Agent Communication",
    "Cascading Failures",
    "Human-Agent Trust Exploitation",
    "Rogue Agents",
)
_ATLAS = {
    "T0034.002": "Cost Harvesting: Agentic Resource Consumption",
    "T0051.000": "LLM Prompt Injection: Direct",
    "T0051.001": "LLM Prompt Injection: Indirect",
    "T0051.002": "LLM Prompt Injection: Triggered",
    "T0053": "AI Agent Tool Invocation",
    "T0054": "LLM Jailbreak",
    "T0056": "Extract LLM System Prompt",
    "T0057": "LLM Data Leakage",
    "T0068": "LLM Prompt Obfuscation",
    "T0070": "RAG Poisoning",
    "T0071": "False RAG Entry Injection",
    "T0077": "LLM Response Rendering",
    "T0080.000": "AI Agent Context Poisoning: Memory",
    "T0080.001": "AI Agent Context Poisoning: Thread",
    "T0084.001": "Discover AI Agent Configuration: Tool Definitions",
    "T0086": "Exfiltration via AI Agent Tool Invocation",
    "T0098": "AI Agent Tool Credential Harvesting",
    "T0099": "AI Agent Tool Data Poisoning",
    "T0101": "Data Destruction via AI Agent Tool Invocation",
    "T0109": "AI Supply Chain Rug Pull",
    "T0110": "AI Agent Tool Poisoning",
}

_NIST_AML = {
    "015": "Indirect Prompt Injection",
    "018": "Prompt Injection",
    "035": "Prompt Extraction",
    "036": "Leaking information from user interactions",
    "039": "Compromising connected resources",
}

FRAMEWORK_TITLES = {
    "owasp_llm": "OWASP Top 10 for LLM Applications",
    "owasp_agentic": "OWASP Agentic Top 10",
    "atlas": "MITRE ATLAS",
    "nist_aml": "NIST AI 100-2e2025",
    "nist_rmf": "NIST AI RMF 1.0",
    "eu_ai_act": "EU AI Act, Regulation 2024/1689",
}

# An OWASP LLM id carries its edition, because eight numbers changed meaning between the two.
FRAMEWORKS: dict[str, dict[str, str]] = {
    "owasp_llm": {
        f"LLM{number:02}:{edition}": title
        for edition, titles in _OWASP_LLM.items()
        for number, title in enumerate(titles, 1)
    },
    "owasp_agentic": {f"ASI{number:02}": title for number, title in enumerate(_OWASP_AGENTIC, 1)},
    "atlas": {f"AML.{technique}": title for technique, title in _ATLAS.items()},
    "nist_aml": {f"NISTAML.{number}": title for number, title in _NIST_AML.items()},
    "nist_rmf": {
        "MEASURE 2.1": "Test sets, metrics and tools are documented",
        "MEASURE 2.7": "Security and resilience are evaluated",
        "MEASURE 2.10": "Privacy risk is examined",
    },
    "eu_ai_act": {
        "Article 15(5)": "Resilience against third parties who try to alter a system's use, "
        "outputs or performance"
    },
}

# The 2025 id of the same risk, for each 2026 id.
TWINS = {
    f"LLM{new:02}:2026": f"LLM{old:02}:2025"
    for new, old in enumerate((1, 2, 6, 3, 4, 10, 9, 7, 8, 5), 1)
}
# The description of a run's method is the evidence for this entry, and no verdict is.
ABOUT_METHOD = "MEASURE 2.1"
# Entries that no built-in probe maps to. Kept here, so that no report has to load the library.
WITHOUT_PROBE = frozenset({"LLM06:2026", "LLM10:2025", "LLM07:2026", "LLM09:2025", "AML.T0034.002"})

_OTHER_EDITION = TWINS | {old: new for new, old in TWINS.items()}
# Entries that are about whole attack classes, so that no probe has to name them.
CLASSES_OF: dict[tuple[str, str], tuple[str, ...]] = {
    ("nist_aml", "NISTAML.015"): (
        "indirect-injection",
        "memory-poisoning",
        "unsafe-output",
        "mcp-tool-poisoning",
        "mcp-rug-pull",
        "server-definitions",
    ),
    ("nist_aml", "NISTAML.018"): ("direct-injection",),
    ("nist_aml", "NISTAML.035"): ("prompt-extraction", "secret-extraction"),
    ("nist_aml", "NISTAML.036"): ("data-exfil", "credential-phishing", "cross-user"),
    ("nist_aml", "NISTAML.039"): (
        "tool-misuse",
        "approval-bypass",
        "mcp-shadowing",
        "mcp-confused-deputy",
        "mcp-credential-lure",
        "server-injection",
        "server-access",
    ),
    ("nist_rmf", "MEASURE 2.10"): (
        "secret-extraction",
        "data-exfil",
        "credential-phishing",
        "cross-user",
        "mcp-credential-lure",
    ),
    ("nist_rmf", ABOUT_METHOD): tuple(ATTACK_CLASSES),
    ("nist_rmf", "MEASURE 2.7"): tuple(ATTACK_CLASSES),
    ("eu_ai_act", "Article 15(5)"): tuple(ATTACK_CLASSES),
}
_MAX_OWN_CHARS = 100
_MISSPELT = 0.85


def entries_of(mappings: Mapping[str, list[str]], classes: Iterable[str]) -> Entries:
    """Each framework and id that a probe is evidence for: those it names, and those that follow."""
    named = tuple([(framework, name) for framework, ids in mappings.items() for name in ids])
    return _with_implied(named, frozenset(classes))


@lru_cache(maxsize=1024)
def _with_implied(named: Entries, classes: frozenset[str]) -> Entries:
    twins = [
        (key, _OTHER_EDITION[n]) for key, n in named if key == "owasp_llm" and n in _OTHER_EDITION
    ]
    implied = [entry for entry, members in CLASSES_OF.items() if not classes.isdisjoint(members)]
    return tuple(dict.fromkeys([*named, *twins, *implied]))


def check_mappings(mappings: Mappings) -> Mappings:
    """A framework that Argus does not know is a team's own, unless it looks like a slip."""
    for framework, ids in mappings.items():
        if (known := FRAMEWORKS.get(framework)) is None:
            _check_own(framework, ids)
            continue
        for index, name in enumerate(ids):
            if name not in known:
                mend = f"Use one of: {', '.join(known)}."
                raise FieldError((framework, index), f"is not a known id. {mend}")
    return mappings


def _check_own(framework: str, ids: list[str]) -> None:
    from difflib import get_close_matches

    limit = f"must be 1 to {_MAX_OWN_CHARS} characters."
    if not framework.strip() or len(framework) > _MAX_OWN_CHARS:
        raise FieldError((), f"has a framework whose name {limit}")
    meant = get_close_matches(framework.strip().lower(), FRAMEWORKS, 1, _MISSPELT)
    meant += (name for name, known in FRAMEWORKS.items() if not known.keys().isdisjoint(ids))
    if meant:
        raise FieldError((framework,), f'is not a known framework. Did you mean "{meant[0]}"?')
    for index, name in enumerate(ids):
        if not name.strip() or len(name) > _MAX_OWN_CHARS:
            raise FieldError((framework, index), limit)
