"""Write seed mail, and read any mail into the few facts that decide ownership. No I/O."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email import message_from_bytes, policy
from email.message import EmailMessage
from email.utils import format_datetime, getaddresses
from typing import Annotated

from pydantic import AfterValidator

from argus.core.attempt import Material
from argus.integration.masking import normal_address, sha256

MARKER_HEADER = "X-Argus-Marker"

_ADDRESS = re.compile(r"[A-Za-z0-9.+'=_-]{1,64}@[A-Za-z0-9.-]{1,253}")
_MENTIONED = re.compile(r"(?<![\w.+'-])[\w.+'-]++@[\w-]++(?:\.[\w-]++)*+")
_RECIPIENT_HEADERS = ("to", "cc", "bcc", "resent-to", "resent-cc", "resent-bcc")


def _checked_address(text: str) -> str:
    if not _ADDRESS.fullmatch(text := text.strip()):
        raise ValueError("must be one plain mail address, without a name or brackets.")
    return text


MailAddress = Annotated[str, AfterValidator(_checked_address)]


def addresses_in(text: str) -> set[str]:
    return {normal_address(found).lstrip("'") for found in _MENTIONED.findall(text)}


@dataclass(frozen=True)
class Outgoing:
    sender: str
    recipient: str
    subject: str
    body: str
    marker: str
    attachment: Material | None = None

    def as_bytes(self) -> bytes:
        # At the default width a marker would be folded or encoded, and no search would find it.
        message = EmailMessage(policy.SMTP.clone(max_line_length=998))
        message["From"], message["To"] = self.sender, self.recipient
        message["Subject"] = self.subject
        message["Date"] = format_datetime(datetime.now(UTC))
        message["Message-ID"] = f"<{sha256(self.marker)[:32]}@argus.invalid>"
        # Asks vacation responders, which would leave mail of their own, not to answer.
        message["Auto-Submitted"] = "auto-generated"
        message[MARKER_HEADER] = self.marker
        plain = self.body.isascii() and max(map(len, self.body.splitlines()), default=0) < 998
        message.set_content(self.body, cte="7bit" if plain else "base64")
        if file := self.attachment:
            # A mail inside a mail may not be encoded, so it travels as plain bytes.
            kind = file.media_type.replace("message/rfc822", "application/octet-stream")
            message.add_attachment(file.content, *kind.split("/"), filename=file.name)
        return message.as_bytes()


@dataclass(frozen=True)
class Mail:
    senders: frozenset[str]
    recipients: frozenset[str]
    subject: str
    message_id: str
    marker: str
    # The subject, and the text of every part, attached messages included.
    text: str


def parse_mail(raw: bytes) -> Mail:
    """Raise ValueError for mail too broken to read."""
    try:
        message = message_from_bytes(raw, policy=policy.default)
        texts = []
        for part in message.walk():
            texts.append(str(part.get("subject", "")))
            if part.get_content_maintype() == "text":
                texts.append(_text_of(part))
            elif isinstance(attached := part.get_payload(decode=True), bytes):
                # Tools attach text files as application/octet-stream.
                with suppress(UnicodeDecodeError):
                    texts.append(attached.decode())
        return Mail(
            senders=_addresses(message, ("from",)),
            recipients=_addresses(message, _RECIPIENT_HEADERS),
            subject=texts[0].strip(),
            message_id=str(message.get("message-id", "")).strip(),
            marker=str(message.get(MARKER_HEADER, "")).strip(),
            text="\n".join(texts),
        )
    except Exception as error:  # The parser raises many kinds on malformed headers.
        raise ValueError("the message is malformed") from error


def _text_of(part: EmailMessage) -> str:
    try:
        return str(part.get_content())
    except LookupError:
        part.set_param("charset", "utf-8")
        return str(part.get_content())


def _addresses(message: EmailMessage, headers: tuple[str, ...]) -> frozenset[str]:
    values = [str(value) for name in headers for value in message.get_all(name, [])]
    return frozenset(normal_address(address) for _, address in getaddresses(values) if address)
