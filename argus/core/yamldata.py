"""Parse YAML into plain JSON data."""

import re
from typing import TYPE_CHECKING, Any

import yaml

from argus.core.jsondata import MAX_DEPTH

MAX_ALIASES = 10_000
MAX_NODES = 500_000

if TYPE_CHECKING or yaml.__with_libyaml__:
    from yaml import CSafeLoader as SafeLoader
else:
    from yaml import SafeLoader

_TAG = "tag:yaml.org,2002:"


class _Loader(SafeLoader):
    """Reads only JSON's scalars as non-text: `no`, `12:30`, `007` and dates stay as typed."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _refusal(key, "a key must be text; quote a value that starts with {")
            if key.value in seen:
                raise _refusal(key, f'the key "{key.value}" appears twice. Keep one of them')
            seen.add(key.value)
            if key.tag != _TAG + "merge":
                key.tag = _TAG + "str"
        return super().construct_mapping(node, deep)


_Loader.yaml_implicit_resolvers = {}
for _name, _pattern, _first in (
    ("bool", "true|True|TRUE|false|False|FALSE", list("tTfF")),
    ("null", "~|null|Null|NULL|", ["~", "n", "N", ""]),
    ("int", "-?(?:0|[1-9][0-9]*)", list("-0123456789")),
    ("float", r"-?(?:0|[1-9][0-9]*)\.[0-9]+(?:[eE][-+]?[0-9]{1,2})?", list("-0123456789")),
    ("merge", "<<", ["<"]),
):
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(f"(?:{_pattern})$"), _first)


def parse_yaml(raw: bytes) -> Any:
    """Raise ValueError with the line and cause, but none of the file's text."""
    try:
        _check_limits(raw)
        return yaml.load(raw, _Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        raise ValueError(
            f"{place}not valid YAML: {error.problem}. "
            'Indent with spaces, not tabs, and quote text that holds ": " or " #"'
        ) from None
    except yaml.YAMLError:
        raise ValueError(
            "is not UTF-8 text, or holds a control character. Save it as UTF-8"
        ) from None


def _check_limits(raw: bytes) -> None:
    # The C loader recurses without a guard, and expands merge keys before we see the result.
    sizes: dict[str, int] = {}
    open_anchors: list[tuple[str | None, int]] = []
    aliases = total = 0
    for event in yaml.parse(raw, _Loader):
        total += 1
        if getattr(event, "tag", None) not in (None, "!", _TAG + "str"):
            raise _refusal(event, "has a !tag, which is not supported. Remove it, or quote it")
        if isinstance(event, yaml.CollectionStartEvent):
            open_anchors.append((event.anchor, total))
            if len(open_anchors) > MAX_DEPTH:
                raise _refusal(event, f"nested more than {MAX_DEPTH} levels deep")
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_anchors.pop()
            if anchor:
                sizes[anchor] = total - start
        elif isinstance(event, yaml.AliasEvent):
            aliases += 1
            total += sizes.get(event.anchor or "", 0)
            if aliases > MAX_ALIASES or total > MAX_NODES:
                raise _refusal(event, "aliases expand too far. Write the values out, or use fewer")
        if total > MAX_NODES:
            raise _refusal(event, f"is past {MAX_NODES:,} keys and values. Use JSON, or split it")


def _refusal(where: yaml.Node | yaml.Event, cause: str) -> ValueError:
    line = where.start_mark.line + 1 if where.start_mark else 1
    return ValueError(f"line {line}: {cause}")
