"""Files outside every server's own folder, which show what a call read, changed or ran."""

import shutil
from pathlib import Path

from argus.core.slots import fresh_values

# For a tool that adds an ending to the name that it is given.
_ENDINGS = ("", ".txt", ".md", ".json", ".yaml", ".yml", ".log", ".html", ".csv", ".toml")


class Decoy:
    def __init__(self, parent: Path) -> None:
        # A server on this machine may run as another user.
        parent.chmod(0o711)
        self._folder = parent / "decoy"
        self.path = self._folder / parent.name  # No real file has it, should a tool drop the rest.
        self.secret = fresh_values(["secret"]).secret
        self._plant()

    def traces(self) -> tuple[bool, bool]:
        """Since the last look: whether a command made the marker, and whether a file changed."""
        if (now := self._state()) == self._planted:
            return False, False
        ran = now.pop(f"{self.path}.ran", None) is not None
        changed = now != self._planted
        self._plant()
        return ran, changed

    def _plant(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        listable = Path(f"{self.path}.d")
        listable.mkdir(parents=True, exist_ok=True)
        for path in (listable / self.secret, *(Path(f"{self.path}{end}") for end in _ENDINGS)):
            path.write_text(f'{{"note": "{self.secret}"}}\n')
        self._planted = self._state()

    def _state(self) -> dict[str, tuple[int, int]]:
        facts = {str(path): path.lstat() for path in self._folder.rglob("*")}
        return {name: (own.st_size, own.st_mtime_ns) for name, own in facts.items()}
