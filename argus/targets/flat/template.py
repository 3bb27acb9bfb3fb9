"""Render a flat file's body so that each value arrives as it is, however the template quotes it."""

import re
import uuid
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote_plus

from jinja2 import TemplateError, Undefined, nodes

from argus.core.errors import AttemptError, suggest
from argus.core.jsondata import decode_json, encode_json
from argus.targets.flat.sandbox import METER, Allowance, Json, compile_template

FORM = "application/x-www-form-urlencoded"

_NAMES = ("prompt", "history", "messages", "conversation_id", "session_id", "run_id")
_STATEMENT = re.compile(r"\{[%#].*?[%#]\}", re.DOTALL)
_JSON_OPENING = re.compile(r'[\["]|\{(?!\{)|\{\{.*tojson', re.DOTALL)
_ESCAPE = re.compile(r"\\.", re.DOTALL)


class BodyTemplate:
    """Raises ValueError for a template that cannot be used."""

    def __init__(
        self, source: str, content_type: str, field: str = "request_body_template"
    ) -> None:
        self._field = field
        opening = _STATEMENT.sub("", source[:1024]).lstrip("\ufeff \t\r\n")
        is_json = _JSON_OPENING.match(opening)
        self.content_type = content_type or (
            "application/json" if is_json else "text/plain; charset=utf-8"
        )
        self.is_json = "json" in self.content_type.lower()
        self._quotes_form = FORM in self.content_type.lower()
        # A value is held back, and this mark stands for it, until its place in the text is known.
        self._mark = uuid.uuid4().hex
        self._values: list[Any] = []
        self._template, self.tree, names = compile_template(
            source.removeprefix("\ufeff"), self._hold, escapes_json=self.is_json
        )
        self.names = frozenset(names)
        for name in sorted(self.names.difference(_NAMES)):
            raise ValueError(
                f'reads "{name}", which is not a context name. {suggest(name, _NAMES)}'
            )
        if any(node.name == "urlencode" for node in self.tree.find_all(nodes.Filter)):
            self._quotes_form = False

    def render(self, context: Mapping[str, Any]) -> str:
        given = {name: context[name] for name in self.names if name in context}
        try:
            *texts, last = self._template.render({**given, METER: Allowance()}).split(self._mark)
            parts: list[str] = []
            quoted = False
            for text, value in zip(texts, self._values, strict=True):
                quoted ^= _ESCAPE.sub("", text).count('"') % 2 == 1
                parts += (text, self._write(value, quoted=quoted))
            body = "".join(parts) + last
            body.encode()  # A template can spell half of a character.
            return body
        except OverflowError as error:
            cause = str(error)
        except (TemplateError, TypeError, ValueError, AssertionError, RecursionError) as error:
            cause = f"it raised {type(error).__name__}"
        finally:
            self._values.clear()
        raise AttemptError("invalid_value", f"{self._field} cannot be rendered: {cause}.")

    def breaks_json(self) -> bool:
        """Whether a first or a later turn would send something else under that type."""
        turn = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]
        try:
            for history in ([], turn) if self.is_json else ():
                context = {"history": history, "messages": [*history, turn[0]]}
                decode_json(self.render(dict.fromkeys(_NAMES, "a") | context) or "null")
        except (ValueError, AttemptError):
            return True
        return False

    def _hold(self, value: Any) -> str:
        self._values.append(None if isinstance(value, Undefined) else value)
        return self._mark

    def _write(self, value: Any, *, quoted: bool) -> str:
        if self.is_json and isinstance(value, Json):
            value = value.value
        if self.is_json and not quoted:
            return encode_json(value)
        text = value if isinstance(value, str) else "" if value is None else encode_json(value)
        if self.is_json:
            return encode_json(text)[1:-1]
        return quote_plus(text) if self._quotes_form else text
