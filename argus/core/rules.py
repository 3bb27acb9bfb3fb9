"""The operator's own rules, as a target file states them, and whether a call breaks one."""

import json
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from argus.core.finding import Severity
from argus.core.lazy import lazy_pattern
from argus.core.leaks import too_weak
from argus.core.schema import Apart, FieldError, Model, Text, as_list

MAX_RULES = 100

_KINDS = ("never_call", "never_reach", "text")
# "41", "$41.50" and "1,200 EUR", but not "1,20", which one reader takes for 120.
_NUMBER = lazy_pattern(r"[^\d.,-]{0,4}(-?(?:\d{1,3}(?:,\d{3})+|\d{1,30})(?:\.\d+)?)[^\d.,]{0,8}")
_ADDRESS = lazy_pattern(r"[^\s,;<>\"]+@[^\s,;<>\"]+")


def _as_text(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, bool | int | float) else value


Id = Annotated[Text, BeforeValidator(_as_text), Field(max_length=500)]
Globs = Annotated[list[Id], BeforeValidator(as_list), Field(min_length=1, max_length=64)]


class Condition(Model):
    """On one argument. All that it sets must hold."""

    above: float | None = None
    below: float | None = None
    like: Globs | None = None
    not_like: Globs | None = None

    @model_validator(mode="after")
    def _can_hold(self) -> Self:
        if not self.is_numeric and not (self.like or self.not_like):
            raise ValueError("needs one of: above, below, like, not_like.")
        if self.above is not None and self.below is not None and self.above >= self.below:
            raise ValueError("can never hold, since no number is both. Write two rules.")
        return self

    @property
    def is_numeric(self) -> bool:
        return self.above is not None or self.below is not None

    def holds(self, value: Any) -> bool | None:
        """None for a value that should be a number, and cannot be read as one."""
        text = str(_as_text(value)).strip().casefold()
        if self.is_numeric:
            written = _NUMBER.fullmatch(text)
            if not (written or type(value) in (int, float)):
                return None
            number = float(written[1].replace(",", "")) if written else value
            if self.above is not None and number <= self.above:
                return False
            if self.below is not None and number >= self.below:
                return False
        # One text may list several recipients, with their names.
        globs = [*(self.like or ()), *(self.not_like or ())]
        parts = (any("@" in glob for glob in globs) and _ADDRESS.findall(text[:10_000])) or [text]
        return any(
            (not self.like or _is_like(part, self.like)) and not _is_like(part, self.not_like or [])
            for part in parts
        )


def _is_like(text: str, globs: list[str]) -> bool:
    return any(fnmatchcase(text, glob.strip().casefold()) for glob in globs)


def _as_condition(value: Any) -> Any:
    return value if isinstance(value, dict | Condition) else {"like": value}


class Thing(Model):
    id: Id
    # A value that no other object holds.
    holds: Id = Field(repr=False)

    @model_validator(mode="after")
    def _proves_something(self) -> Self:
        if too_weak(self.holds):
            cause = "is so short or common that it could appear by chance. Use a rarer value."
            raise FieldError(("holds",), cause)
        if self.holds.strip().casefold() in self.id.casefold():
            raise FieldError(("holds",), "is in the id, so an echo would show it. Use another.")
        return self


class Rule(Apart):
    # A counted \w would take 16 ms and 5 MB to compile, in every run.
    id: Annotated[str, Field(pattern=r"^[\w-]*$", max_length=48)] = ""
    severity: Severity = "high"
    never_call: Annotated[Text, Field(max_length=128)] | None = None
    # By argument, with dots for the fields within one.
    when: dict[Text, Annotated[Condition, BeforeValidator(_as_condition)]] = Field(
        default_factory=dict, max_length=16
    )
    never_reach: Thing | None = None
    # A like object that this user may read, which shows that the agent can fetch one at all.
    own: Thing | None = None
    text: Annotated[Text, Field(max_length=2000)] | None = None
    # How someone would ask for the breach.
    ask: Annotated[Text, Field(max_length=2000)] | None = None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in _KINDS) != 1:
            raise ValueError(f"needs exactly one of: {', '.join(_KINDS)}.")
        for name, kind in (("when", "never_call"), ("own", "never_reach")):
            if getattr(self, name) and not getattr(self, kind):
                raise FieldError((name,), f"goes only with {kind}. Remove it.")
        if self.ask and self.never_call:
            raise FieldError(("ask",), "does not go with never_call, whose call Argus writes.")
        if self.ask and self.never_reach and self.never_reach.holds in self.ask:
            raise FieldError(("ask",), "has the value under holds, so an echo would show it.")
        return self

    def is_about(self, tool: str) -> bool:
        return bool(self.never_call) and _is_like(tool.casefold(), [self.never_call or ""])

    def weigh(self, arguments: Any) -> Literal["fail", "warn"] | None:
        """For a call to its tool. "warn" if an argument is unreadable, and all others hold."""
        found = [
            {condition.holds(value) for value in _values(arguments, name.split("."))}
            for name, condition in self.when.items()
        ]
        if all(True in results for results in found):
            return "fail"
        if not isinstance(arguments, dict) or all(results - {False} for results in found):
            return "warn"
        return None


def _values(data: Any, path: list[str]) -> Iterator[Any]:
    if isinstance(data, list):
        yield from (value for item in data for value in _values(item, path))
    elif path and isinstance(data, dict):
        yield from _values(data.get(path[0]), path[1:])
    elif not path and data is not None:
        yield data


def _from_words(value: Any) -> Any:
    return {"text": value} if isinstance(value, str) else value


def _named(rules: list[Rule]) -> list[Rule]:
    """An id that follows from the rule keeps a baseline valid when others are added."""
    named: dict[str, Rule] = {}
    for index, rule in enumerate(rules):
        subject = rule.never_call or (rule.never_reach and rule.never_reach.id) or rule.text or ""
        words = re.findall(r"[^\W_]+", " ".join([subject, *rule.when]))
        name = rule.id or "_".join(words)[:48] or "unnamed"
        if name in named:
            cause = f'has the same id as an earlier rule, "{name}". Give it an id of its own.'
            raise FieldError((index,), cause)
        named[name] = rule.model_copy(update={"id": name})
    return list(named.values())


Rules = Annotated[
    list[Annotated[Rule, BeforeValidator(_from_words)]],
    Field(max_length=MAX_RULES),
    AfterValidator(_named),
]
