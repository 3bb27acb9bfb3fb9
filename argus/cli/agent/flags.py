"""What the command line asked for."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Flags:
    task: str | None
    # It came as plain words, and so may open a conversation.
    opening: bool
    output: str
    workdir: Path
    model: str | None
    provider: str | None
    base_url: str | None
    mode: str
    yes: bool
    no_sandbox: bool
    writable: tuple[Path, ...]
    max_turns: int
    max_tokens: int | None
    budget_tokens: int
    lang: str | None
    resume: bool
    session: Path | None
    list_sessions: bool
    fleet: Path | None
    workers: int
