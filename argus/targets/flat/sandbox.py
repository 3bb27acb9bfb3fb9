"""Compile a Jinja template whose time and size are bounded, whoever wrote it.

Jinja's own sandbox guards attributes only. So the language is cut down to what a request body
needs, and each value that is read or made is charged to an allowance.
"""

from collections.abc import Callable
from typing import Any

from jinja2 import Template, TemplateSyntaxError, Undefined, meta, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from argus.core.errors import suggest
from argus.core.jsondata import encode_json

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


class Allowance:
    def __init__(self) -> None:
        self._left = ALLOWANCE

    def charge(self, amount: int) -> None:
        self._left -= max(amount, _LEAST_CHARGE)
        if self._left < 0:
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
