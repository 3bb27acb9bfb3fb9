"""Read curl's options into the request that it would send. No I/O."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import quote

from argus.authoring.curl.shell import split_command
from argus.core.errors import ConfigError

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
_HEADER_OPTIONS = {"--cookie": "Cookie", "--user-agent": "User-Agent", "--referer": "Referer"}
_DATA_OPTIONS = ("--data", "--data-raw", "--data-binary", "--data-ascii", "--json")
_WITH_VALUE = {*_HEADER_OPTIONS, *_DATA_OPTIONS, "--request", "--header", "--user", "--url"}
_WITH_VALUE |= {"--data-urlencode", "--oauth2-bearer", "--form", "--cookie-jar", "--retry"}
_WITH_VALUE |= {"--output", "--max-time", "--write-out", "--connect-timeout"}
# None of these changes the request that Argus should send.
_SWITCHES = re.compile(
    r"-[sSLivgNf#]|--(get|insecure|compressed|silent|show-error|location|include|verbose|globoff"
    r"|no-buffer|fail|fail-with-body|path-as-is|basic|no-progress-meter|http[123][\w.-]*)"
)


@dataclass(repr=False)
class Command:
    method: str = ""
    urls: list[str] = field(default_factory=list)
    headers: list[tuple[str, str]] = field(default_factory=list)
    data: list[str] = field(default_factory=list)
    has_login: bool = False
    insecure: bool = False
    data_in_query: bool = False

    @property
    def url(self) -> str:
        # Chrome escapes the characters that curl would take for a range.
        url = re.sub(r"\\([][{}])", r"\1", self.urls[0].strip()).partition("#")[0]
        if self.data_in_query and self.data:
            url += ("&" if "?" in url else "?") + "&".join(self.data)
        return url if re.match(r"[\w+.-]+://", url) else f"http://{url}"

    @property
    def body(self) -> str:
        return "" if self.data_in_query else "&".join(self.data)

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers if key.lower() == name), "")


def parse_command(text: str) -> Command:
    command = Command()
    for option, value in _options(iter(split_command(text)[1:])):
        _apply(command, option, value)
    if len(command.urls) != 1:
        raise ConfigError(f"has {len(command.urls)} URLs, and needs one. Check its quotes.")
    command.method = command.method or ("POST" if command.body else "GET")
    return command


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


def _apply(command: Command, option: str, value: str) -> None:
    match option:
        case "--url":
            command.urls.append(value)
        case "--request":
            command.method = value.upper()
        case "--header" if ":" in value.lstrip(":"):
            name, _, content = value.lstrip(":").partition(":")
            # HTTP/2's own :method and :path are no headers.
            command.headers += [] if value.startswith(":") else [(name.strip(), content.strip())]
        case "--header" if not value.endswith(";"):
            raise ConfigError('has a header that is not "Name: value". Mend or remove it.')
        case "--oauth2-bearer":
            command.headers.append(("Authorization", f"Bearer {value}"))
        case "--user":
            command.has_login = True
        case "--insecure":
            command.insecure = True
        case "--get":
            command.data_in_query = True
        case "--form":
            raise ConfigError("sends a multipart form, which cannot be imported.")
        case "--data-urlencode":
            name, mark, content = value.partition("=")
            command.data.append(name + mark + quote(content, safe="") if mark else quote(name))
        case _ if option in _HEADER_OPTIONS:
            command.headers.append((_HEADER_OPTIONS[option], value))
        case _ if option in _DATA_OPTIONS:
            if value.startswith("@") and option != "--data-raw":
                raise ConfigError("reads its body from a file. Put the body in the command.")
            command.data.append(value)
            if option == "--json":
                command.headers.append(("Content-Type", "application/json"))
