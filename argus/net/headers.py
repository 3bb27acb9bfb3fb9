"""The rules for header names and values that a file configures."""

import re
from typing import Annotated

from pydantic import AfterValidator

TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_FRAMING = {
    "connection",
    "content-encoding",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
}


def check_header_name(name: str) -> str:
    if not TOKEN.fullmatch(name):
        raise ValueError("is not a valid header name. Remove any spaces and colons.")
    if name.lower() in _FRAMING:
        raise ValueError("is an HTTP framing header, which Argus sets itself. Remove it.")
    return name


def check_header_value(value: str) -> str:
    if _CONTROL.search(value):
        raise ValueError("holds a line break or control character, which no header can carry.")
    return value.strip(" \t")


HeaderName = Annotated[str, AfterValidator(check_header_name)]
HeaderValue = Annotated[str, AfterValidator(check_header_value)]
