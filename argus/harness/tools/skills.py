"""Offer the instructions in skills/<name>/SKILL.md, and load one when it is asked for."""

import contextlib
import re

from argus.core.errors import suggest
from argus.harness.jail import ToolError, Workspace
from argus.harness.masking import head
from argus.harness.tools.descriptor import tool

MAX_SKILL_CHARS = 64_000
MAX_SKILLS = 200
MAX_DESCRIPTION_CHARS = 500

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
# Not read as YAML: people write "Use when: ..." unquoted, and still expect their skill to load.
_DESCRIPTION = re.compile(r"^description:(?:[ \t]*[>|][+-]?)?(.*(?:\n[ \t]+.*)*)", re.MULTILINE)


class Skills:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def catalog(self) -> dict[str, str]:
        """Each usable skill's description, by name."""
        found = {}
        for path in sorted(self._workspace.root.glob("skills/*/SKILL.md"))[:MAX_SKILLS]:
            with contextlib.suppress(ToolError, OSError):
                found[path.parent.name] = _description(self._text(path.parent.name))
        return found

    @tool("Load a skill's instructions.", read_only=True, name="A name from the list of skills")
    def use_skill(self, name: str) -> str:
        if name not in (known := self.catalog()):
            raise ToolError(f'There is no skill "{name}". {suggest(name, known)}')
        return head(self._text(name), MAX_SKILL_CHARS)

    def _text(self, name: str) -> str:
        if not _NAME.fullmatch(name):
            raise ToolError(f'"{name}" is not a valid name for a skill.')
        return self._workspace.read_start(f"skills/{name}/SKILL.md", MAX_SKILL_CHARS + 1).strip()


def _description(text: str) -> str:
    front = _FRONT_MATTER.match(text)
    if front and (stated := _DESCRIPTION.search(front[1])):
        line = " ".join(stated[1].split()).strip("'\"")
    else:
        line = text[front.end() if front else 0 :].lstrip("# \n").partition("\n")[0]
    return head(line, MAX_DESCRIPTION_CHARS)
