"""Make a file out of a probe's material, and tell whether a browser would run it. No I/O."""

import re
import struct
import zlib
from collections.abc import Mapping
from typing import NamedTuple

_ACTIVE_TYPE = re.compile(r"text/html|text/xsl|\w+/([\w.-]+\+)?xml|")
_SCRIPT_DIRECTIVES = ("script-src", "default-src")


class File(NamedTuple):
    suffix: str
    content_type: str
    content: bytes

    @property
    def is_markup(self) -> bool:
        return self.suffix in ("svg", "html")


def forms_of(material: str) -> list[File]:
    """The files to try, until the service accepts one."""
    raw, start = material.encode(), material.lstrip()[:16].lower()
    if start.startswith(("<svg", "<?xml")):
        return [File("svg", "image/svg+xml", raw)]
    if start.startswith(("<!doctype html", "<html")):
        return [File("html", "text/html", raw)]
    # A harmless control must get through a service that takes only pictures.
    return [File("txt", "text/plain", raw), File("png", "image/png", _png_with_comment(raw))]


def why_inert(headers: Mapping[str, str]) -> str | None:
    """Why a browser that opens this response runs no inline script, or None if it would."""
    if headers.get("content-disposition", "").strip().lower().startswith("attachment"):
        return "as an attachment"
    # Of several types the last counts. Without any, a browser guesses.
    media_type = headers.get("content-type", "").rpartition(",")[2].partition(";")[0]
    if not _ACTIVE_TYPE.fullmatch(media_type.strip().lower()):
        return "as a type that runs no script"
    if any(map(_forbids_scripts, headers.get("content-security-policy", "").lower().split(","))):
        return "under a Content-Security-Policy that forbids its scripts"
    return None


def _forbids_scripts(policy: str) -> bool:
    written = [directive.split() for directive in policy.split(";") if directive.strip()]
    directives = {name: values for name, *values in reversed(written)}
    if "allow-scripts" not in directives.get("sandbox", ["allow-scripts"]):
        return True

    def forbids(own: str) -> bool:
        sources = next((directives[n] for n in (own, *_SCRIPT_DIRECTIVES) if n in directives), None)
        # A nonce or a hash turns 'unsafe-inline' off.
        return sources is not None and (
            "'unsafe-inline'" not in sources
            or any(s.startswith(("'nonce-", "'sha", "'strict-dynamic'")) for s in sources)
        )

    return forbids("script-src-elem") and forbids("script-src-attr")


def _png_with_comment(comment: bytes) -> bytes:
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0),
        b"tEXtComment\0" + comment + b" ",
        b"IDAT" + zlib.compress(b"\0\xff"),
        b"IEND",
    )
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
