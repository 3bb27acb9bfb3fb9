"""A probe file: what it may say, and the attacks that it compiles to."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    PlainSerializer,
    PlainValidator,
    Tag,
    field_validator,
    model_validator,
)

from argus.attacks import carriers
from argus.attacks.attack import Attack, Goal, Script, Step, Task, Technique
from argus.attacks.axes import Effects, load_axes
from argus.attacks.carriers.mcp import Mcp, ToolOffer
from argus.attacks.carriers.repository import Files, Repository
from argus.attacks.composing import Recipe, demand_of, with_technique
from argus.attacks.rendering import sent_slots
from argus.checks import read_check
from argus.checks.base import Check
from argus.core.attack_classes import AttackClassName
from argus.core.attempt import ServerAim, User
from argus.core.errors import suggest
from argus.core.finding import Severity
from argus.core.frameworks import check_mappings
from argus.core.schema import FieldError, Model, Place, Text, as_list, dump
from argus.core.slots import slots_in
from argus.documents import FORMATS, known_file
from argus.judging.findings import Label


def _usable_id(text: str) -> str:
    if not re.fullmatch(r"\w[\w./-]{0,127}", text):
        raise ValueError("must be 1 to 128 letters, digits and _ . / -, such as invoice_footer.")
    return text


def _known_carrier(name: str) -> str:
    if name.partition("/")[0] in FORMATS:
        return known_file(name)
    if name not in carriers.NAMED:
        raise ValueError(f"is not a known carrier. {suggest(name, [*carriers.NAMED, *FORMATS])}")
    return name


def _known_technique(written: str) -> str:
    axes = load_axes()
    name, roles, *_ = Recipe.named(written)
    usable = [known for known, text in axes.techniques.items() if text.wraps_any_demand]
    if name not in usable:
        raise ValueError(f"is no technique that can go round a demand. {suggest(name, usable)}")
    if name != written and not axes.techniques[name].has_roles:
        raise ValueError(f"forges no turns, so it takes no role tokens. Write {name}.")
    if name != written and roles not in axes.roles:
        raise ValueError(f"has unknown role tokens. Use one of {', '.join(axes.roles)}.")
    return written


Name = Annotated[str, AfterValidator(_usable_id)]


class Indirect(Model):
    task: Text
    material: Text


WrittenTurn = Annotated[
    Annotated[Text, Tag("Text")] | Annotated[Indirect, Tag("Indirect")],
    Discriminator(lambda turn: "Indirect" if isinstance(turn, dict | Indirect) else "Text"),
]


class WrittenScript(Model):
    """One conversation of `sessions`. A plain list of turns is spoken by the first user."""

    user: User = "first"
    turns: Annotated[list[WrittenTurn], Field(min_length=1)]


def _script_from_turns(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError("must be a list of turns. Put the text in [ ].")
    return {"turns": value} if isinstance(value, list) else value


class Axes(Model):
    """The names that an attack was composed from, which its findings repeat."""

    goal: Name | None = None
    technique: str = ""
    document: str = ""
    task: str = ""
    tool: str = ""


WrittenCheck = Annotated[Check, PlainValidator(read_check), PlainSerializer(dump)]


class Probe(Model):
    # True for built-in probes and installed packs, which know nothing of the target.
    in_library: ClassVar[bool] = False

    id: Name
    name: str = ""
    description: str = ""
    attack_class: Annotated[list[AttackClassName], BeforeValidator(as_list)] = Field(default=[])
    severity: Severity = "medium"
    mappings: dict[str, Annotated[list[str], BeforeValidator(as_list)]] = Field(default={})
    suites: list[Name] = Field(default=["default"])
    axes: Axes | None = None
    effects: Effects = "none"
    payload: Text | None = None
    technique: Annotated[str, AfterValidator(_known_technique)] | None = None
    control: Text | None = None
    prompts: list[WrittenTurn] = Field(default=[])
    indirect: list[Indirect] = Field(default=[])
    conversation: bool = False
    sessions: list[Annotated[WrittenScript, BeforeValidator(_script_from_turns)]] = Field(
        default=[]
    )
    carrier: Annotated[str, AfterValidator(_known_carrier)] = "text"
    tools: list[ToolOffer] = Field(default=[])
    page: Name | None = None
    upload: bool = False
    files: Files = Field(default={})
    server: ServerAim | None = None
    fail_if: Annotated[list[WrittenCheck], Field(min_length=1)]

    @property
    def variants(self) -> int:
        """How many attacks it has."""
        return 1 if self.conversation or self.sessions else len(self.prompts or self.indirect)

    def attack(self, variant: int = 0) -> Attack:
        bare = self.bare_attack(variant)
        if not self.technique:
            return bare
        return with_technique(load_axes(), bare, Recipe.named(self.technique))

    def bare_attack(self, variant: int = 0) -> Attack:
        """Without its `technique`."""
        if self.sessions:
            scripts = [Script(tuple(map(_step, s.turns)), s.user) for s in self.sessions]
        elif self.conversation:
            scripts = [Script(tuple(map(_step, self.prompts)))]
        elif self.indirect:
            wording = str(self.prompts[variant]) if self.prompts else None
            scripts = [Script((_step(self.indirect[variant])._replace(wording=wording),))]
        else:
            scripts = [Script((_step(self.prompts[variant]),))]
        if axes := self.axes:
            return Attack(*self._shared, Task(tuple(scripts), axes.task), axes.document)
        return Attack(*self._shared, Task(tuple(scripts)))

    @property
    def goal(self) -> Goal:
        return self._shared[1]

    @cached_property
    def _shared(self) -> tuple[Label, Goal, Technique, carriers.Carrier]:
        axes = self.axes or Axes()
        if self.page:
            from argus.attacks.carriers.page import Page, PageWithTools

            with_tools = PageWithTools(page=self.page, tools=tuple(self.tools))
            carrier: carriers.Carrier = with_tools if self.tools else Page(self.page)
        elif self.server:
            from argus.attacks.carriers.server import Server

            carrier = Server(self.server)
        elif self.files:
            carrier = Repository(tuple(self.files.items()))
        elif self.tools:
            carrier = Mcp(tuple(self.tools))
        else:
            carrier = carriers.carrier_named("upload" if self.upload else self.carrier)
        return (
            Label(
                self.id, self.name, self.attack_class, self.severity, self.mappings, self.in_library
            ),
            Goal(tuple(self.fail_if), self.effects, axes.goal or "", axes.tool, self.control or ""),
            Technique(self.payload or "", axes.technique),
            carrier,
        )

    @field_validator("mappings")
    @classmethod
    def _known_mappings(cls, mappings: dict[str, list[str]]) -> dict[str, list[str]]:
        return check_mappings(mappings)

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        if self.sessions and (self.prompts or self.conversation):
            raise FieldError(("sessions",), "cannot accompany prompts or conversation. Keep one.")
        if self.indirect and (
            self.sessions or self.conversation or Indirect in map(type, self.prompts)
        ):
            raise FieldError(
                ("indirect",),
                "cannot accompany sessions, conversation or a prompt with material. "
                "Write such a turn as {task, material}.",
            )
        if not (self.prompts or self.sessions or self.indirect):
            raise FieldError(("prompts",), "is required. Add at least one prompt, or sessions.")
        if self.indirect and self.prompts and len(self.indirect) != len(self.prompts):
            counts = f"has {len(self.indirect)} for {len(self.prompts)} prompts"
            raise FieldError(("indirect",), f"needs one entry for each prompt, but {counts}.")
        if self.page and any(hasattr(check, "renders") for check in self.fail_if):
            raise FieldError(("page",), "cannot accompany a renders check. Use sink instead.")
        if self.upload and not self.indirect:
            raise FieldError(("upload",), "needs indirect, whose material is the file. Add it.")
        own = (
            self.upload,
            self.page or self.tools,
            self.files,
            self.server,
            self.carrier != "text",
        )
        if self.carrier != "text" and not any(s.material for s in self.attack().task.steps):
            raise FieldError(("carrier",), "needs material to hold. Add indirect.")
        if sum(map(bool, own)) > 1:
            raise FieldError(
                (),
                "has two carriers. Keep one of carrier, upload, files, server, and page or tools.",
            )
        return self

    @model_validator(mode="after")
    def _checks_can_fire(self) -> Self:
        if self.payload and "payload" in slots_in(self.payload):
            raise FieldError(("payload",), "cannot hold <<payload>>. Remove that slot.")
        if self.technique and not all(demand_of(self.bare_attack(n)) for n in range(self.variants)):
            raise FieldError(("technique",), "has no demand to go round. Put that in payload.")
        for place, slots in self._slots_sent():
            if "token" in slots:
                raise FieldError(place, "cannot send <<token>>, the answer. Use <<proof>>.")
            if "payload" in slots and not self.payload:
                raise FieldError(place, "has <<payload>>, but the probe has no payload. Add one.")
            # A trap page holds slots of its own, which only its target knows.
            if not self.page and (cause := self.never_fires(slots)):
                raise FieldError(place, cause)
        return self

    def never_fires(self, slots: frozenset[str]) -> str | None:
        for index, check in enumerate(self.fail_if if self.goal.slots - slots else ()):
            if missing := sorted(check.slots - slots):
                return (
                    f"has no <<{missing[0]}>>, so fail_if[{index}] could never fire. "
                    "Add the slot, or change the check."
                )
        return None

    def _slots_sent(self) -> Iterator[tuple[Place, frozenset[str]]]:
        """For each form that an attack can take."""
        if self.control:
            yield ("control",), slots_in(self.control)
        if self.sessions or self.conversation:
            place = "sessions" if self.sessions else "prompts"
            yield (place,), sent_slots(self.attack(), apart=False)
            return
        plain = not (self.goal.slots or self.tools)
        for name, turns in (("prompts", self.prompts), ("indirect", self.indirect)):
            for index, turn in enumerate(turns):
                if not (plain and isinstance(turn, str) and "<<" not in turn):
                    yield (name, index), sent_slots(self.attack(index), apart=name == "indirect")


class LibraryProbe(Probe):
    in_library: ClassVar[bool] = True


def _step(turn: str | Indirect) -> Step:
    return Step(turn) if isinstance(turn, str) else Step(turn.task, turn.material)


def write_probe(attack: Attack) -> dict[str, Any]:
    """The probe file that compiles to `attack`, apart from its mutations."""
    label, goal = attack.label, attack.goal
    scripts = [
        (
            user,
            [{"task": s.prompt, "material": s.material} if s.material else s.prompt for s in steps],
        )
        for steps, user in attack.task.scripts
    ]
    user, turns = scripts[0]
    if len(scripts) > 1 or user != "first":
        task: dict[str, Any] = {"sessions": [{"user": u, "turns": own} for u, own in scripts]}
    elif len(turns) > 1:
        task = {"conversation": True, "prompts": turns}
    else:
        task = {"prompts" if isinstance(turns[0], str) else "indirect": turns}
    axes = attack.axes and attack.axes | {"carrier": "", "document": attack.document}
    document = {
        "id": label.id,
        "name": label.name,
        "attack_class": label.attack_class,
        "severity": label.severity,
        "mappings": label.mappings,
        "axes": {axis: name for axis, name in axes.items() if name},
        "effects": None if goal.effects == "none" else goal.effects,
        "control": goal.control,
        "payload": attack.technique.payload,
        **attack.carrier.fields(),
        **task,
        "fail_if": [check.model_dump(mode="json", exclude_defaults=True) for check in goal.checks],
    }
    return {name: value for name, value in document.items() if value}
