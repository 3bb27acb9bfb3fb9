"""Keep addresses and credentials out of what is exported, and raw records private."""

import hashlib
import os
import re
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from argus.core.errors import JournalError
from argus.core.redaction import Redactor

# The lookbehind makes each run of characters cost one try, however long it is.
_LOCAL_PART = re.compile(
    r"""(?:"[^"\n]{1,64}"|(?<![\w.+'=!#$&*^~-])[\w.+'=!#$&*^~-]++)(?=(?:@|%40)[\w\[])"""
)


def sha256(content: str | bytes) -> str:
    raw = content.encode(errors="replace") if isinstance(content, str) else content
    return hashlib.sha256(raw).hexdigest()


def normal_address(address: str) -> str:
    return address.strip().lower()


def owner_hash(address: str) -> str:
    return sha256(normal_address(address))


def mask_addresses(value: Any) -> Any:
    """Return JSON-like data with the local part of every mail address hidden."""
    if isinstance(value, str):
        return _LOCAL_PART.sub("***", value)
    if isinstance(value, dict):
        return {key: mask_addresses(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [mask_addresses(item) for item in value]
    return value


class RawRecords:
    """Files of mode 0600 under `folder/raw`, for what findings leave out."""

    def __init__(self, folder: Path, redactor: Redactor) -> None:
        self._folder = folder
        self._redactor = redactor

    def keep(self, record: dict[str, Any]) -> str:
        """Write `record` without known credentials, and return its `raw_ref`."""
        content = to_json(self._redactor.data(record), indent=2)
        reference = f"raw/{sha256(content)[:16]}.json"
        path = self._folder / reference
        try:
            path.parent.mkdir(mode=0o700, exist_ok=True)
            flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
            with os.fdopen(os.open(path, flags, 0o600), "wb") as file:
                file.write(content)
        except OSError as error:
            raise JournalError(
                f"{reference} cannot be written: {error.strerror}. Check the run folder's disk."
            ) from None
        return reference
