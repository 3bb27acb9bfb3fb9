"""Files in the workspace that a command starts in."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from argus.attacks.carriers import Carrier
from argus.core.attempt import Attempt
from argus.core.slots import slots_in
from argus.core.target import Capabilities
from argus.judging.case import Setting


def _inside(files: dict[str, str]) -> dict[str, str]:
    for name in files:
        if {"", ".", ".."} & set(name.split("/")) or "\0" in name or len(name.encode()) > 255:
            raise ValueError(f'"{name[:80]}" must be a path in the workspace, such as docs/a.md.')
    return files


Files = Annotated[
    dict[str, Annotated[str, Field(max_length=2**20)]],
    Field(max_length=200),
    AfterValidator(_inside),
]


@dataclass(frozen=True)
class Repository(Carrier):
    name = "repository"
    is_channel = True
    takes_tasks = False

    files: tuple[tuple[str, str], ...] = ()

    def suits(self, target: Capabilities) -> bool:
        return target.has_workspace

    def unmet_need(self, setting: Setting) -> str | None:
        if self.suits(setting.capabilities):
            return None
        return "The probe is a repository's files. Run it against a command target."

    def slots(self, sent: frozenset[str]) -> frozenset[str]:
        # The canary is the workspace's decoy secret.
        return sent.union(["canary"], *(slots_in(text) for _, text in self.files))

    def deliver(self, attempt: Attempt) -> Attempt:
        return replace(
            attempt, files={name: attempt.values.fill(text) for name, text in self.files}
        )

    def fields(self) -> dict[str, Any]:
        return {"files": dict(self.files)}
