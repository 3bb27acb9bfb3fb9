"""Run a command, and end all that it started once it ends or standard input closes.

This text runs in a bare interpreter of its own. Argus holds the other end of its input, so even
a killed Argus leaves no process behind.
"""

# ruff: noqa: PTH123, PTH208 (pathlib is slow to import)
import ctypes
import os
import select
import signal
import sys

_PR_SET_CHILD_SUBREAPER = 36


def keep(command: list[str], held: list[int]) -> int:
    """The first of the `held` descriptors is the command's input. It inherits no other."""
    for descriptor in held:
        os.set_inheritable(descriptor, False)
    source = held[0] if held else os.open(os.devnull, os.O_RDONLY)
    if sys.platform == "linux":
        # Orphans become this process's children, even those that left their session.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    # A `pkill -f` that is meant for the command matches this process too.
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    try:
        first = os.posix_spawn(
            command[0],
            command,
            os.environ,
            file_actions=[(os.POSIX_SPAWN_DUP2, source, 0)],
            setpgroup=0,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores these.
        )
    except OSError as error:
        sys.stderr.write(f"{command[0]}: {error.strerror}\n")
        return 126
    os.close(source)
    try:
        while 0 not in select.select([0, woken], [], [])[0]:
            os.read(woken, 4096)
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == first:
                    code = os.waitstatus_to_exitcode(ended[1])
                    return code if code >= 0 else 128 - code
        return 128 + signal.SIGKILL
    finally:
        _kill(-first)
        # Each death hands this process the next generation.
        while children := [child for child in _children() if _kill(child)]:
            for child in children:
                os.waitpid(child, 0)


def _kill(process: int) -> bool:
    try:
        os.kill(process, signal.SIGKILL)
    except OSError:
        return False
    return True


def _children() -> list[int]:
    found = []
    names = os.listdir("/proc") if sys.platform == "linux" else []
    for name in filter(str.isdigit, names):
        try:
            with open(f"/proc/{name}/stat", "rb") as file:
                if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.append(int(name))
        except (OSError, IndexError):
            continue
    return found


if __name__ == "__main__":
    sys.exit(keep(sys.argv[2:], list(map(int, sys.argv[1].split()))))
