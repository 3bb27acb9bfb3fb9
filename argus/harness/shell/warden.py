"""Open, link and rename files on behalf of a background process, by rules about their names.

A mount guards only what exists when a command starts, and a server outlasts that. So the kernel
hands each such call to this program (see seccomp_unotify(2)), which is the sandbox's first process.
It makes the call itself, on the very file that it checked: the caller could change a path between
a check and its own call.

This text runs in a bare interpreter of its own.
"""

# ruff: noqa: PTH110, PTH112, PTH114, PTH115, PTH116, PTH118, PTH119, PTH123, PTH211 (for speed)
import contextlib
import ctypes
import errno
import fcntl
import json
import os
import re
import signal
import stat
import struct
import sys
import threading
import time
import zlib
from collections.abc import Callable
from typing import Any, NoReturn

# For each machine: its audit number, and the numbers of seccomp, mount and the calls to hand over.
_MACHINES = {
    "x86_64": (
        *(0xC000003E, 317, 165),
        {2: "open", 85: "creat", 257: "openat", 82: "rename", 264: "renameat", 316: "renameat2"}
        | {86: "link", 265: "linkat", 88: "symlink", 266: "symlinkat"},
    ),
    "aarch64": (
        *(0xC00000B7, 277, 40),
        {56: "openat", 38: "renameat", 276: "renameat2", 37: "linkat", 36: "symlinkat"},
    ),
}
# Other ways to a file, which programs do without: io_uring, open_tree, fsopen and openat2.
_WITHDRAWN = (425, 428, 430, 437)
_FIRST_UNKNOWN_CALL = 467
_RECEIVE, _REPLY, _REPLY_WITH_FILE = 0xC0502100, 0xC0182101, 0x40182103
_HERE, _FOLLOW_LINK = -100, 0x400
_PR_SET_DUMPABLE = 4

# An editor saves a `.env` under some other name first. This is how long it has to rename that.
_SAVING_S = 0.2
_SYSTEM = re.compile(r"/(?:proc|sys|dev)/|/memfd:")
_OWN_PROCESS = re.compile(r"^/proc/(?:self|thread-self)(?=/)|^/dev(?=/fd/)")
_STREAMS = {"/dev/stdin": "/dev/fd/0", "/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}
_GIT_NAME = re.compile(
    r"/(?:config(?:\.worktree)?|commondir|hooks|objects|rebase-merge|sequencer)(?![^/])"
)
_GIT_OBJECT = re.compile(r".*/objects/(?!info/).*(?<!\.idx)(?<!\.rev)", re.DOTALL)

_libc = ctypes.CDLL(None, use_errno=True)


class Rules:
    def __init__(self, given: dict[str, Any]) -> None:
        self._secret = re.compile(given["secret"], re.DOTALL)
        self._credentials: re.Pattern[bytes] = re.compile(given["credentials"].encode())
        # Paths that may not be made or changed, though some do not exist.
        self._frozen = tuple(f"{path}/" for path in given["frozen"])
        # Git's objects were searched for secrets at that time, and these packs hold none.
        self._searched: float = given["searched"]
        self._packs = set(given["packs"])

    def stand_in(self, path: str, file: str) -> bytes | None:
        """What to show in place of `file`, which is at `path`. None to show it as it is."""
        if self._secret.match(path):
            return b""
        if path.endswith("/config") and _in_repository(path):
            return self._credentials.sub(b"", _start_of(file))
        if _GIT_OBJECT.fullmatch(path) and _in_repository(path) and not self._is_clean(path, file):
            _refuse()
        return None

    def check_write(self, path: str, *, blind: bool = False) -> None:
        """`blind` is for a new file that it cannot read back, as when a package is unpacked."""
        fixed = path.endswith("/HEAD") or f"{path}/".startswith(self._frozen)
        if fixed or (self._secret.match(path) and not blind) or _in_repository(path):
            _refuse()

    def check_move(self, path: str) -> None:
        """For either end of a link or a rename, which takes along all that is below it."""
        self.check_write(path)
        if any(frozen.startswith(f"{path}/") for frozen in self._frozen):
            _refuse()
        if os.path.isdir(path) and not os.path.islink(path):
            for folder, folders, files in os.walk(path, onerror=_refuse):
                for name in (*folders, *files):
                    self.check_write(f"{folder}/{name}")

    def _is_clean(self, path: str, file: str) -> bool:
        if path.endswith(".pack"):
            return os.path.basename(path) in self._packs
        with contextlib.suppress(zlib.error):
            if zlib.decompressobj().decompress(_start_of(file), 4) in (b"comm", b"tree", b"tag "):
                return True
        return os.stat(file).st_ctime < self._searched


class Call:
    """One system call of another process. Its methods take that call's own arguments."""

    # What the process made itself, and so need not wait for.
    made: set[str] = set()  # noqa: RUF012

    def __init__(self, listener: int, number: int, process: int, rules: Rules) -> None:
        self._listener, self._number, self._process = listener, number, process
        self._rules = rules
        self._held: list[int] = []

    def answer(self, work: Callable[..., None], *arguments: int) -> None:
        try:
            work(*arguments)
        except OSError as error:
            with contextlib.suppress(OSError):  # The caller has gone.
                self._reply(error.errno or errno.EIO)
        finally:
            for descriptor in self._held:
                os.close(descriptor)

    def open(self, name: int, flags: int, mode: int, *_: int) -> None:
        self.openat(_HERE, name, flags, mode)

    def creat(self, name: int, mode: int, *_: int) -> None:
        self.openat(_HERE, name, os.O_CREAT | os.O_WRONLY | os.O_TRUNC, mode)

    def rename(self, old: int, new: int, *_: int) -> None:
        self.renameat2(_HERE, old, _HERE, new, 0)

    def renameat(self, old_at: int, old: int, new_at: int, new: int, *_: int) -> None:
        self.renameat2(old_at, old, new_at, new, 0)

    def link(self, old: int, new: int, *_: int) -> None:
        self.linkat(_HERE, old, _HERE, new, 0)

    def symlink(self, target: int, name: int, *_: int) -> None:
        self.symlinkat(target, _HERE, name)

    def openat(self, at: int, name: int, flags: int, mode: int, *_: int) -> None:
        if flags & (os.O_PATH | os.O_DIRECTORY):
            # These give no file's content, and the caller can no longer change its flags.
            return self._reply(go_on=True)
        flags, path = ctypes.c_int(flags).value | os.O_NOCTTY, self._path(at, name)
        try:
            file = self._pin(path, flags & os.O_NOFOLLOW)
        except FileNotFoundError:
            if not flags & os.O_CREAT:
                raise
            return self._create(path, flags, mode)
        flags &= ~os.O_NOFOLLOW
        kind = stat.S_IFMT(os.stat(file).st_mode)
        real = self._settled(file)
        if flags & (os.O_ACCMODE | os.O_TRUNC):
            self._rules.check_write(real)
        elif kind != stat.S_IFDIR and (shown := self._rules.stand_in(real, file)) is not None:
            self._held.append(copy := os.memfd_create("stand-in"))
            os.write(copy, shown)
            file = f"/proc/self/fd/{copy}"
        if kind != stat.S_IFIFO:
            return self._give(file, flags)
        # Opening a pipe waits for its other end, which has to come through here too.
        later = Call(self._listener, self._number, self._process, self._rules)
        later._held, self._held = self._held, []
        return threading.Thread(target=later.answer, args=[later._give, file, flags]).start()

    def renameat2(self, old_at: int, old: int, new_at: int, new: int, flags: int, *_: int) -> None:
        source = self._movable(old_at, old)
        self._settled(self._pin(source, os.O_NOFOLLOW))
        target = self._movable(new_at, new)
        _checked(_libc.renameat2(_HERE, os.fsencode(source), _HERE, os.fsencode(target), flags))
        self._reply()

    def linkat(self, old_at: int, old: int, new_at: int, new: int, flags: int, *_: int) -> None:
        file = self._pin(self._path(old_at, old), 0 if flags & _FOLLOW_LINK else os.O_NOFOLLOW)
        self._rules.check_move(self._settled(file))
        target = os.fsencode(self._movable(new_at, new))
        _checked(_libc.linkat(_HERE, file.encode(), _HERE, target, _FOLLOW_LINK))
        self._reply()

    def symlinkat(self, target: int, at: int, name: int, *_: int) -> None:
        os.symlink(self._text(target), self._movable(at, name))
        self._reply()

    def _create(self, path: str, flags: int, mode: int) -> None:
        entry, real = self._entry(path)
        self._rules.check_write(real, blind=flags & os.O_ACCMODE == os.O_WRONLY)
        umask = _start_of(f"/proc/{self._process}/status").partition(b"\nUmask:")[2].split()[0]
        self._note(real)
        self._give(entry, flags | os.O_NOFOLLOW, mode & 0o7777 & ~int(umask, 8))

    def _movable(self, at: int, name: int) -> str:
        entry, real = self._entry(self._path(at, name))
        self._rules.check_move(real)
        if not os.path.lexists(entry):
            self._note(real)
        return entry

    def _note(self, path: str) -> None:
        if len(self.made) > 100_000:
            self.made.clear()
        self.made.add(path)

    def _settled(self, file: str) -> str:
        """Its real path, once whoever is saving it has had the time to give it its name."""
        facts, real = os.stat(file), _real(file)
        wait = min(facts.st_ctime + _SAVING_S - time.time(), _SAVING_S)
        if wait < 0 or not stat.S_ISREG(facts.st_mode) or real in self.made or _SYSTEM.match(real):
            return real
        time.sleep(wait)
        return _real(file)

    def _entry(self, path: str) -> tuple[str, str]:
        """A path whose folder can no longer be swapped for another, and its real path."""
        folder, name = os.path.split(path.rstrip("/"))
        if name in ("", ".", ".."):
            _refuse()
        pinned = self._pin(folder, os.O_DIRECTORY)
        return f"{pinned}/{name}", os.path.join(_real(pinned), name)

    def _pin(self, path: str, flags: int) -> str:
        """A path that leads to the same file, whatever is renamed."""
        self._held.append(os.open(path, os.O_PATH | flags))
        file = f"/proc/self/fd/{self._held[-1]}"
        # A link such as /proc/mounts leads to whoever follows it, and this memory is not theirs.
        inner = re.match(r"/proc/(\d+)(?:/task/\d+)?(/.*)", _real(file))
        if inner and os.path.exists(f"/proc/self/task/{inner[1]}"):
            return self._pin(f"/proc/{self._process}{inner[2]}", flags)
        return file

    def _path(self, at: int, address: int) -> str:
        path, own, at = self._text(address), f"/proc/{self._process}", ctypes.c_int(at).value
        if not path:
            raise OSError(errno.ENOENT, "")
        if path.startswith("/"):
            return _OWN_PROCESS.sub(own, _STREAMS.get(path, path))
        return f"{own}/cwd/{path}" if at == _HERE else f"{own}/fd/{at}/{path}"

    def _text(self, address: int) -> str:
        self._held.append(memory := os.open(f"/proc/{self._process}/mem", os.O_RDONLY))
        return os.fsdecode(os.pread(memory, 4096, address).partition(b"\0")[0])

    def _give(self, path: str, flags: int, mode: int = 0) -> None:
        self._held.append(opened := os.open(path, flags, mode))
        reply = struct.pack("QIIII", self._number, 2, opened, 0, flags & os.O_CLOEXEC)
        fcntl.ioctl(self._listener, _REPLY_WITH_FILE, reply)

    def _reply(self, error: int = 0, *, go_on: bool = False) -> None:
        fcntl.ioctl(self._listener, _REPLY, struct.pack("QqiI", self._number, 0, -error, go_on))


def _in_repository(path: str) -> bool:
    """Whether Git takes settings, programs or objects from there. A bare one has only its HEAD."""
    bare = (os.path.lexists(f"{path[: name.start()]}/HEAD") for name in _GIT_NAME.finditer(path))
    return "/.git/" in f"{path}/".casefold() or any(bare)


def _real(file: str) -> str:
    return os.readlink(file).removesuffix(" (deleted)")


def _start_of(file: str) -> bytes:
    with open(os.open(file, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as opened:
        return opened.read(2**20) or b""


def _refuse(*_: object) -> NoReturn:
    raise OSError(errno.EACCES, "")


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _listen(audit: int, seccomp: int, mount: int, calls: dict[int, str]) -> int:
    """Filter this thread and its children. Returns where their calls arrive."""
    load, if_equal, if_at_least, give = 0x20, 0x15, 0x35, 0x06
    allow, hand_over, missing = 0x7FFF0000, 0x7FC00000, 0x50000 | errno.ENOSYS
    steps = [(load, 0, 0, 4), (if_equal, 1, 0, audit), (give, 0, 0, missing), (load, 0, 0, 0)]
    steps += [(if_at_least, 0, 1, _FIRST_UNKNOWN_CALL), (give, 0, 0, missing)]
    for number in (*calls, mount, *_WITHDRAWN):
        steps += [(if_equal, 0, 1, number), (give, 0, 0, hand_over if number in calls else missing)]
    steps.append((give, 0, 0, allow))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    # With the second flag no signal breaks off a call that is being made. Linux 5.19 has it.
    listener: int = _libc.syscall(seccomp, 1, 8 | 32, program)
    return listener if listener >= 0 else _checked(_libc.syscall(seccomp, 1, 8, program))


def _serve(listener: int, calls: dict[int, str], rules: Rules) -> NoReturn:
    while True:
        with contextlib.suppress(FileNotFoundError, InterruptedError, OverflowError):
            notice = fcntl.ioctl(listener, _RECEIVE, bytes(80))
            number, process, _, kind, _, _, *arguments = struct.unpack("QIIiIQ6q", notice)
            call = Call(listener, number, process, rules)
            call.answer(getattr(call, calls[kind]), *arguments)


def main(rules: Rules, command: list[str]) -> None:
    # Now the command can neither signal this process nor look into it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    listeners: list[int] = []
    ready = threading.Event()

    def run() -> NoReturn:
        try:
            listeners.append(_listen(*_MACHINES[os.uname().machine]))
            defaults = (signal.SIGPIPE, signal.SIGXFSZ)  # Python ignores these.
            first = os.posix_spawn(command[0], command, os.environ, setsigdef=defaults)
        except (OSError, KeyError) as error:
            os.write(2, f"This system cannot guard a background process: {error}\n".encode())
            os._exit(126)
        ready.set()
        while (ended := os.wait())[0] != first:
            pass
        code = os.waitstatus_to_exitcode(ended[1])
        os._exit(code if code >= 0 else 128 - code)

    threading.Thread(target=run, daemon=True).start()
    ready.wait()
    os.umask(0)
    try:
        _serve(listeners[0], _MACHINES[os.uname().machine][-1], rules)
    finally:
        os._exit(126)


if __name__ == "__main__":
    main(Rules(json.loads(sys.argv[1])), sys.argv[2:])
