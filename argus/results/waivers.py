"""Accept known failures for a stated reason, until a stated day."""

import re
from collections.abc import Iterable, Mapping
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, StringConstraints

from argus.core.files import read_config
from argus.core.finding import MADE_PREFIXES
from argus.core.schema import Model, validate
from argus.core.summary import Waiver

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def _checked_day(text: str) -> str:
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        raise ValueError("must be a day written as YYYY-MM-DD.") from None


class _Entry(Model):
    probe: _Text
    reason: _Text
    expires: Annotated[_Text, AfterValidator(_checked_day)]


class _File(Model):
    waivers: list[_Entry]


def load_waivers(
    path: Path, probe_ids: Iterable[str], today: date
) -> tuple[dict[str, Waiver], list[str]]:
    """Return the waivers in force by probe, and a warning for each that is not."""
    document = read_config(path)
    wrapped = {"waivers": document} if isinstance(document, list) else document
    ids = list(probe_ids)
    waivers: dict[str, Waiver] = {}
    warnings = []
    for entry in validate(_File, wrapped, str(path)).waivers:
        matched = [probe_id for probe_id in ids if fnmatchcase(probe_id, entry.probe)]
        if _may_be_made(entry.probe):
            matched.append(entry.probe)
        if entry.expires < today.isoformat():
            warnings.append(f"The waiver for {entry.probe} expired on {entry.expires}.")
        elif not matched:
            warnings.append(f"The waiver for {entry.probe} matches no probe of this run.")
        else:
            waiver: Waiver = {"reason": entry.reason, "expires": entry.expires}
            waivers |= dict.fromkeys(matched, waiver)
    return waivers, warnings


def waiver_for(probe_id: str, waivers: Mapping[str, Waiver]) -> Waiver | None:
    if probe_id in waivers or not probe_id.startswith(MADE_PREFIXES):
        return waivers.get(probe_id)
    return next((own for glob, own in waivers.items() if fnmatchcase(probe_id, glob)), None)


def _may_be_made(glob: str) -> bool:
    """Whether it could match a probe that is made at run time, and so is kept as a glob."""
    start = re.split(r"[*?\[]", glob)[0]
    is_open = start != glob and (start or "/" in glob or glob == "*")
    return any(start.startswith(p) or (is_open and p.startswith(start)) for p in MADE_PREFIXES)
