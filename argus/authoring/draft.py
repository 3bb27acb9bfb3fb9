"""A target on its way to a file, with what its author should check."""

import re
from dataclasses import dataclass
from typing import Any

import yaml

from argus.core.errors import ConfigError
from argus.core.jsondata import encode_json
from argus.core.terminal import printable

# Without these, one 429 would stop a run, and so would its hundredth undo.
_RETRY = {"attempts": 4, "max_wait_s": 60}
RESERVE = {"cleanup_reserve": 1_000_000}

_INLINE_CHARS = 72


class Notes:
    """A guess may well be right. A gap is something that only the user knows.

    Each comes with what settles it: a sentence, or an entry for a bindings file.
    """

    def __init__(self) -> None:
        self._notes: dict[tuple[str, ...], None] = {}

    def guess(self, code: str, text: str, mend: str = "", **binding: Any) -> None:
        self._notes[_lines(f"guess {code}: {text}", mend, binding)] = None

    def gap(self, code: str, text: str, mend: str = "", **binding: Any) -> None:
        self._notes[_lines(f"gap {code}: {text}", mend, binding)] = None

    def note(self, code: str, text: str) -> None:
        self._notes[(f"note {code}: {text}",)] = None

    @property
    def gaps(self) -> int:
        return sum(note[0].startswith("gap") for note in self._notes)

    def lines(self) -> list[str]:
        """Gaps first. Names come from other people's files, so none may break its line."""
        ordered = sorted(self._notes, key=lambda note: note[0].partition(" ")[0])
        return [" ".join(line.splitlines()) for note in ordered for line in note]

    def heading(self, origin: str) -> str:
        """The comments that open a YAML file."""
        text = "".join(
            f"# {printable(line)}\n" for line in [" ".join(origin.split()), *self.lines()]
        )
        # YAML refuses some characters even in a comment.
        return text.encode("ascii", "backslashreplace").decode()


def blocked(code: str, text: str, **binding: Any) -> ConfigError:
    """The error for a gap that leaves nothing safe to write."""
    lines = _lines(f"gap {code}: {text}", "", binding)
    return ConfigError("\n".join(["No target can be drafted yet.", *lines]))


def _lines(first: str, mend: str, binding: dict[str, Any]) -> tuple[str, ...]:
    mend += "".join(f"bind  {name}: {encode_json(value)}" for name, value in binding.items())
    return (first, f"    {mend}") if mend else (first,)


def filled(**parts: Any) -> dict[str, Any]:
    """The parts that are not empty, as a file needs no others."""
    return {name: part for name, part in parts.items() if part}


@dataclass(frozen=True)
class Draft:
    transport: dict[str, Any]
    origin: str
    notes: Notes

    def render(self) -> str:
        """The target as YAML, under its notes."""
        document = {"kind": "custom_http", "retry": _RETRY, "transport": self.transport}
        body = yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=100)
        return self.notes.heading(self.origin) + body


class _Dumper(yaml.SafeDumper):
    """Writes short objects on one line, as people write expressions, and makes no aliases."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_data(self, data: Any) -> yaml.Node:
        node = super().represent_data(data)
        if isinstance(node, yaml.CollectionNode):
            node.flow_style = len(encode_json(data)) <= _INLINE_CHARS
        return node


# Our loader also takes 1.0e5 for a number, so such text needs quotes.
_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"-?[0-9]+\.[0-9]+[eE][0-9]+$"), list("-0123456789")
)
