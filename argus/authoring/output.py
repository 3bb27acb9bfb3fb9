"""Write a target file: only one that loads, and never over another unasked."""

import json
import os
import re
import shlex
from pathlib import Path
from typing import Any

import yaml

from argus.authoring.draft import Draft
from argus.core.errors import ConfigError
from argus.core.jsondata import encode_json
from argus.core.terminal import printable, write
from argus.core.yamldata import parse_yaml
from argus.reports.output import replacing
from argus.targets.loading import parse_target
from argus.targets.spec import Site

STDOUT = Path("-")

_INLINE_CHARS = 72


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


def render(draft: Draft) -> str:
    """The draft as YAML, under its notes."""
    comments = [" ".join(draft.origin.split()), *draft.note_lines()]
    heading = "".join(f"# {_ascii(printable(line))}\n" for line in comments)
    return heading + yaml.dump(draft.document, Dumper=_Dumper, sort_keys=False, width=100)


def save_target(text: str, out: Path, *, force: bool) -> None:
    """`text` is YAML. A `.json` file gets the same data, without the comments."""
    try:
        document = parse_yaml(text.encode())
        parse_target(document, Site(""))
    except (ConfigError, ValueError) as error:
        raise ConfigError(f"Nothing was written, as the target would not load: {error}") from None
    if out.suffix.lower() == ".json":
        text = json.dumps(document, indent=2) + "\n"
    save(text, out, force=force)


def save(text: str, out: Path, *, force: bool) -> None:
    if out == STDOUT:
        write(text)
        return
    try:
        if force and os.path.lexists(out):
            _replace(out.resolve(), text)
        else:
            with out.open("x", encoding="utf-8") as file:
                file.write(text)
    except FileExistsError:
        raise ConfigError(f"{out}: already exists. Give another --out, or add --force.") from None
    except OSError as error:
        raise ConfigError(f"{out}: cannot be written: {error.strerror}. Check --out.") from None


def _replace(path: Path, text: str) -> None:
    if not path.is_file():
        raise ConfigError(f"{path}: is not a regular file. Give another --out.")
    mode = path.stat().st_mode
    with replacing(path) as file:
        os.fchmod(file.fileno(), mode)
        file.write(text.encode())


def _ascii(text: str) -> str:
    # YAML refuses some characters even in a comment.
    return text.encode("ascii", "backslashreplace").decode()


def describe_saved(out: Path) -> list[str]:
    check = f"argus-probe validate-target --target {shlex.quote(str(out))} --execute"
    return (
        [] if out == STDOUT else [f"Wrote {out}. Read it, then try it with one ping:", f"  {check}"]
    )
