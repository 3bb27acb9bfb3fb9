"""The words that the harness shows to people, in each language."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from argus.core.errors import ConfigError, suggest

LANGUAGES = ("en", "es", "hi", "fr")


class Language:
    def __init__(self, code: str) -> None:
        self.code = _code(code)
        if self.code not in LANGUAGES:
            raise ConfigError(f'"{code}" is not a known language. {suggest(code, LANGUAGES)}')
        path = Path(__file__).parent / "locales" / f"{self.code}.json"
        self.phrases: dict[str, str] = json.loads(path.read_bytes())

    def __call__(self, key: str, /, **values: object) -> str:
        return self.phrases[key].format(**values)


def choose_language(flag: str | None, environment: Mapping[str, str]) -> Language:
    """The flag, then ARGUS_LANG, then the locale, then English."""
    locale = next(filter(None, map(environment.get, ("LC_ALL", "LC_MESSAGES", "LANG"))), "")
    known = [
        name for name in (environment.get("ARGUS_LANG", ""), locale) if _code(name) in LANGUAGES
    ]
    return Language(flag or next(iter(known), "en"))


def _code(name: str) -> str:
    return re.split(r"[-_.@]", name.strip().lower())[0]
