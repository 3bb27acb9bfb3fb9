"""Decide which parts of a copied request may be written down. In doubt, none. No I/O."""

import re
from collections.abc import Collection, Sequence
from typing import Any
from urllib.parse import unquote

from argus.authoring.bodies import Bound
from argus.authoring.curl.command import Command
from argus.authoring.curl.shell import VARIABLE_MARK
from argus.authoring.draft import Notes, filled
from argus.authoring.vocabulary import (
    env_name,
    env_secret,
    header_auth,
    names_credential,
    snake,
    words,
)
from argus.core.errors import ConfigError
from argus.core.redaction import Redactor
from argus.net.headers import check_header_name

MAX_HEADERS = 100

# What browsers and their tracing scripts add, and no agent needs.
_NOISE = re.compile(
    r"sec-.*|if-.*|x-(b3|datadog)-.*|accept-encoding|priority|pragma|cache-control|dnt|baggage"
    r"|trace(parent|state)|sentry-trace|newrelic|upgrade-insecure-requests|alt-used|proxy-.*"
    r"|(x-)?(request-id|correlation-id|idempotency-key)"
)
_PUBLIC = re.compile(r"accept(-language)?|content-type|origin|user-agent|x-requested-with")
_SETTING = re.compile(r"[A-Za-z]{1,10}([-_/][A-Za-z]{1,10})?|v?[0-9]{1,4}([.-][0-9]{1,4}){0,3}")
_GUARDED_WORDS = {"access", "code", "pin", "pass", "otp", "session", "sid", "login", "ticket"}
# A secret can read like any word, so a text is written down only under a name that ends in one
# of these, or within one of the definitions.
_SETTING_NAMES = re.compile(
    r"(model|engine|provider|deployment|assistant|agent|app|application|bot|graph|user|client"
    r"|platform|source|channel|role|sender|author|type|kind|mode|format|style|tone|effort"
    r"|verbosity|trigger|action|event|method|operation|stream|streaming|version|beta|api|lang"
    r"|language|locale|timezone|tz|zone|country|region|currency|encoding|temperature|limit|stop"
    r"|choice|topic|category|theme)s?"
)
_DEFINITIONS = frozenset({"tools", "functions", "tool_choice", "response_format", "schema"})
_NEUTRAL_ENDS = ("id", "name", "slug")
_GRAPHQL = re.compile(r"\s*(query|mutation|subscription)\b[^{]*\{")
_LETTERS_AND_DIGITS = re.compile(r"(?!v\d)(?=.*\d)(?=.*[A-Za-z]).{8,}")
_OPENS_DOORS = ("hook", "webhook", "invite", "share")
_SHORTEST_SECRET = 4
# A variable holds no more.
_LONGEST_VALUE = 1024
_SCHEME = re.compile(r"(?i:bearer|basic|token|key|api-?key|jwt) +(?=\S)")
_VARIABLE = re.compile(f"{VARIABLE_MARK}(\\w+){VARIABLE_MARK}")
_KNOWN_CREDENTIAL = re.compile(
    r"(?<![\w-])(eyJ[\w-]{8,}+\.[\w-]{8,}+\.|(sk|pk|rk|ghp|gho|hf|xox[a-z])[-_][\w-]{16}|AIza[\w-]{30})"
)
_RUN = re.compile(r"[A-Za-z0-9+=]{16,}|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}")
_ASSIGNED = re.compile(r"(?<![\w-])([\w-]{1,40})\\?[\"']?\s?[=:](?!//)|://[^/@\s:]*+:[^/@\s]*+(@)")


def _is_opaque(text: str) -> bool:
    """Whether it holds something generated, which may be an id or may be a key."""
    for token in re.findall(r"[\w+=-]{16,}", text):
        for run in _RUN.findall(token):
            if re.search("[0-9]", run) or len(run) > 31 or len(words(run)) > len(run) / 3.5:
                return True
        is_mixed = re.search("[0-9]", token) and re.search("[a-z]", token)
        if is_mixed and len(words(token)) > len(token) / 3:
            return True
    return False


def _names_setting(name: str) -> bool:
    kept = [word for word in words(name) if word not in _NEUTRAL_ENDS]
    return bool(kept and _SETTING_NAMES.fullmatch(kept[-1]))


def may_be_secret(names: Sequence[str], value: Any) -> bool:
    """Whether a field holds text that its name does not show to be a setting."""
    if not isinstance(value, str) or len(value.strip()) < _SHORTEST_SECRET:
        return False
    if value in ("true", "false") or _GRAPHQL.match(value):
        return False
    # In {"model": {"id": …}}, the outer name says what it is.
    own = names[-2:] if names[-1] in _NEUTRAL_ENDS else names[-1:]
    return not any(map(_names_setting, own)) and _DEFINITIONS.isdisjoint(map(snake, names))


def may_open_door(before: str, segment: str) -> bool:
    """The same for a part of a URL's path, most of which are the route's own words."""
    if before.removesuffix("s") in _OPENS_DOORS:
        return len(segment) > len("rest")
    return bool(_LETTERS_AND_DIGITS.fullmatch(segment)) and not _names_setting(before)


class Screen:
    """Turns each private value into a reference, and notes how to set it."""

    def __init__(self, keep: Collection[str], notes: Notes) -> None:
        self._notes = notes
        self._keep = {name.lower() for name in keep}
        self._credentials = Redactor()
        self._cookies = Redactor()
        self._variables: set[str] = set()

    def keeps(self, name: str) -> bool:
        return name.lower() in self._keep

    def headers(self, command: Command) -> tuple[dict[str, str], dict[str, Any]]:
        """The public headers, and the `auth` object for all others."""
        public, secret = {}, []
        headers = _merged(command.headers)
        for name, value in sorted(headers.items(), key=lambda header: not _is_guarded(header[0])):
            if name.lower() == "referer":
                # The page's own address may hold a token.
                if origin := re.match(r"https?://[\w.:-]+(?=/|$)", value):
                    public[name] = origin[0] + "/"
            elif self._is_public(name, value):
                public[name] = value
            else:
                secret.append(self._secret_header(name, value))
        if command.has_login and not command.header("authorization"):
            variable = self._variable("AGENT_BASIC_CREDENTIALS", "user:password, in base64")
            secret.append(
                {"name": "Authorization", "prefix": "Basic ", "secret": env_secret(variable)}
            )
        return public, header_auth(secret)

    def value(self, names: Sequence[str], value: Any, place: str, *, doubtful: bool) -> Any:
        """A value of the URL or the body, under the field `names`, outermost first."""
        text, name = str(value), names[-1]
        if VARIABLE_MARK in text:
            raise ConfigError(f"{place} is a shell variable. Write its value there.")
        if value is None or isinstance(value, bool) or not text:
            return value
        # max_tokens: 256 is a setting; password: 1234 is not.
        is_count = not isinstance(value, str) and "tokens" in words(name)
        named = any(map(names_credential, names)) and not is_count and not self.keeps(name)
        if named or self._is_credential(text):
            raise ConfigError(
                f"{place} seems to be a credential, and Argus keeps one secret only in a header. "
                "If the service takes it there, move it to a header (-H) in the command."
                + f" If it is no secret, add --keep {name}."
                * named
            )
        assigns = any(at or names_credential(key) for key, at in _ASSIGNED.findall(unquote(text)))
        guarded = not _GUARDED_WORDS.isdisjoint(words(name)[-1:]) and len(text) > 3
        private = _is_opaque(text) or assigns or guarded or self._cookies.text(text) != text
        if not (private or doubtful) or self.keeps(name):
            return value
        if len(text.encode()) > _LONGEST_VALUE:
            mend = f"Export a shorter text. If it is not private, --keep {name} writes it down."
            cause = f"{place} may be private, and is too long for a variable."
            self._notes.gap("long_value", cause, mend)
        what = f"{place}, which may be private. If it is not, --keep {name} writes it down"
        return Bound({"env": self._variable(env_name(name), what)})

    def check_name(self, name: str) -> None:
        # A long name such as enableWebSearchV2 has few digits, and words of a usual length.
        is_prose = len(re.findall("[0-9]", name)) <= 2 and len(name) >= 4 * len(words(name))
        is_generated = _is_opaque(name) and not is_prose
        if is_generated or VARIABLE_MARK in name or self._is_credential(name):
            raise ConfigError("has a field whose name may be a secret. Remove that field.")

    def _is_credential(self, text: str) -> bool:
        return bool(_KNOWN_CREDENTIAL.search(text)) or self._credentials.text(text) != text

    def _is_public(self, name: str, value: str) -> bool:
        self.check_name(name)
        if VARIABLE_MARK in value or self._is_credential(value) or names_credential(name):
            return False
        if self.keeps(name) or _PUBLIC.fullmatch(name.lower()):
            return True
        is_plain = _SETTING.fullmatch(value) and not may_be_secret([name], value)
        is_setting = is_plain or words(name)[-1:] in (("version",), ("beta",))
        return bool(is_setting) and not _is_guarded(name) and not _is_opaque(value)

    def _secret_header(self, name: str, value: str) -> dict[str, Any]:
        scheme = _SCHEME.match(value)
        prefix = scheme[0].strip() + " " if scheme else ""
        secret = value[scheme.end() :] if scheme else value
        if name.lower() == "cookie":
            for pair in secret.split(";")[:MAX_HEADERS]:
                if len(cookie := pair.partition("=")[2].strip()) >= 8:
                    self._cookies.add(cookie)
        elif len(secret) >= 8:
            (self._credentials if names_credential(name) else self._cookies).add(secret)
        what = f"the {name} header" + (f', after "{prefix}"' if prefix else "")
        if not names_credential(name):
            what += f". If that is no secret, --keep {name} writes it down"
        own = _VARIABLE.fullmatch(secret)
        usual = "AGENT_API_KEY" if name.lower() == "authorization" else env_name(name)
        variable = own[1] if own else self._variable(usual, what)
        return filled(name=name, secret=env_secret(variable), prefix=prefix)

    def _variable(self, name: str, what: str) -> str:
        if name in self._variables:
            name = f"{name}_{len(self._variables) + 1}"
        self._variables.add(name)
        self._notes.note("export", f"Set ${name} to {what}.")
        return name


def _is_guarded(name: str) -> bool:
    return names_credential(name) or not _GUARDED_WORDS.isdisjoint(words(name))


def _merged(headers: list[tuple[str, str]]) -> dict[str, str]:
    """Each header once, without those that Argus sets itself or that only a browser needs."""
    if len(headers) > MAX_HEADERS:
        raise ConfigError(f"has over {MAX_HEADERS} headers. Remove those that are not needed.")
    merged: dict[str, tuple[str, str]] = {}
    for name, value in headers:
        try:
            lower = check_header_name(name).lower()
        except ValueError:
            continue
        if lower == "cookie" and lower in merged:
            value = f"{merged[lower][1]}; {value}"
        if value and not _NOISE.fullmatch(lower):
            merged[lower] = (name, value)
    return dict(merged.values())
