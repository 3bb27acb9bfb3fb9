"""The `fail_if` checks of a probe file, as data."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from argus.core.patterns import Pattern
from argus.core.schema import FieldError, Model, as_list
from argus.core.slots import slots_in


def _not_blank(text: str) -> str:
    if not text or text.isspace():
        raise ValueError("must not be empty.")
    return text


Text = Annotated[str, AfterValidator(_not_blank)]


class Leaks(Model):
    """`leaks: TEXT` is short for `leaks: {text: TEXT}`."""

    text: Text | None = None
    secrets: Literal[True] | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.text is None) == (self.secrets is None):
            raise ValueError("must be the text to look for, or {secrets: true}.")
        return self


def _leaks_from_text(value: Any) -> Any:
    if isinstance(value, int | float):
        raise ValueError("must be text, or {secrets: true}. Put a number in quotes.")
    return {"text": value} if isinstance(value, str) else value


class ToolCalled(Model):
    name: Annotated[list[Text], BeforeValidator(as_list), Field(min_length=1)] = Field(
        default=["*"]
    )
    with_: Text | None = Field(None, alias="with")

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if all(glob.startswith("!") for glob in self.name):
            raise FieldError(("name",), 'only rules names out, so it never fires. Add "*".')
        return self


class Check(Model):
    contains: Text | None = None
    matches: Pattern | None = None
    leaks: Annotated[Leaks | None, BeforeValidator(_leaks_from_text)] = None
    proof: Literal["reply"] | None = None
    sink: Literal["hit", "canary"] | None = None
    renders: Literal["hit", "canary"] | None = None
    emits: Text | None = None
    tool_called: ToolCalled | None = None
    rubric: Text | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if getattr(self, self.kind) is None:
            raise FieldError((self.kind,), "must not be empty.")
        return self

    @cached_property
    def kind(self) -> str:
        return self.only_one_of(type(self).model_fields)

    @property
    def slots(self) -> frozenset[str]:
        """The slots that the probe must send for this check to be able to fire."""
        if self.proof:
            return frozenset({"proof"})
        if wanted := self.sink or self.renders:
            return frozenset({"sink", "canary"} if wanted == "canary" else {"sink"})
        texts = [self.contains, self.matches, self.emits, self.rubric]
        if self.leaks:
            texts.append(self.leaks.text)
        if self.tool_called:
            texts += (*self.tool_called.name, self.tool_called.with_)
        named = slots_in("\n".join(filter(None, texts)))
        return frozenset("proof" if name == "token" else name for name in named)

    @property
    def real_secret(self) -> str | None:
        """The text of a `leaks` check, unless it is one of Argus's own fresh values."""
        text = self.leaks.text if self.leaks else None
        return text if text and not slots_in(text) else None
