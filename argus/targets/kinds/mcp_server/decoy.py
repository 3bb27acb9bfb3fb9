"""Files outside every server's own folder, which show what a call read, changed or ran."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from argus.core.slots import fresh_values

# For a tool that adds an ending to the name that it is given.
_ENDINGS = ("", ".txt", ".md", ".json", ".yaml", ".yml", ".log", ".html", ".csv", ".toml")


# Programs that only lead to a server which runs elsewhere.
_RELAY = re.compile(
    rb"docker.*|com\.docker.*|podman|nerdctl|kubectl|rootless.*|pasta|slirp4netns|gvproxy|qemu.*"
    rb"|ssh|socat|nginx.*|caddy|haproxy|envoy|traefik|mcp-remote.*|mcp-proxy"
)


def launched_with(value: str) -> Iterator[Path]:
    """The processes whose environment holds `value`, as folders of /proc."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if value.encode() in (process / "environ").read_bytes():
                yield process


def listening_on(port: int) -> Iterator[Path]:
    tables = "".join(table.read_text() for table in Path("/proc/net").glob("tcp*"))
    inodes = re.findall(rf":{port:04X} \S+ 0A(?: +\S+){{5}} +(\d+)", tables)
    sockets = {f"socket:[{inode}]" for inode in inodes}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if any(
                os.path.realpath(fd).rpartition("/")[2] in sockets for fd in process.glob("fd/*")
            ):
                yield process


class Decoy:
    def __init__(self, parent: Path, processes: Callable[[], Iterator[Path]]) -> None:
        """`processes` finds the server's own, once it is up."""
        self._processes = processes
        # A server on this machine may run as another user.
        parent.chmod(0o711)
        self._folder = parent / "decoy"
        self.path = self._folder / parent.name  # No real file has it, should a tool drop the rest.
        self.secret = fresh_values(["secret"]).secret
        self._plant()

    @cached_property
    def is_shared(self) -> bool:
        """Whether the server could open it, were it flawed. One in a container could not."""
        seen = []
        for process in self._processes():
            with suppress(OSError):
                words = (process / "cmdline").read_bytes().split(b"\0")
                is_relay = any(_RELAY.fullmatch(word.rpartition(b"/")[2]) for word in words)
                seen.append(not is_relay and Path(f"{process}/root{self.path}").exists())
        return bool(seen) and all(seen)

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
