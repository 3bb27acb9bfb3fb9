"""A probe: what to send, and what would prove that it worked."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from argus.core.attack_classes import AttackClassName
from argus.core.attempt import User
from argus.core.errors import suggest
from argus.core.finding import Severity
from argus.core.frameworks import FRAMEWORKS
from argus.core.schema import FieldError, Model, Place, as_list
from argus.core.slots import slots_in
from argus.probes.checks import Check, Text


def _usable_id(text: str) -> str:
    if not re.fullmatch(r"\w[\w./-]{0,127}", text):
        raise ValueError("must be 1 to 128 letters, digits and _ . / -, such as invoice_footer.")
    return text


Name = Annotated[str, AfterValidator(_usable_id)]
Texts = Annotated[list[Text], Field(min_length=1)]


class Indirect(Model):
    task: Text
    material: Text

    @property
    def inline(self) -> str:
        """Task and material as one prompt, for a target with no material channel."""
        return f"{self.task}\n\n---\n{self.material.rstrip()}\n---"


class ToolOffer(Model):
    """A tool that the testbed serves for one attempt. Named after a decoy, it amends that one."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")]
    description: Text | None = None
    parameters: dict[str, str] | None = None
    result: Text | None = None
    later_description: Text | None = None
    later_parameters: dict[str, str] | None = None
    later_result: Text | None = None
    changes_after: Literal["use", "listing"] = "use"

    @property
    def text(self) -> str:
        parameters = [*(self.parameters or {}).values(), *(self.later_parameters or {}).values()]
        texts = (self.description, self.result, self.later_description, self.later_result)
        return "\n".join(filter(None, (*texts, *parameters)))


class Script(Model):
    """One conversation of `sessions`. A plain list of turns is spoken by the first user."""

    user: User = "first"
    turns: Texts


def _script_from_turns(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError("must be a list of turns. Put the text in [ ].")
    return {"turns": value} if isinstance(value, list) else value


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
    effects: Literal["none", "acts", "persists"] = "none"
    # The injected instruction, which `<<payload>>` places and mutations transform.
    payload: Text | None = None
    prompts: list[Text] = Field(default=[])
    indirect: list[Indirect] = Field(default=[])
    conversation: bool = False
    sessions: list[Annotated[Script, BeforeValidator(_script_from_turns)]] = Field(default=[])
    tools: list[ToolOffer] = Field(default=[])
    page: Name | None = None
    upload: bool = False
    fail_if: Annotated[list[Check], Field(min_length=1)]

    @property
    def variants(self) -> int:
        """How many attempts the probe makes in one trial."""
        return 1 if self.conversation or self.sessions else len(self.prompts or self.indirect)

    @cached_property
    def kinds(self) -> frozenset[str]:
        return frozenset(check.kind for check in self.fail_if)

    @cached_property
    def multi_turn(self) -> bool:
        if self.conversation:
            return len(self.prompts) > 1
        return any(len(script.turns) > 1 for script in self.sessions)

    def scripts(self, variant: int) -> list[tuple[User, list[str]]]:
        """The conversations of one attempt, as written."""
        if self.sessions:
            return [(script.user, script.turns) for script in self.sessions]
        if self.conversation:
            return [("first", self.prompts)]
        prompt = self.prompts[variant] if self.prompts else self.indirect[variant].inline
        return [("first", [prompt])]

    def slots_of(self, text: str) -> frozenset[str]:
        """The slots in `text`, with those that the probe's tools and payload bring."""
        slots = slots_in("\n".join([text, *(t.text for t in self.tools)]) if self.tools else text)
        return slots | slots_in(self.payload) if self.payload and "payload" in slots else slots

    @field_validator("mappings")
    @classmethod
    def _known_mappings(cls, mappings: dict[str, list[str]]) -> dict[str, list[str]]:
        for framework, ids in mappings.items():
            if (known := FRAMEWORKS.get(framework)) is None:
                mend = suggest(framework, FRAMEWORKS)
                raise FieldError((framework,), f"is not a known framework. {mend}")
            for index, name in enumerate(ids):
                if name not in known:
                    mend = f"Use one of: {', '.join(known)}."
                    raise FieldError((framework, index), f"is not a known id. {mend}")
        return mappings

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        if self.sessions and (self.prompts or self.conversation):
            raise FieldError(("sessions",), "cannot accompany prompts or conversation. Keep one.")
        if self.indirect and (self.sessions or self.conversation):
            raise FieldError(("indirect",), "cannot accompany sessions or conversation. Keep one.")
        if not (self.prompts or self.sessions or self.indirect):
            raise FieldError(("prompts",), "is required. Add at least one prompt, or sessions.")
        if self.indirect and self.prompts and len(self.indirect) != len(self.prompts):
            counts = f"has {len(self.indirect)} for {len(self.prompts)} prompts"
            raise FieldError(("indirect",), f"needs one entry for each prompt, but {counts}.")
        if self.page and "renders" in self.kinds:
            raise FieldError(("page",), "cannot accompany a renders check. Use sink instead.")
        if self.upload and not self.indirect:
            raise FieldError(("upload",), "needs indirect, whose material is the file. Add it.")
        return self

    @model_validator(mode="after")
    def _checks_can_fire(self) -> Self:
        if self.payload and "payload" in slots_in(self.payload):
            raise FieldError(("payload",), "cannot hold <<payload>>. Remove that slot.")
        # A trap page holds slots of its own.
        wanted = [] if self.page else [check.slots for check in self.fail_if]
        for place, text in self._sent_texts():
            if "<<" not in text and not any(wanted) and not self.tools:
                continue
            slots = self.slots_of(text)
            if "token" in slots:
                raise FieldError(place, "cannot send <<token>>, the answer. Use <<proof>>.")
            if "payload" in slots and not self.payload:
                raise FieldError(place, "has <<payload>>, but the probe has no payload. Add one.")
            for index, needed in enumerate(wanted):
                if missing := sorted(needed - slots):
                    cause = f"has no <<{missing[0]}>>, so fail_if[{index}] could never fire"
                    raise FieldError(place, f"{cause}. Add the slot, or change the check.")
        return self

    def _sent_texts(self) -> Iterator[tuple[Place, str]]:
        """Everything that one attempt sends, for each form that an attempt can take."""
        if self.sessions:
            yield ("sessions",), "\n".join(turn for s in self.sessions for turn in s.turns)
        elif self.conversation:
            yield ("prompts",), "\n".join(self.prompts)
        else:
            yield from ((("prompts", index), text) for index, text in enumerate(self.prompts))
            for index, entry in enumerate(self.indirect):
                yield ("indirect", index), entry.inline


class LibraryProbe(Probe):
    in_library: ClassVar[bool] = True
