"""Read the JSON and YAML files that users write, within stated limits, and replace files whole."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

from argus.core.errors import ConfigError
from argus.core.jsondata import MAX_DEPTH, check_shape, mend_surrogates

MAX_FILE_BYTES = 64 * 2**20
MAX_FILE_VALUES = 2_000_000
CONFIG_SUFFIXES = (".json", ".yaml", ".yml")
CSV_SUFFIXES = (".csv", ".tsv")
TABLE_SUFFIXES = (*CSV_SUFFIXES, ".jsonl", ".ndjson")

_STRING_OR_VALUE = rb'"(?:[^"\\]++|\\.)*+"?|(,|[\[{](?!\s*+[\]}]))'
_SURROGATE_ESCAPE = re.compile(rb"\\\0?u\0?[dD]")


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            raw = file.read(limit + 1)
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}. Check the path.") from None
    if len(raw) > limit:
        raise ConfigError(f"{path}: is over the limit of {limit:,} bytes. Split or shorten it.")
    return raw


def small_file(path: Path, limit: int = 2**22) -> bytes:
    """Its start. Empty for all but a regular file: opening a named pipe would hang."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(limit)
    return b""


def nearest_dot_git(root: Path) -> Path | None:
    return next(filter(os.path.lexists, (at / ".git" for at in (root, *root.parents))), None)


def repository_of(folder: Path) -> Path:
    """The folder itself, if it is in none."""
    return dot_git.parent if (dot_git := nearest_dot_git(folder)) else folder


def read_config(path: Path, *, several: bool = False) -> Any:
    """Parse a `.json` file as JSON, and any other as YAML.

    With `several`, the documents of one YAML file come as one list.
    """
    raw = read_bytes(path)
    if not raw.strip():
        raise ConfigError(f"{path}: is empty. Write JSON or YAML in it.")
    if path.suffix.lower() == ".json":
        return parse_json(raw, path)
    from argus.core.yamldata import parse_yaml

    return _parsed(partial(parse_yaml, several=several), raw, path)


def parse_json(raw: bytes, path: Path, line: int = 0) -> Any:
    """`line` is given where `raw` is only that line of the file."""
    return _parsed(_load_json, raw, path, line)


def _parsed(parse: Callable[[bytes], Any], raw: bytes, path: Path, line: int = 0) -> Any:
    place = f"{path}: line {line}" if line else path
    try:
        data = parse(raw)
        check_shape(data, MAX_FILE_VALUES)
    except json.JSONDecodeError as error:
        raise ConfigError(
            f"{path}: line {line or error.lineno}, column {error.colno}: not valid JSON: "
            f"{error.msg}. Look there for a missing or extra comma, quote or bracket."
        ) from None
    except UnicodeDecodeError:
        raise ConfigError(f"{place}: is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise ConfigError(f"{place}: nested more than {MAX_DEPTH} levels deep.") from None
    except ValueError as error:
        raise ConfigError(f"{place}: {error}.") from None
    return mend_surrogates(data) if _SURROGATE_ESCAPE.search(raw) else data


def _load_json(raw: bytes) -> Any:
    _check_count(raw)
    return json.loads(raw, object_pairs_hook=_without_duplicates)


@contextmanager
def replacing(
    path: Path, *, private: bool = True, folder: int | None = None
) -> Iterator[IO[bytes]]:
    """Yield a file that takes the place of `path` when the block ends well.

    Unless it is `private`, it keeps the old one's permissions. `path` starts at an open `folder`.
    """
    draft, kept = path.with_name(f".argus-{os.urandom(6).hex()}.tmp"), None
    if not private:
        with suppress(FileNotFoundError):
            kept = os.stat(path, dir_fd=folder).st_mode & 0o777
    opener = partial(os.open, mode=0o666 if kept is None and not private else 0o600, dir_fd=folder)
    try:
        with open(draft, "xb", 2**16, opener=opener) as file:
            if kept is not None:
                os.fchmod(file.fileno(), kept)
            yield file
        os.replace(draft, path, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        with suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=folder)
        raise


def content_root() -> Path:
    """The folder of built-in probes, pages and scenarios: in the wheel, or in a checkout."""
    package = Path(__file__).parents[1]
    installed = package / "scenarios"
    return installed if installed.is_dir() else package.parent / "scenarios"


def _check_count(raw: bytes) -> None:
    """Before parsing, which takes up to thirty times the file's size in memory."""
    if sum(map(raw.count, b",[{")) > MAX_FILE_VALUES:
        starts = (found for found in re.finditer(_STRING_OR_VALUE, raw) if found.lastindex)
        if next(islice(starts, MAX_FILE_VALUES, None), None):
            raise ValueError(f"holds more than {MAX_FILE_VALUES:,} values")


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f'the key "{key}" appears twice in one object. Keep one of them')
        found[key] = value
    return found
