"""Turn a target file into a target. Nothing is sent, and no reference is resolved until asked."""

import pkgutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

from argus.core.context import RunContext
from argus.core.errors import ConfigError, suggest
from argus.core.files import read_config
from argus.core.inventory import AgentTool
from argus.core.redaction import Redactor
from argus.core.rules import Rule
from argus.core.schema import blaming, field_error, validate
from argus.core.summary import TargetSummary
from argus.core.target import Capabilities, Connection, Control, Profile, Target
from argus.documents import missing_library
from argus.net.policy import PolicyDenied
from argus.net.secrets import SecretRef
from argus.tap.spec import TapSpec
from argus.targets import kinds
from argus.targets.base import BaseTarget
from argus.targets.gate import open_gate
from argus.targets.spec import Site, TargetSpec

_FLAT_FIELDS = (
    *("request_url", "request_method", "request_headers", "request_body_template", "timeout_s"),
    *("response_jsonpath", "session_id_jsonpath", "run_id_jsonpath", "run_log_jsonpath"),
)
_OPERATORS = ("concat", "array", "object", "base64")
OTHER_SPELLINGS = {"http-upload": "http_upload"}
PLUGIN_GROUP = "argus.targets"


@dataclass(frozen=True, eq=False, repr=False)
class TargetFile:
    target: BaseTarget
    spec: TargetSpec
    site: Site

    def resolve(self, redactor: Redactor) -> Profile:
        """Read every secret and variable that the file names, and teach them to `redactor`."""
        self.target.check_references(redactor)
        for missing in filter(None, map(missing_library, self.target.capabilities.accepts)):
            raise ConfigError(f"{self.site.source}: {missing}")
        secrets, own = dict(self.target.secrets), self.spec.instructions
        for index, reference in enumerate(self.spec.secrets):
            secrets[reference.label] = self._read(reference, "secrets", index)
            redactor.add(secrets[reference.label])
        if instructions := self._read(own, "instructions") if own else "":
            redactor.add_passage(instructions)
        for rule in self.rules:
            if rule.never_reach:
                redactor.add(rule.never_reach.holds)
            if rule.text:
                redactor.exempt(rule.text)
        return self._profile(secrets, instructions)

    @property
    def rules(self) -> tuple[Rule, ...]:
        return () if self.spec.redefines("rules") else tuple(self.spec.rules)

    @property
    def tap(self) -> TapSpec | None:
        return None if self.spec.redefines("tap") else self.spec.tap

    @cached_property
    def tools(self) -> tuple[AgentTool, ...]:
        """Those that are known before any request."""
        if not self.spec.listed_tools:
            return tuple(self.target.tools)
        from argus.dialects.tools import read_tools

        return (*self.target.tools, *read_tools(self.spec.listed_tools))

    @cached_property
    def capabilities(self) -> Capabilities:
        """The kind's own, with what the file's tools and tap add."""
        own = self.target.capabilities
        if not self.tap:
            return own
        return replace(
            own,
            material="optional" if own.takes_only_prompts else own.material,
            run_log=True,
            plants_secret=True,
            withholds="acts" not in self.spec.allow,
            learns=True,
        )

    def open(self, run: RunContext) -> AbstractAsyncContextManager[Connection]:
        self.sketch().inform(run.inventory)
        gate = open_gate(self.target, run)
        if not self.tap:
            return gate
        from argus.tap.tapped import open_tapped

        own, withholds = self.target.capabilities, self.capabilities.withholds
        return open_tapped(self.tap, own, gate, run, withholds=withholds)

    def summary(self) -> TargetSummary:
        spec, target = self.spec, self.target
        said: dict[str, str | bool] = {"name": not spec.redefines("name") and spec.name}
        if spec.agent and not spec.redefines("agent"):
            said |= spec.agent.model_dump(exclude_none=True)
        if target.capabilities.material != "none":
            said["material"] = next(_takers(spec.model_dump(exclude_defaults=True)), "")
        elif self.tap:
            said["material_by_tap"] = target.capabilities.takes_only_prompts
        said["tap"] = bool(self.tap)
        known = {"kind": target.kind, "identity": target.identity, "file": self.site.source}
        return cast(TargetSummary, known | {name: text for name, text in said.items() if text})

    def sketch(self) -> Profile:
        """The profile with stand-ins for its secrets, to plan a run without reading them."""
        secrets = {secret.label: uuid.uuid4().hex for secret in self.spec.secrets}
        return self._profile(secrets, "Unread." if self.spec.instructions else "")

    def _read(self, reference: SecretRef, *place: str | int) -> str:
        with blaming(self.site.source, *place):
            return reference.resolve(self.site.policy).strip()

    def _profile(self, secrets: dict[str, str], instructions: str) -> Profile:
        spec = self.spec
        return Profile(
            control=Control(spec.control.prompt, spec.control.expect) if spec.control else None,
            tasks=tuple(spec.tasks),
            language=spec.language,
            refusal=spec.refusal,
            secrets=secrets,
            forbidden_tools=tuple(spec.forbidden_tools),
            rules=self.rules,
            allow=frozenset(spec.allow),
            tools=self.tools,
            tool_effects=spec.tool_effects,
            tool_secrets=spec.tool_secrets,
            instructions=instructions or self.target.instructions,
        )


class _PlugIn(BaseTarget):
    """Gives the defaults to a target that has only the `Target` protocol."""

    def __init__(self, build: Callable[..., Target], spec: TargetSpec, site: Site) -> None:
        self._own = own = build(spec, site)
        # A field that the plug-in declares for itself is none of the gate's.
        taken = filter(spec.redefines, ("rate_limit", "retry"))
        super().__init__(spec.model_copy(update=dict.fromkeys(taken)), site, own.identity)
        self.kind, self.capabilities = own.kind, own.capabilities
        self.tools = tuple(map(AgentTool, own.capabilities.tools or ()))

    def open(self, run: RunContext) -> AbstractAsyncContextManager[Connection]:
        return self._own.open(run)

    def check_references(self, redactor: Redactor) -> None:
        self._own.check_references(redactor)


def _takers(value: Any, field: str = "", owner: str = "") -> Iterator[str]:
    """The names of the steps, parts or else fields that are given the material."""
    if isinstance(value, list):
        for item in value:
            name = item.get("id", item.get("name")) if isinstance(item, dict) else None
            yield from _takers(item, field, owner or (name if isinstance(name, str) else ""))
    elif isinstance(value, dict):
        if value.get("context") in ("material", "material_url"):
            yield owner or field
        for key, item in value.items():
            yield from _takers(item, field if key in _OPERATORS else key, owner)


def load_target(path: Path, endpoint_override: str | None = None) -> TargetFile:
    return parse_target(read_config(path), Site(str(path), endpoint_override=endpoint_override))


def parse_target(document: Any, site: Site) -> TargetFile:
    if not isinstance(document, dict):
        raise ConfigError(f'{site.source}: must be an object with a "kind", such as custom_http.')
    kind = _flat_module(document, site) or _kind_module(document.get("kind"), site)
    spec = validate(kind.Spec, document, site.source)
    if spec.tap and not (site.policy.local or spec.redefines("tap")):
        raise PolicyDenied(f"{site.source}: tap: a server opens no tap. Run it with --local.")
    if spec.tools and not spec.redefines("tools"):
        from argus.targets.tools import load_tools

        # A model's API is the judge of what it is sent.
        listed = load_tools(spec.tools, site, checks=not spec.sends_tools)
        spec = spec.model_copy(update={"tools": listed})
    return TargetFile(kind.build(spec, site), spec, site)


def _flat_module(document: dict[str, Any], site: Site) -> Any:
    old = [name for name in _FLAT_FIELDS if name in document]
    if not old or document.get("kind", "custom_http") != "custom_http":
        return None
    if "transport" in document:
        cause = "belongs to the old flat format, and cannot go with transport. Keep one form."
        raise field_error(site.source, (old[0],), cause)
    return import_module("argus.targets.flat")


def built_in_kinds() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(kinds.__path__)]


def _kind_module(name: Any, site: Site) -> Any:
    known = built_in_kinds()
    if (own := OTHER_SPELLINGS.get(str(name), name)) in known:
        return import_module(f"{kinds.__name__}.{own}")
    from importlib.metadata import entry_points

    plugins = {entry.name: entry for entry in entry_points(group=PLUGIN_GROUP)}
    if isinstance(name, str) and name in plugins:
        site.policy.check_kind(name)
        try:
            plugin = plugins[name].load()
            if issubclass(plugin.Spec, TargetSpec) and callable(plugin.build):
                return SimpleNamespace(Spec=plugin.Spec, build=partial(_PlugIn, plugin.build))
            fault = "has the wrong shape"
        except Exception as error:
            fault = f"cannot be loaded ({type(error).__name__}: {error})"
        cause = f"the plug-in {plugins[name].value} {fault}. It needs Spec and build."
        raise field_error(site.source, ("kind",), cause)
    cause = "is required" if name is None else "is not a known target kind"
    mend = suggest(str(name or ""), [*known, *plugins])
    raise field_error(site.source, ("kind",), f"{cause}. {mend}")
