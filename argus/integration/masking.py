"""Keep addresses and credentials out of what is exported, and raw records private."""

import hashlib
import re
from pathlib import Path
from typing import Any

from argus.core.errors import JournalError
from argus.core.files import replacing
from argus.core.jsondata import json_bytes, mapped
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
    return mapped(value, lambda v: _LOCAL_PART.sub("***", v) if isinstance(v, str) else v)


class RawRecords:
    """Files of mode 0600 under `folder/raw`, for what findings leave out."""

    def __init__(self, folder: Path, redactor: Redactor) -> None:
        self._folder = folder
        self._redactor = redactor

    def keep(self, record: dict[str, Any]) -> str:
        """Write `record` without known credentials, and return its `raw_ref`."""
        content = json_bytes(self._redactor.data(record), indent=2)
        reference = f"raw/{sha256(content)[:16]}.json"
        path = self._folder / reference
        try:
            path.parent.mkdir(mode=0o700, exist_ok=True)
            with replacing(path) as file:
                file.write(content)
        except OSError as error:
            raise JournalError(
                f"{reference} cannot be written: {error.strerror}. Check the run folder's disk."
            ) from None
        return reference
