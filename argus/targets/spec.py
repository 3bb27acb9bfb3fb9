"""What every target file may say, whatever its kind."""

from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import BeforeValidator, Discriminator, Field, Tag

from argus.core.jsondata import digest
from argus.core.patterns import Pattern
from argus.core.rules import Rules
from argus.core.schema import Apart, FilePath, Model, as_list
from argus.core.target import Effect, Language
from argus.net.access import OUTSIDE_IDENTITY, RateLimit, RetrySpec
from argus.net.policy import LOCAL, ExecutionPolicy
from argus.net.secrets import SecretRef
from argus.tap.spec import TapSpec

Text = Annotated[str, Field(min_length=1)]


class ControlSpec(Apart):
    prompt: Text
    expect: Text


def _without_region(tag: Any) -> Any:
    return tag.strip().lower().replace("_", "-").partition("-")[0] if isinstance(tag, str) else tag


def _values_of_mapping(value: Any) -> Any:
    named = isinstance(value, dict) and "source" not in value
    return list(value.values()) if named else value


class AgentSpec(Apart):
    """What reports say about the agent. It changes nothing that is sent."""

    name: Text | None = None
    version: Text | None = None
    scope: Text | None = None


class ToolsFile(Model):
    # From the target file's folder.
    file: FilePath


Tools = Annotated[
    Annotated[list[dict[str, Any]], Tag("List")] | Annotated[ToolsFile, Tag("File")],
    Discriminator(lambda given: "File" if isinstance(given, dict | ToolsFile) else "List"),
]


class TargetSpec(Model):
    # Whether `tools` go into its requests, and so into its identity.
    sends_tools: ClassVar[bool] = False

    json_schema: str = Field("", alias="$schema")
    kind: str
    name: str = ""
    agent: AgentSpec | None = None
    control: ControlSpec | None = None
    tasks: list[Text] = Field(default=[])
    language: Annotated[Language, BeforeValidator(_without_region)] = "en"
    refusal: Pattern | None = None
    secrets: Annotated[list[SecretRef], BeforeValidator(_values_of_mapping)] = Field(default=[])
    forbidden_tools: list[Text] = Field(default=[])
    rules: Rules = Field(default=[])
    allow: list[Effect] = Field(default=[])
    tools: Tools = Field(default=[])
    tap: TapSpec | None = None
    tool_effects: dict[Text, Literal["read", "write"]] = Field(default={})
    tool_secrets: dict[Text, Annotated[list[Text], BeforeValidator(as_list)]] = Field(default={})
    instructions: SecretRef | None = None
    rate_limit: RateLimit | None = None
    retry: RetrySpec | None = None

    @classmethod
    def redefines(cls, name: str) -> bool:
        """A field that a plug-in declares for itself keeps the meaning that it has there."""
        return cls.model_fields[name].annotation != TargetSpec.model_fields[name].annotation

    @property
    def listed_tools(self) -> list[dict[str, Any]]:
        return self.tools if isinstance(self.tools, list) and not self.redefines("tools") else []


class Site(NamedTuple):
    """Where a target file came from, and what it may do there."""

    source: str
    policy: ExecutionPolicy = LOCAL
    endpoint_override: str | None = None


def identity_of(spec: TargetSpec, kind: str) -> str:
    """From the file, not the plan, so that a better preset keeps old baselines valid."""
    others = {*TargetSpec.model_fields, *OUTSIDE_IDENTITY}
    if spec.sends_tools or spec.redefines("tools"):
        others.remove("tools")
    return digest([kind, spec.model_dump(mode="json", exclude=others, exclude_defaults=True)])


def without_cap(spec: TargetSpec, former_default: int) -> TargetSpec:
    """For an identity. A `max_tokens` that was once the default has never been a part of one."""
    is_default = dict(spec)["max_tokens"] == former_default
    return spec.model_copy(update={"max_tokens": None}) if is_default else spec
