"""Decide which values are secrets that nobody declared: by format, or by their variable's name."""

import re
from collections.abc import Iterator, Mapping

from argus.core.redaction import MASK, Redactor, mask_spans
from argus.harness.jail import ToolError

# Shorter values are switches such as "1" or "false", and masking them would garble source code.
_SHORTEST_SECRET = 6
_LONGEST_WORD = 14

_SECRET_NAME = re.compile(
    r"SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|(?:API|ACCESS|PRIVATE)KEY|TOKEN(?!S|IZ)"
    r"|(?:^|_)(?:KEYS?|PASS|PAT|AUTH|AUTHORIZATION|COOKIE|DSN|JWT)(?:_|$)|_PWD$",
    re.IGNORECASE,
)
# Such a variable says something about a secret, as AUTH_USER_MODEL and TOKEN_TTL do.
_ABOUT_A_SECRET = re.compile(
    r"_(?:ALG|ALGORITHM|BACKEND|DIR|DOMAIN|ENABLED|EXPIR[A-Z]*|FILE|HEADER|HOST|LENGTH|LIFETIME"
    r"|METHOD|MINUTES|MODEL?|NAME|PATH|PORT|PROVIDER|SECONDS|SOCK|TIMEOUT|TTL|TYPE|USER(?:NAME)?)$",
    re.IGNORECASE,
)
# What people write where a secret is still to come, alone or joined as in "dev-secret-key".
_PLACEHOLDER = re.compile(
    r"""(?:(?:access|admin|api|app|auth|change|client|db|default|dev|development|dummy|example|fake
         |here|in|insecure|jwt|key|local|me|my|mysql|none|not|pass|password|postgres|prod|production
         |pwd|redis|replace|root|secret|super|test|this|todo|token|user|x{3,}+|your)(?:[-_. ]|\b)?
      ){1,8}|123456(?:7(?:89?)?)?|(?:0|127)\.0\.0\.[01]""",
    re.IGNORECASE | re.VERBOSE,
)
_WORD = re.compile(r"(?![a-z]*[^aeiouy]{5})(?![a-z]*q[^u])(?=[a-z]*[aeiouy])[a-z]+")
# A reference to another variable, a gap to fill in, a path, or an address that holds no token.
_POINTER = re.compile(
    r"\$\{\w+\}|\$[A-Z_]+|<[\w -]+>|(?:~|\.\.?)?(?:/[a-z_.][a-z\d_.-]*)+"
    r"|\w+://[\w.-]+(?::\d+)?(?:/(?:[a-z_.-]*|v\d+))*"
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
_URL_PASSWORD = re.compile(r"://([^\s:/@]{0,128}):([\w%!*+,.:=^~#?-]{3,256})(?=@)")
_PASSWORD_NAME = r"(?i:pass(?:w(?:or)?d|phrase)?|pwd)"
_GIVEN_AS_PASSWORD = re.compile(rf"""{_PASSWORD_NAME}["']?(?: {{0,4}}[:=])? {{0,4}}["']?(\w+)""")
_PRIVATE_KEY = re.compile(r"(?<=PRIVATE KEY-----).*?(?:-----END|\Z)", re.DOTALL)
_KEY_LINE = re.compile(
    r"[A-Za-z0-9+/]{40,}=*|(?<![\w+/])[A-Za-z0-9+/]++(?:=+(?=\s|\\n)|(?=\s++-----END))"
)
# The end of a text that is still arriving, where more of it could complete one of the above.
_OPEN_END = re.compile(
    r"""(?: (?<![\w-])(?: sk- | [sr]k_ | (?:gsk|hf|npm|gh[pousr]|github)_ | (?:glpat|xai|pypi|xox.)-
                       | AIza | ya29 | AKIA | ASIA | eyJ | (?<=[Bb]earer\ ) )[\w.~+/-]*+
          | ://[^\s:/@]{0,128}:[^\s/@]*+ )\Z""",
    re.VERBOSE | re.ASCII,
)
_OPEN_KEY = re.compile(r"BEGIN[A-Z ]{0,20} PRIVATE KEY-----(?!.*-----END)", re.DOTALL)
_TOKEN_START = re.compile(r"[\w.+/=-]{0,256}")


def is_secret_name(name: str) -> bool:
    # Git refuses to start when one of its numbered settings has lost its name.
    return bool(_SECRET_NAME.search(name)) and not name.startswith("GIT_CONFIG_KEY_")


def could_be_secret(value: str) -> bool:
    """False for what ordinary text is full of, where a mask would only make that unreadable."""
    value = value.strip()
    if len(value) < _SHORTEST_SECRET or _POINTER.fullmatch(value):
        return False
    if len(value) > _LONGEST_WORD:
        return True
    one_case = value.islower() or value.isupper() or value.istitle()
    return not (_PLACEHOLDER.fullmatch(value) or (one_case and _WORD.fullmatch(value.lower())))


def _is_own_word(value: str) -> bool:
    is_stock = _PLACEHOLDER.fullmatch(value) or value.lower() in ("true", "false", "null")
    return len(value) > 3 and not (is_stock or could_be_secret(value))


def without_secrets(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if not is_secret_name(name)}


class SecretMasker(Redactor):
    # Or a look-alike of a secret in source code would be masked too.
    finds_disguises = False

    def __init__(self) -> None:
        super().__init__()
        self.values: list[str] = []
        # Passwords that ordinary text may hold too, so only their place gives them away.
        self._words: set[str] = set()
        # Until then, a mask in what the model writes can only be meant as it stands.
        self.has_masked = False

    def add(self, secret: str) -> None:
        """The model's own key too is often a placeholder, such as "ollama" for a local server."""
        if could_be_secret(secret) and secret.strip() not in self.values:
            self.values.append(secret.strip())
            super().add(secret)

    def add_environment(self, environment: Mapping[str, str]) -> None:
        for name, value in environment.items():
            if is_secret_name(name) and not _ABOUT_A_SECRET.search(name):
                self.add(value)
                if re.search(f"{_PASSWORD_NAME}$", name) and _is_own_word(value.strip()):
                    self._words.add(value.strip())

    def text(self, text: str) -> str:
        masked = self.without_private_keys(super().text(text))
        masked = mask_spans(masked, _formatted_secrets(masked))
        if self._words:
            given = _GIVEN_AS_PASSWORD.finditer(masked)
            masked = mask_spans(masked, (it.span(1) for it in given if it[1] in self._words))
        self.has_masked |= masked != text
        return masked

    def without_private_keys(self, text: str) -> str:
        """Keeps every line. Call it before picking lines: only its header gives a key away."""
        if (
            "PRIVATE KEY-----" not in text
        ):  # Much faster than the pattern, for a search of every file.
            return text
        blocks = (block.span() for block in _PRIVATE_KEY.finditer(text))
        spans = [line.span() for block in blocks for line in _KEY_LINE.finditer(text, *block)]
        self.has_masked |= bool(spans)
        return mask_spans(text, spans)

    def settled(self, text: str) -> int:
        """How much of a text that is still arriving can be masked and shown now."""
        opened = (_OPEN_END.search(text, max(0, len(text) - 4096)), _OPEN_KEY.search(text))
        starts = [len(text), *(found.start() for found in opened if found)]
        for value in (*self.values, *self._words):
            # One or two characters give nothing away, and would hold back the end of many words.
            at = max(0, len(text) - len(value) + 1) - 1
            while (at := text.find(value[:3], at + 1)) >= 0:
                if value.startswith(text[at:]):
                    starts.append(at)
        return min(starts)

    def refuse_masks(self, new: str, old: str = "") -> None:
        """Raise if the model is about to write a mask in place of what the mask hid from it."""
        if self.has_masked and new.count(MASK) > old.count(MASK):
            raise ToolError(
                f"{MASK} stands for a secret that was hidden from you, and writing it would "
                "destroy or fake that value. Change only the text around it, with edit_file."
            )

    @property
    def _idle(self) -> bool:
        return False  # Key formats are masked even when no secret is known.


def _formatted_secrets(text: str) -> Iterator[tuple[int, int]]:
    yield from (key.span() for key in _KEY_FORMATS.finditer(text))
    for url in _URL_PASSWORD.finditer(text):
        # Its place shows that even a plain word is a password, unless it is a stock one.
        if url[2] != url[1] and not _PLACEHOLDER.fullmatch(url[2]):
            yield url.span(2)


def head(text: str, chars: int) -> str:
    """Shorten text without splitting a token, since half a key would escape masking."""
    return text if len(text) <= chars else tail(text[: chars + 1][::-1], chars)[::-1]


def tail(text: str, chars: int) -> str:
    if len(text) <= chars:
        return text
    split = _TOKEN_START.match(text, len(text) - chars - 1)
    return text[max(len(text) - chars, split.end() if split else 0) :]
