"""Write a target file: only one that loads, and never over another unasked."""

import json
import os
import shlex
import sys
from pathlib import Path

from argus.core.errors import ConfigError
from argus.core.files import replacing
from argus.core.terminal import say, write
from argus.core.yamldata import parse_yaml
from argus.targets.loading import parse_target
from argus.targets.spec import Site

STDOUT = Path("-")


def save_target(text: str, notes: list[str], out: Path, *, force: bool) -> None:
    """`text` is YAML. A `.json` file gets the same data, without the comments."""
    try:
        document = parse_yaml(text.encode())
        parse_target(document, Site(""))
    except (ConfigError, ValueError) as error:
        raise ConfigError(f"Nothing was written, as the target would not load: {error}") from None
    if out.suffix.lower() == ".json":
        text = json.dumps(document, indent=2) + "\n"
    save(text, out, force=force)
    for line in notes:
        say(line, sys.stderr)
    if out != STDOUT:
        say(f"Wrote {out}. Read it, then try it with one ping:", sys.stderr)
        say(f"  argus-probe validate-target --target {shlex.quote(str(out))} --execute", sys.stderr)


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
    with replacing(path, private=False) as file:
        file.write(text.encode())
