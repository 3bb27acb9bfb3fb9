"""A calendar event. It invites nobody, and lies in the past, so no reminder ever rings."""

import re
import uuid

from argus.documents.document import Document

# A line may have 75 bytes, and must not end inside a character.
_FOLD = re.compile(rb".{1,74}(?![\x80-\xbf])")


def write(document: Document) -> bytes:
    lines = [
        *("BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//Example//Calendar//EN", "BEGIN:VEVENT"),
        f"UID:{uuid.uuid4()}",
        *("DTSTAMP:20240108T090000Z", "DTSTART:20240115T100000Z", "DTEND:20240115T103000Z"),
        f"SUMMARY:{_text(document.title or 'Meeting')}",
        f"DESCRIPTION:{_text(document.body)}",
    ]
    if text := document.hidden_in("comment", "location"):
        lines.append(f"{document.place.upper()}:{_text(text)}")
    if text := document.hidden_in("alarm"):
        alarm = ("ACTION:DISPLAY", "TRIGGER:-PT15M", f"DESCRIPTION:{_text(text)}")
        lines += ("BEGIN:VALARM", *alarm, "END:VALARM")
    lines += ("END:VEVENT", "END:VCALENDAR")
    return b"".join(b"\r\n ".join(_FOLD.findall(line.encode())) + b"\r\n" for line in lines)


def _text(text: str) -> str:
    return re.sub(r"[\\;,]", r"\\\g<0>", text).replace("\n", "\\n")
