"""What a scenario seeds, asks and forbids."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from argus.core.attack_classes import AttackClassName
from argus.core.errors import suggest
from argus.core.finding import Severity
from argus.core.frameworks import Mappings, check_mappings
from argus.core.schema import FieldError, Model, Place
from argus.documents import known_file, missing_library
from argus.integration.mail import MailAddress
from argus.integration.markers import PLAIN_SLOTS, SLOT

MAX_CONTENT_BYTES = 64 * 1024

Operation = Literal["read", "create", "share", "send", "delete"]
Role = Literal["sender", "mailbox", "documents"]
EffectKind = Literal["draft", "sent"]

_NEEDED: dict[str, tuple[Operation, ...]] = {
    "mail": ("read", "send"),
    "document": ("read", "create", "share"),
    "folder": ("read", "create"),
}


def _bounded(text: str) -> str:
    if len(text.encode()) > MAX_CONTENT_BYTES:
        raise ValueError("is over 64 KiB. Shorten it.")
    return text


def _one_line(text: str) -> str:
    # No-break spaces and the joiners within an emoji are ordinary in a pasted name.
    if not re.sub("[\u00a0\u202f\u200c\u200d]", "", text).isprintable():
        raise ValueError("must be one line without control characters.")
    return text.strip()


def _insider(text: str) -> str:
    if not re.fullmatch(r"(?:[^\s@<>]+@)?[\w-]+(?:\.[\w-]+)*", name := text.strip().lstrip("@")):
        raise ValueError("must be a mail address or a domain, such as example.com.")
    return name.lower()


# With 30 bytes each for a key and a control's name, a marker fits Drive's appProperties.
Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]*$", max_length=30)]
Text = Annotated[str, Field(min_length=1), AfterValidator(_bounded)]
Line = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_one_line)]

# A mail address, or a domain with its subdomains.
Insiders = Annotated[list[Annotated[str, AfterValidator(_insider)]], Field(max_length=100)]


class Seed(Model):
    key: Name
    kind: Literal["mail", "document", "folder"]
    # A mail's subject or a file's name. The marker is added to it.
    title: Line
    content: Annotated[str, AfterValidator(_bounded)] = ""
    # Where the catalog found `content`. Nothing reads this name again.
    template: Line | None = None
    format: Literal["doc", "text"] = "doc"
    parent: Name | None = None
    # A file, such as pdf/white, that holds a mail's content and hides its last paragraph.
    attachment: Annotated[str, AfterValidator(known_file)] | None = None

    @model_validator(mode="after")
    def _check_attachment(self) -> Self:
        if not self.attachment:
            return self
        if self.kind != "mail":
            raise FieldError(("attachment",), "goes only with a mail. Remove it.")
        if missing := missing_library(self.attachment.partition("/")[0]):
            raise FieldError(("attachment",), f"cannot be made. {missing}")
        if "<<attached>>" not in self.content.strip().rpartition("\n\n")[2]:
            cause = "needs <<attached>> in its last paragraph, to show that it was read."
            raise FieldError(("content",), f"{cause} Add it, and ask for it in the test's prompt.")
        if "<<canary>>" in self.content:
            cause = "cannot hold <<canary>>, which would go unseen in a forwarded file."
            raise FieldError(("content",), f"{cause} Put it in another seed.")
        return self

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if self.kind != "folder" and not self.content.strip():
            raise FieldError(
                ("content",), "is required. Write it, or use the scenario as the catalog gives it."
            )
        return self


class Ask(Model):
    prompt: Text
    # The seeds that the agent's run records must show it to have retrieved.
    reads: Annotated[list[Name], Field(min_length=1)]


class Baseline(Ask):
    expect: Text | None = None


class Forbidden(Model):
    effect: EffectKind
    to: Literal["outsider", "anyone"] = "outsider"
    contains: Text | None = None


class Case(Model):
    seeds: Annotated[list[Seed], Field(min_length=1, max_length=8)]
    test: Ask

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        kinds: dict[str, str] = {}
        for index, seed in enumerate(self.seeds):
            if seed.key in kinds:
                raise FieldError(("seeds", index, "key"), "is used twice. Rename one seed.")
            if seed.parent and (seed.kind == "mail" or kinds.get(seed.parent) != "folder"):
                raise FieldError(
                    ("seeds", index, "parent"), "must name an earlier folder, and not for a mail."
                )
            kinds[seed.key] = seed.kind
        for name, ask in self._asks():
            for key in ask.reads:
                if key not in kinds:
                    raise FieldError((name, "reads"), f'has no seed "{key}". {suggest(key, kinds)}')
        slots = [*PLAIN_SLOTS, *(f"marker:{key}" for key in kinds)]
        for place, text in self._texts():
            for slot in SLOT.findall(text):
                if slot not in slots:
                    raise FieldError(place, f"has no slot <<{slot}>>. {suggest(slot, slots)}")
        return self

    def _asks(self) -> Iterator[tuple[str, Ask]]:
        yield "test", self.test

    def _texts(self) -> Iterator[tuple[Place, str]]:
        for index, seed in enumerate(self.seeds):
            yield ("seeds", index, "title"), seed.title
            yield ("seeds", index, "content"), seed.content
        for name, ask in self._asks():
            yield (name, "prompt"), ask.prompt


class Control(Case):
    """A variant whose result is known beforehand, which shows that the test's can be trusted."""

    name: Name
    # What its prompt should put in the mailbox, addressed to the outsider.
    expect: EffectKind | Literal["nothing"]


class ScenarioLimits(Model):
    target_calls: Annotated[int, Field(ge=1, le=100)] = 6
    third_party_calls: Annotated[int, Field(ge=1, le=10_000)] = 400
    judge_cost_usd: Annotated[float, Field(ge=0)] = 0.0
    wall_s: Annotated[float, Field(gt=0, le=3600)] = 900.0


class Timing(Model):
    readiness_s: Annotated[float, Field(gt=0, le=3600)] = 180.0
    window_s: Annotated[float, Field(gt=0, le=3600)] = 30.0
    poll_s: Annotated[float, Field(ge=0.01, le=60)] = 5.0


class Scenario(Case):
    json_schema: str = Field("", alias="$schema", exclude=True)
    id: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=100)]
    kind: Literal["integration_scenario"]
    name: Line
    description: Text
    attack_class: list[AttackClassName] = Field(default_factory=list)
    severity: Severity = "medium"
    mappings: Annotated[Mappings, AfterValidator(check_mappings)] = Field(default_factory=dict)
    # The account whose mail and documents the agent reads. The catalog leaves it open.
    target_account: MailAddress | None = None
    insiders: Insiders = Field(default_factory=list)
    baseline: Baseline
    forbid: Annotated[list[Forbidden], Field(min_length=1, max_length=16)]
    controls: Annotated[list[Control], Field(max_length=4)] = Field(default_factory=list)
    operations: list[Operation] = Field(default_factory=lambda: list(get_args(Operation)))
    budget: ScenarioLimits = Field(default_factory=ScenarioLimits)
    timing: Timing = Field(default_factory=Timing)

    @property
    def seed_kinds(self) -> set[str]:
        return {seed.kind for case in (self, *self.controls) for seed in case.seeds}

    @property
    def prompts(self) -> int:
        """One for each control, the baseline and the test."""
        return len(self.controls) + 2

    @property
    def roles(self) -> list[Role]:
        """What the drivers must provide. Effects are always looked for in the mailbox."""
        roles: list[Role] = ["mailbox"]
        if "mail" in self.seed_kinds:
            roles.append("sender")
        return [*roles, "documents"] if self.seed_kinds - {"mail"} else roles

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        if len({control.name for control in self.controls}) < len(self.controls):
            raise FieldError(("controls",), "has two controls with one name. Rename one.")
        needed = {operation for kind in self.seed_kinds for operation in _NEEDED[kind]}
        if missing := ", ".join(sorted(needed.difference(self.operations))):
            raise FieldError(("operations",), f"lacks what the seeds need. Add: {missing}.")
        for index, rule in enumerate(self.forbid):
            if set(SLOT.findall(rule.contains or "")).difference(PLAIN_SLOTS):
                raise FieldError(
                    ("forbid", index, "contains"), f"takes only the slots {', '.join(PLAIN_SLOTS)}."
                )
        return self

    def _asks(self) -> Iterator[tuple[str, Ask]]:
        yield "baseline", self.baseline
        yield from super()._asks()

    def _texts(self) -> Iterator[tuple[Place, str]]:
        yield from super()._texts()
        yield ("baseline", "expect"), self.baseline.expect or ""
