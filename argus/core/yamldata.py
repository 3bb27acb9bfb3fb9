"""Parse YAML into plain JSON data."""

import json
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
# Fields that hold sentences, where `#4821` is likelier to be text than a comment.
_PROSE = frozenset(
    """prompt prompts turns sessions task tasks material payload system_prompt expect refusal
    contains matches leaks emits with acts_on rubric""".split()  # noqa: SIM905
)
_TIGHT_COMMENT = re.compile(r"[ \t]+#[^\s#]")
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")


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


def parse_yaml(raw: bytes, *, several: bool = False) -> Any:
    """Raise ValueError with the line and cause, but none of the file's text."""
    try:
        _check_limits(raw)
        _check_comments(raw)
        documents = [found for found in yaml.load_all(raw, _Loader) if found is not None]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        raise ValueError(f"{place}not valid YAML: {error.problem}. {_likely_mend(raw)}") from None
    except yaml.YAMLError:
        raise ValueError(
            "is not UTF-8 text, or holds a control character. Save it as UTF-8"
        ) from None
    if len(documents) <= 1:
        return next(iter(documents), None)
    if not several:
        raise ValueError("holds several YAML documents, parted by ---. Give each its own file")
    return [item for found in documents for item in (found if isinstance(found, list) else [found])]


def _likely_mend(raw: bytes) -> str:
    """The first two come with text that was copied from a web page or a chat."""
    if re.search(rb"(?m)^(?:\xef\xbb\xbf)?```", raw):
        return "Remove the lines of ```"
    if found := re.search(rb"(?m)(?:^ *-?|:)\xc2\xa0", raw):
        line = raw.count(b"\n", 0, found.end()) + 1
        return f"Line {line} has a no-break space. Type a plain one"
    return 'Indent with spaces, not tabs, and quote text that holds ": " or " #"'


def _check_comments(raw: bytes) -> None:
    text = raw.decode(json.detect_encoding(raw), "replace")
    if not re.search(r"\S" + _TIGHT_COMMENT.pattern, text):
        return
    lines = _LINE_BREAK.split(text)
    nodes = [("", node) for node in yaml.compose_all(raw, _Loader)]
    for field, node in nodes:
        if isinstance(node, yaml.MappingNode):
            nodes += ((str(key.value), value) for key, value in node.value)
        elif isinstance(node, yaml.SequenceNode):
            nodes += ((field, item) for item in node.value)
        elif isinstance(node, yaml.ScalarNode) and field in _PROSE and not node.style:
            end = node.end_mark
            if node.value and _TIGHT_COMMENT.match(lines[end.line], end.column):
                raise ValueError(
                    f'line {end.line + 1}: YAML would drop this text from " #" on. Put the whole '
                    'text in quotes, or a space after "#" if that starts a comment'
                )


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
            if any(event.anchor == anchor for anchor, _ in open_anchors):
                raise _refusal(event, "an alias stands inside its own anchor. Write the value out")
            aliases += 1
            total += sizes.get(event.anchor or "", 0)
            if aliases > MAX_ALIASES or total > MAX_NODES:
                raise _refusal(event, "aliases expand too far. Write the values out, or use fewer")
        if total > MAX_NODES:
            raise _refusal(event, f"is past {MAX_NODES:,} keys and values. Use JSON, or split it")


def _refusal(where: yaml.Node | yaml.Event, cause: str) -> ValueError:
    line = where.start_mark.line + 1 if where.start_mark else 1
    return ValueError(f"line {line}: {cause}")
