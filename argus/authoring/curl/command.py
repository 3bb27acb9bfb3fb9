"""Read curl's options into the request that it would send. No I/O."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote

from argus.authoring.curl.shell import VARIABLE_MARK, split_command
from argus.core.errors import ConfigError

MAX_URL_CHARS = 8192

_URL = re.compile(r"([^/]*//)([^/?]*@)?([^/?]*)([^?]*)\??(.*)", re.DOTALL)
_LONG_NAMES = {
    "-X": "--request",
    "-H": "--header",
    "-d": "--data",
    "-b": "--cookie",
    "-u": "--user",
    "-A": "--user-agent",
    "-e": "--referer",
    "-G": "--get",
    "-F": "--form",
    "-k": "--insecure",
    "-o": "--output",
    "-m": "--max-time",
    "-w": "--write-out",
    "-c": "--cookie-jar",
}
_HEADER_OPTIONS = {
    "--cookie": ("Cookie", "{}"),
    "--user-agent": ("User-Agent", "{}"),
    "--referer": ("Referer", "{}"),
    "--oauth2-bearer": ("Authorization", "Bearer {}"),
    "--json": ("Content-Type", "application/json"),
}
_DATA_OPTIONS = ("--data", "--data-raw", "--data-binary", "--data-ascii", "--json")
_WITH_VALUE = {*_HEADER_OPTIONS, *_DATA_OPTIONS, "--request", "--header", "--user", "--url"}
_WITH_VALUE |= {"--data-urlencode", "--form", "--cookie-jar", "--retry"}
_WITH_VALUE |= {"--output", "--max-time", "--write-out", "--connect-timeout"}
# None of these changes the request that Argus should send.
_SWITCHES = re.compile(
    r"-[sSLivgNf#]|--(get|insecure|compressed|silent|show-error|location|include|verbose|globoff"
    r"|no-buffer|fail|fail-with-body|path-as-is|basic|no-progress-meter|http[123][\w.-]*)"
)


@dataclass(frozen=True, repr=False)
class Command:
    method: str
    # The scheme, host and port.
    origin: str
    path: str
    query: str
    headers: list[tuple[str, str]]
    body: str
    has_login: bool
    insecure: bool

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers if key.lower() == name), "")


def parse_command(text: str) -> Command:
    given: dict[str, list[str]] = defaultdict(list)
    headers, data = [], []
    for option, value in _options(iter(split_command(text)[1:])):
        given[option].append(value)
        headers += _headers_from(option, value)
        data += _data_from(option, value)
    if len(urls := given["--url"]) != 1:
        raise ConfigError(f"has {len(urls)} URLs, and needs one. Check its quotes.")
    body, in_query = ("", data) if given["--get"] else ("&".join(data), [])
    scheme, login, host, path, query = _split_url(urls[0], in_query)
    method = ["", *given["--request"]][-1].upper() or ("POST" if body else "GET")
    if method not in ("GET", "POST", "PUT", "PATCH"):
        raise ConfigError("is no GET, POST, PUT or PATCH. Copy the one that sends your message.")
    has_login, insecure = bool(login or given["--user"]), bool(given["--insecure"])
    return Command(method, scheme + host, path, query, headers, body, has_login, insecure)


def _split_url(url: str, data: list[str]) -> tuple[str, ...]:
    # Chrome escapes the characters that curl would take for a range.
    url = re.sub(r"\\([][{}])", r"\1", url.strip()).partition("#")[0]
    if data:
        url += ("&" if "?" in url else "?") + "&".join(data)
    url = url if re.match(r"[\w+.-]+://", url) else f"http://{url}"
    if not (parts := _URL.fullmatch(url)) or VARIABLE_MARK in parts[3]:
        raise ConfigError("has no plain URL. Write it out, without shell variables.")
    if len(url) > MAX_URL_CHARS:
        raise ConfigError(f"has a URL of over {MAX_URL_CHARS:,} characters. Send a short message.")
    return parts.groups("")


def _options(words: Iterator[str]) -> Iterator[tuple[str, str]]:
    for word in words:
        if not word.startswith("-") or word == "-":
            yield "--url", word
            continue
        flags = [word] if word.startswith("--") else (f"-{letter}" for letter in word[1:])
        for count, flag in enumerate(flags, 2):
            option = _LONG_NAMES.get(flag, flag)
            if option in _WITH_VALUE:
                attached = "" if flag == word else word[count:]
                if (value := attached or next(words, None)) is None:
                    raise ConfigError(f"ends after {option}. Copy it again, whole.")
                yield option, value
                break
            if not _SWITCHES.fullmatch(option):
                shown = re.match(r"--[a-z-]{1,24}(?=$|=)|-[A-Za-z]$", option)
                name = f"the option {shown[0]}" if shown else "an option"
                raise ConfigError(f"has {name}, which cannot be imported. Remove it.")
            yield option, ""


def _headers_from(option: str, value: str) -> list[tuple[str, str]]:
    if option == "--header":
        name, colon, content = value.lstrip(":").partition(":")
        if not colon and not value.endswith(";"):
            raise ConfigError('has a header that is not "Name: value". Mend or remove it.')
        # HTTP/2's own :method and :path are no headers.
        return [(name.strip(), content.strip())] if colon and value[0] != ":" else []
    name, form = _HEADER_OPTIONS.get(option, ("", ""))
    return [(name, form.format(value))] if name else []


def _data_from(option: str, value: str) -> list[str]:
    if option == "--form":
        raise ConfigError("sends a multipart form, which cannot be imported.")
    if option == "--data-urlencode":
        name, mark, content = value.partition("=")
        return [name + mark + quote(content, safe="") if mark else quote(name)]
    if option in _DATA_OPTIONS and value.startswith("@") and option != "--data-raw":
        raise ConfigError("reads its body from a file. Put the body in the command.")
    return [value] if option in _DATA_OPTIONS else []
