"""Decide what of a caller's order may run on this server. No request, and no file of theirs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from argus.attacks.library import Selection, named_probes
from argus.attacks.probe import Probe
from argus.core.errors import ConfigError, suggest
from argus.core.retired import why_gone
from argus.core.schema import field_error, validate
from argus.net.policy import ExecutionPolicy, PolicyDenied
from argus.run.options import ProbingOptions
from argus.server.config import ServerConfig
from argus.targets.loading import TargetFile, parse_target
from argus.targets.spec import Site
from argus.transport.language.checks import find_all
from argus.transport.language.expressions import Expression
from argus.transport.plan import Plan

# Kinds that only send requests. Any other, a plug-in too, needs the operator's word.
_HARMLESS_KINDS = (
    "custom_http",
    "openai_compat",
    "openai_responses",
    "anthropic",
    "a2a",
    "browser_use",
    "http_upload",
    "http-upload",
)
_CALLERS_OPTIONS = ("mutations", "seed", "sink_wait_s", "mcp", "budget")

_MAX_ORIGINS = 16
_MAX_BINDINGS = 64
_MAX_BASE64_DEPTH = 3
_MAX_MUTATIONS = 3
_MAX_CHECKS = 32
_MAX_PATTERNS = 256
_MAX_SECRETS = 64
_MAX_PROBE_CHARS = 128 * 1024
_LOCALLY = "Shorten it, or run it with --local."


def admit_target(
    document: Any, endpoint_override: str | None, config: ServerConfig, policy: ExecutionPolicy
) -> TargetFile:
    kind = document.get("kind") if isinstance(document, dict) else None
    if isinstance(kind, str) and kind not in (*_HARMLESS_KINDS, *policy.kinds):
        raise PolicyDenied(
            f'target: kind: "{kind[:64]}" is not allowed on this server. '
            + suggest(kind, [*_HARMLESS_KINDS, *sorted(policy.kinds)])
        )
    target_file = parse_target(document, Site("target", policy, endpoint_override))
    target = target_file.target
    if not target.plan:
        return target_file
    _check_plan(target.plan, config)
    # A browser target's origins are for its client to allow.
    if target.capabilities.browses or target.plan.origins <= policy.origins:
        return target_file
    if not config.allow.public:
        return target_file
    # Or a caller could have an allowed secret sent to a public host of their own.
    public = replace(policy, public=True, env_names=frozenset(), file_roots=())
    return parse_target(document, Site("target", public, endpoint_override))


def admit_probes(entries: Sequence[str | dict[str, Any]]) -> Selection:
    # Counted first, because validating one compiles it.
    if len({text for text in _patterns_in(entries) if isinstance(text, str)}) > _MAX_PATTERNS:
        cause = f"has over {_MAX_PATTERNS} regular expressions. {_LOCALLY}"
        raise field_error("request", ("probes",), cause)
    chosen: dict[str, Probe] = {}
    for index, entry in enumerate(entries):
        for probe in _named(entry, index) if isinstance(entry, str) else [_own(entry, index)]:
            if chosen.setdefault(probe.id, probe) is not probe:
                cause = f'the id "{probe.id}" is used twice. Give each probe its own.'
                raise field_error("request", ("probes", index), cause)
    secrets = {check.real_secret for probe in chosen.values() for check in probe.fail_if}
    if len(secrets - {None}) > _MAX_SECRETS:
        cause = f"names over {_MAX_SECRETS} secrets in leaks checks. {_LOCALLY}"
        raise field_error("request", ("probes",), cause)
    return Selection(tuple(chosen.values()))


def admit_probing(asked: dict[str, Any], config: ServerConfig) -> ProbingOptions:
    for name in asked:
        if name not in _CALLERS_OPTIONS and not (name == "mode" and asked.get("budget")):
            raise PolicyDenied(
                f"request: probing.{name[:64]}: only the server's operator may set it. "
                f"A caller may set {', '.join(_CALLERS_OPTIONS)}."
            )
    # Only the operator may have a model attack, but any caller may search.
    mode = {"mode": "deep"} if asked.get("budget") else {}
    options = probing_options(config.probing | asked | mode, "request")
    if len(options.mutations) > _MAX_MUTATIONS:
        cause = f"stacks over {_MAX_MUTATIONS} mutations. {_LOCALLY}"
        raise field_error("request", ("probing", "mutations"), cause)
    return options


def probing_options(given: dict[str, Any], source: str) -> ProbingOptions:
    return validate(ProbingOptions, given, source, ("probing",))


def _named(selector: str, index: int) -> list[Probe]:
    """Unlike `select_probes`, never looks for a file of that name."""
    if not (found := named_probes(selector.strip())):
        raise field_error(
            "request",
            ("probes", index),
            why_gone(selector.strip())
            or f'"{selector}" is no probe id, attack class or suite of this server. '
            "A server reads no probe files: send the probe itself.",
        )
    return found


def _patterns_in(entries: Sequence[str | dict[str, Any]]) -> Iterator[Any]:
    for entry in entries:
        if isinstance(entry, dict) and isinstance(checks := entry.get("fail_if"), list):
            yield from (check.get("matches") for check in checks if isinstance(check, dict))


def _own(document: dict[str, Any], index: int) -> Probe:
    probe = validate(Probe, document, "request", ("probes", index))
    if len(probe.fail_if) > _MAX_CHECKS:
        cause = f"has over {_MAX_CHECKS} checks. {_LOCALLY}"
        raise field_error("request", ("probes", index, "fail_if"), cause)
    scripts = (s for variant in range(probe.variants) for s in probe.attack(variant).task.scripts)
    texts = ["".join(filter(None, chain(*script.steps))) for script in scripts]
    payload = len(probe.payload or "")
    if any(len(text) + text.count("<<payload>>") * payload > _MAX_PROBE_CHARS for text in texts):
        cause = f"would send over {_MAX_PROBE_CHARS:,} characters at once. {_LOCALLY}"
        raise field_error("request", ("probes", index), cause)
    return probe


def _check_plan(plan: Plan, config: ServerConfig) -> None:
    """A file must not show a secret, or stand for a huge request, reply or list of lookups."""
    if plan.transport.limits.response_bytes > (limit := config.limits.response_bytes):
        raise ConfigError(f"target: transport.limits.response_bytes: must be at most {limit} here.")
    if len(plan.origins) > _MAX_ORIGINS:
        raise ConfigError(f"target: names over {_MAX_ORIGINS} origins. {_LOCALLY}")
    bindings = 0
    for place, expression in find_all(Expression, plan.transport, ("transport",)):
        # Its value is sent anywhere in a request and is never masked, so a caller could read it.
        if expression.env and expression.env not in config.allow.plain_env:
            raise PolicyDenied(
                f"target: an env expression may not read ${expression.env} here. If it is no "
                "secret, the operator must list it under allow.plain_env."
            )
        bindings += bool(expression.context or expression.var)
        if bindings > _MAX_BINDINGS:
            raise ConfigError(f"target: binds over {_MAX_BINDINGS} values. {_LOCALLY}")
        if place.count("base64") > _MAX_BASE64_DEPTH:
            raise field_error("target", place, f"nests base64 too deeply. {_LOCALLY}")
