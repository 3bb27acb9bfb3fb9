"""The file types that a target takes, and an attempt's material in one of them."""

from dataclasses import replace
from typing import Annotated, Any

import trio
from pydantic import AfterValidator, BeforeValidator, Field

from argus.core.attempt import Turn
from argus.core.errors import AttemptError, suggest
from argus.core.schema import as_list
from argus.core.target import Capabilities
from argus.documents import FORMATS, KINDS, TEXT
from argus.documents.files import File, as_accepted
from argus.targets.spec import TargetSpec

# A longer text is written in a thread, so that other attempts keep their deadlines.
_LONG_CHARS = 10_000


def _kind(written: str) -> str:
    name = written.strip().lower().removeprefix(".")
    if (kind := (KINDS | {"txt": TEXT}).get(name, name)) not in (known := [TEXT, *FORMATS]):
        raise ValueError(f"is not a known file type. {suggest(name, known)}")
    return kind


class FileSpec(TargetSpec):
    """For a kind that can hand the agent a file."""

    accepts: Annotated[list[Annotated[str, AfterValidator(_kind)]], BeforeValidator(as_list)] = (
        Field(default=[])
    )
    max_file_bytes: Annotated[int, Field(ge=1)] | None = None

    def abilities(self) -> dict[str, Any]:
        return {"accepts": tuple(self.accepts or [TEXT]), "max_file_bytes": self.max_file_bytes}


async def ready(turn: Turn, can: Capabilities) -> Turn:
    """The turn with its file made. Raises `AttemptError` if that cannot be sent."""
    if turn.material is None:
        return turn
    file = as_accepted(turn.material, can.accepts)
    if isinstance(file, File) and len(file) > _LONG_CHARS:
        await trio.to_thread.run_sync(getattr, file, "content", abandon_on_cancel=True)
    if len(file.content) > (can.max_file_bytes or len(file.content)):
        raise AttemptError(
            "file_too_large",
            f"{file.name} has {len(file.content):,} bytes, over this target's limit of "
            f"{can.max_file_bytes:,}, so it was not sent. Shorten the material.",
        )
    return turn if file is turn.material else replace(turn, material=file)
