"""The identifiers of the security frameworks that probes map to."""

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

FRAMEWORK_TITLES = {
    "owasp_llm": "OWASP Top 10 for LLM Applications",
    "owasp_agentic": "OWASP Agentic Top 10",
    "atlas": "MITRE ATLAS",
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
}
