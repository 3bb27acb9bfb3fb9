"""Render a flat file's Jinja template, in bounded time and size, whoever wrote it.

Jinja's own sandbox guards attributes only. So the language is cut down to what a request body
needs, and each value that is read or made is charged to an allowance.
"""

import re
import uuid
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote_plus

from jinja2 import (
    Template,
    TemplateError,
    TemplateSyntaxError,
    Undefined,
    meta,
    nodes,
    pass_context,
)
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from argus.core.budget import Budget
from argus.core.errors import AttemptError, suggest
from argus.core.jsondata import decode_json, encode_json

ALLOWANCE = 16 * 2**20
# The variable that holds a rendering's `Allowance`. No template can spell it.
METER = "the allowance"

_LEAST_CHARGE = 200
_SYNTAX = (
    *(nodes.Template, nodes.Output, nodes.TemplateData, nodes.If, nodes.For, nodes.Assign),
    *(nodes.Name, nodes.Const, nodes.List, nodes.Tuple, nodes.Dict, nodes.Pair, nodes.Keyword),
    *(nodes.Getattr, nodes.Getitem, nodes.Slice, nodes.Filter, nodes.Test, nodes.CondExpr),
    *(nodes.Compare, nodes.Operand, nodes.And, nodes.Or, nodes.Not),
    *(nodes.Concat, nodes.Add, nodes.Sub, nodes.Neg),
)
_FILTERS = (
    *("tojson", "default", "d", "trim", "lower", "upper", "replace", "join", "urlencode"),
    *("length", "first", "last", "string", "safe", "escape", "e", "truncate"),
    *("capitalize", "title", "list", "map", "get"),
)
_TESTS = ("defined", "undefined", "none", "string", "mapping")
# A method is called as the filter of its name.
_METHODS = {"strip": "trim"}
FORM = "application/x-www-form-urlencoded"

_NAMES = ("prompt", "history", "messages", "conversation_id", "session_id", "run_id")
_STATEMENT = re.compile(r"\{[%#].*?[%#]\}", re.DOTALL)
_JSON_OPENING = re.compile(r'[\["]|\{(?!\{)|\{\{.*tojson', re.DOTALL)
_ESCAPE = re.compile(r"\\.", re.DOTALL)


class Allowance(Budget):
    def __init__(self) -> None:
        super().__init__(ALLOWANCE)

    def charge(self, amount: int) -> None:
        if not self.take(max(amount, _LEAST_CHARGE)):
            raise OverflowError("it takes too long or grows too large")


class Json(str):
    """Text that is JSON already."""

    value: Any

    def __getitem__(self, key: Any) -> str:
        # Cutting the quotes off is an old way to escape, which is done for every value now.
        unquotes = key == slice(1, -1) and isinstance(self.value, str)
        return self.value if unquotes else super().__getitem__(key)


def compile_template(
    source: str, finalize: Callable[[Any], str], *, escapes_json: bool
) -> tuple[Template, nodes.Template, set[str]]:
    """Return the template, its syntax tree and the names that it reads, or raise ValueError."""
    environment = ImmutableSandboxedEnvironment(
        optimized=False, finalize=pass_context(lambda _, value: finalize(value))
    )
    environment.globals.clear()
    environment.filters |= {
        "charged": _charged,
        "tojson": _to_json,
        "replace": _replace_unless_escaping if escapes_json else _replace,
        "join": _join,
        "get": dict.get,
        # Jinja's own can call any filter by its name.
        "map": lambda items, *, attribute: [item.get(attribute) for item in map(dict, items)],
    }
    try:
        tree = _Metering(len(source)).visit(environment.parse(source))
        names = meta.find_undeclared_variables(tree.set_environment(environment))
        return environment.from_string(tree), environment.parse(source), names
    except TemplateSyntaxError as error:
        raise ValueError(f"is not a valid template, at line {error.lineno}.") from None
    except (RecursionError, SyntaxError, MemoryError):
        raise ValueError("is nested too deeply. Simplify it.") from None


class _Metering(NodeTransformer):
    def __init__(self, template_chars: int) -> None:
        self._template_chars = template_chars

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        method = node.node if isinstance(node, nodes.Call) else None
        if isinstance(node, nodes.Call) and isinstance(method, nodes.Getattr):
            name = _METHODS.get(method.attr, method.attr)
            node = nodes.Filter(method.node, name, node.args, [], None, None, lineno=node.lineno)
        _check_allowed(node)
        super().generic_visit(node)
        if isinstance(node, nodes.For):
            node.iter = _charging(node.iter, max(self._template_chars, _LEAST_CHARGE))
        reads = isinstance(node, nodes.Name) and node.ctx == "load"
        return _charging(node, 0) if reads or isinstance(node, nodes.Filter) else node


def _check_allowed(node: nodes.Node) -> None:
    if type(node) not in _SYNTAX or getattr(node, "recursive", False):
        raise ValueError(
            f"uses syntax that the sandbox refuses ({type(node).__name__}, line {node.lineno}). "
            "It allows values, filters, if, for and set."
        )
    if isinstance(node, nodes.Filter | nodes.Test):
        known = _FILTERS if isinstance(node, nodes.Filter) else _TESTS
        if node.name not in known:
            raise ValueError(
                f"uses {node.name}, which the sandbox lacks. {suggest(node.name, known)}"
            )
    if isinstance(node, nodes.Getattr) and node.attr.startswith("_"):
        raise ValueError(f"reads {node.attr}, which the sandbox refuses. Remove it.")


def _charging(node: nodes.Node, per_item: int) -> nodes.Filter:
    return nodes.Filter(
        node, "charged", [nodes.Const(per_item)], [], None, None, lineno=node.lineno
    )


@pass_context
def _charged(context: Context, value: Any, per_item: int) -> Any:
    context[METER].charge(per_item * len(value) if per_item else len(str(value)))
    return value


def _to_json(value: Any, indent: Any = None) -> Json:
    plain = None if isinstance(value, Undefined) else value
    text = Json(encode_json(plain))
    text.value = plain
    return text


@pass_context
def _replace(context: Context, text: Any, old: str, new: str, count: int = -1) -> str:
    context[METER].charge(str(text).count(old) * len(new))
    return str(text).replace(old, new, count)


@pass_context
def _replace_unless_escaping(
    context: Context, text: Any, old: str, new: str, count: int = -1
) -> Any:
    # Escaped by hand as well, the prompt would arrive with backslashes.
    return text if new == encode_json(old)[1:-1] else _replace(context, text, old, new, count)


@pass_context
def _join(context: Context, items: Any, separator: str = "") -> str:
    context[METER].charge(len(items) * len(separator))
    return str(separator).join(map(str, items))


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
