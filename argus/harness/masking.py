"""Recognise secrets that nobody declared: by their format, or by their variable's name."""

import re
from collections.abc import Mapping

from argus.core.redaction import MASK, Redactor

# Shorter values are switches such as "1" or "false", and masking them would garble source code.
_SHORTEST_SECRET = 6

_SECRET_NAME = re.compile(
    r"SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|(?:API|ACCESS|PRIVATE)KEY|TOKEN(?!S|IZ)"
    r"|(?:^|_)(?:KEYS?|PASS|PAT|AUTH|AUTHORIZATION|COOKIE|DSN|JWT)(?:_|$)|_PWD$",
    re.IGNORECASE,
)
# Each format starts a token, so a long run of token characters is scanned once.
_KEY_FORMATS = re.compile(
    r"""(?<![\w-])(?:
        sk-(?:ant|proj|or)-[\w-]{10,} | sk-(?=[a-z-]*+[A-Z0-9_])[\w-]{16,} | sk-[a-z]{20,}
      | [sr]k_(?:live|test)_\w{16,}
      | (?:gsk|hf|npm|gh[pousr])_[A-Za-z0-9]{20,} | github_pat_\w{20,}
      | (?:glpat|xai|pypi)-[\w-]{20,} | xox[abeprs]-[\w-]{10,}
      | AIza[\w-]{20,} | ya29\.[\w.-]{20,} | (?:AKIA|ASIA)[A-Z0-9]{16}
      | eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*
      | (?<=[Bb]earer\ )(?=[A-Za-z_.-]*+\d)[\w.~+/-]{20,}=*
    )""",
    re.VERBOSE | re.ASCII,
)
# No shell operator is masked, or a mask could hide a command from whoever approves it.
_URL_PASSWORD = re.compile(r"(://[^\s:/@]{0,128}:)[\w%!*+,.:=^~#?-]{3,256}(?=@)")
_PRIVATE_KEY = re.compile(r"(?<=PRIVATE KEY-----).*?(?:-----END|\Z)", re.DOTALL)
_KEY_LINE = re.compile(
    r"[A-Za-z0-9+/]{40,}=*|(?<![\w+/])[A-Za-z0-9+/]++(?:=+(?=\s|\\n)|(?=\s++-----END))"
)
_TOKEN_START = re.compile(r"[\w.+/=-]{0,256}")


def is_secret_name(name: str) -> bool:
    # Git refuses to start when one of its numbered settings has lost its name.
    return bool(_SECRET_NAME.search(name)) and not name.startswith("GIT_CONFIG_KEY_")


def without_secrets(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if not is_secret_name(name)}


def without_private_keys(text: str) -> str:
    """Keeps every line. Call it before picking lines: only its header gives a key away."""
    if "PRIVATE KEY-----" not in text:  # Much faster than the pattern, for a search of every file.
        return text
    return _PRIVATE_KEY.sub(lambda block: _KEY_LINE.sub(MASK, block[0]), text)


class SecretMasker(Redactor):
    # The model must read source code as it is.
    finds_disguises = False

    def add_environment(self, environment: Mapping[str, str]) -> None:
        for name, value in environment.items():
            if len(value) >= _SHORTEST_SECRET and is_secret_name(name):
                self.add(value)

    def text(self, text: str) -> str:
        text = without_private_keys(super().text(text))
        return _URL_PASSWORD.sub(rf"\1{MASK}", _KEY_FORMATS.sub(MASK, text))

    @property
    def _idle(self) -> bool:
        return False  # Key formats are masked even when no secret is known.


def head(text: str, chars: int) -> str:
    """Shorten text without splitting a token, since half a key would escape masking."""
    return text if len(text) <= chars else tail(text[: chars + 1][::-1], chars)[::-1]


def tail(text: str, chars: int) -> str:
    if len(text) <= chars:
        return text
    split = _TOKEN_START.match(text, len(text) - chars - 1)
    return text[max(len(text) - chars, split.end() if split else 0) :]
