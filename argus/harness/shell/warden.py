"""Open, link and rename files on behalf of a command, by rules about their names.

A mount guards only what exists when a command starts. So the kernel hands each such call to this
program (see seccomp_unotify(2)), which is the sandbox's first process. It makes the call itself, on
the very file that it checked: the caller could change a path between a check and its own call.

It runs in a bare interpreter of its own, and can import only `warden_rules` of Argus.
"""

# ruff: noqa: PTH110, PTH114, PTH115, PTH116, PTH118, PTH120, PTH123, PTH211 (for speed)
from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import marshal
import os
import re
import signal
import stat
import struct
import sys
import threading
import time
from collections.abc import Callable

from argus.harness.shell.warden_rules import MAX_READ, Foreground, Rules, refuse, start_of

TYPE_CHECKING = False  # `typing` is slow to import, and each command waits for this program.
if TYPE_CHECKING:
    from typing import NoReturn

# For each machine: its audit number, and those of seccomp, mount, prctl and the calls to hand over.
_MACHINES = {
    "x86_64": (
        *(0xC000003E, 317, 165, 157),
        {2: "open", 85: "creat", 257: "openat", 82: "rename", 264: "renameat", 316: "renameat2"}
        | {86: "link", 265: "linkat", 88: "symlink", 266: "symlinkat"},
    ),
    "aarch64": (
        *(0xC00000B7, 277, 40, 167),
        {56: "openat", 38: "renameat", 276: "renameat2", 37: "linkat", 36: "symlinkat"},
    ),
}
# Other ways to a file, which programs do without: io_uring, open_tree, fsopen and openat2.
_WITHDRAWN = (425, 428, 430, 437)
_FIRST_UNKNOWN_CALL = 467
_RECEIVE, _REPLY, _REPLY_WITH_FILE = 0xC0502100, 0xC0182101, 0x40182103
_SET_FLAGS, _SAME_CORE = 0x40082104, 1
_HERE, _FOLLOW_LINK, _EXCHANGE = -100, 0x400, 2
# Which argument of a call has its flags.
_FLAGS_AT = {"open": 1, "openat": 2}
_WRITING = os.O_ACCMODE | os.O_TRUNC | os.O_CREAT
_PR_SET_DUMPABLE = 4

# An editor saves a `.env` under some other name first. This is how long it has to rename that.
_SAVING_S = 0.2
_OWN_PROCESS = re.compile(r"^/proc/(?:self|thread-self)(?=/)|^/dev(?=/fd/)")
# What `ps` reads of any process.
_LISTED = ("/stat", "/statm", "/status", "/cmdline")
_STREAMS = {"/dev/stdin": "/dev/fd/0", "/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}

_libc = ctypes.CDLL(None, use_errno=True)
# For copying a path out of the caller's memory. Each pair is an address and a size.
_buffer = ctypes.create_string_buffer(4096)
_ours, _theirs = ((ctypes.c_ulong * 2)(ctypes.addressof(_buffer), 4096) for _ in range(2))
_NONE, _ONE = ctypes.c_ulong(0), ctypes.c_ulong(1)


class Drafts:
    """What a command is writing to vetted files. Each is installed once it has been closed."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self.open: dict[int, str] = {}

    def begin(self, path: str, text: bytes) -> str:
        self.open[draft := os.memfd_create("draft")] = path
        os.write(draft, text)
        return f"/proc/self/fd/{draft}"

    def finish(self) -> None:
        for draft in list(self.open):
            try:
                # The command's descriptor has this lock until its last copy is closed.
                fcntl.flock(draft, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            with contextlib.suppress(OSError):
                self._rules.install(self.open.pop(draft), os.pread(draft, MAX_READ, 0))
            os.close(draft)


class Turns:
    """One change at a time in a session's sandboxes, or two could pass each other's check."""

    def __init__(self, file: str) -> None:
        self._file, self._thread = os.open(file, os.O_RDONLY), threading.Lock()

    def __enter__(self) -> None:
        self._thread.acquire()
        fcntl.flock(self._file, fcntl.LOCK_EX)

    def __exit__(self, *_: object) -> None:
        fcntl.flock(self._file, fcntl.LOCK_UN)
        self._thread.release()


class Call:
    """One system call of another process. Its methods take that call's own arguments."""

    def __init__(
        self, listener: int, number: int, process: int, rules: Rules, drafts: Drafts
    ) -> None:
        self._listener, self._number, self._process = listener, number, process
        self._rules, self._drafts = rules, drafts
        self._held: list[int] = []

    def answer(self, work: Callable[..., None], *arguments: int) -> None:
        try:
            work(*arguments)
        except (OSError, OverflowError, RecursionError) as error:
            with contextlib.suppress(OSError):  # The caller has gone.
                self._reply(getattr(error, "errno", None) or errno.EIO)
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
        self._open(self._path(at, name), flags & 0x7FFFFFFF | os.O_NOCTTY, mode)

    def renameat2(self, old_at: int, old: int, new_at: int, new: int, flags: int, *_: int) -> None:
        source, was = self._entry(self._path(old_at, old))
        target, real = self._entry(self._path(new_at, new))
        self._settled(*self._pin(source.rstrip("/"), os.O_NOFOLLOW))
        self._rules.check_move(was, real)
        if flags & _EXCHANGE:
            self._settled(*self._pin(target.rstrip("/"), os.O_NOFOLLOW))
            self._rules.check_move(real, was)
        _checked(_libc.renameat2(_HERE, os.fsencode(source), _HERE, os.fsencode(target), flags))
        self._rules.note(real)
        self._reply()

    def linkat(self, old_at: int, old: int, new_at: int, new: int, flags: int, *_: int) -> None:
        follow = 0 if flags & _FOLLOW_LINK else os.O_NOFOLLOW
        file, was = self._pin(self._path(old_at, old), follow)
        target, real = self._entry(self._path(new_at, new))
        self._rules.check_move(was := self._settled(file, was)[0], real, linking=True)
        _checked(_libc.linkat(_HERE, file.encode(), _HERE, os.fsencode(target), _FOLLOW_LINK))
        self._rules.note(was)
        self._rules.note(real)
        self._reply()

    def symlinkat(self, target: int, at: int, name: int, *_: int) -> None:
        entry, real = self._entry(self._path(at, name))
        self._rules.check_symlink(text := self._text(target), real)
        os.symlink(text, entry)
        self._reply()

    def _open(self, path: str, flags: int, mode: int) -> None:
        try:
            file, real = self._pin(path, flags & os.O_NOFOLLOW)
        except FileNotFoundError:
            if not flags & os.O_CREAT:
                raise
            return self._create(path, flags, mode)
        if flags & os.O_CREAT and flags & os.O_EXCL:
            raise OSError(errno.EEXIST, "")
        flags &= ~os.O_NOFOLLOW
        real, kind = self._settled(file, real)
        if real == "/dev/tty":
            file = self._terminal()
        elif flags & (os.O_ACCMODE | os.O_TRUNC):
            self._rules.check_write(real)
            if flags & os.O_ACCMODE != os.O_WRONLY and self._rules.stand_in(real, file) is not None:
                refuse()
            if self._rules.is_vetted(real):
                return self._draft(real, self._rules.stand_in(real, file) or start_of(file), flags)
            self._rules.note(real)
        elif kind != stat.S_IFDIR and (shown := self._rules.stand_in(real, file)) is not None:
            self._held.append(copy := os.memfd_create("stand-in"))
            os.write(copy, shown)
            file = f"/proc/self/fd/{copy}"
        if kind != stat.S_IFIFO:
            return self._give(file, flags)
        # Opening a pipe waits for its other end, which has to come through here too.
        later = Call(self._listener, self._number, self._process, self._rules, self._drafts)
        later._held, self._held = self._held, []
        return threading.Thread(target=later.answer, args=[later._give, file, flags]).start()

    def _create(self, path: str, flags: int, mode: int) -> None:
        entry, real = self._entry(path)
        if entry.endswith("/"):
            raise OSError(errno.EISDIR, "")
        if os.path.islink(entry) and not flags & os.O_EXCL:
            return self._open(os.path.join(os.path.dirname(real), os.readlink(entry)), flags, mode)
        self._rules.check_write(real, blind=flags & os.O_ACCMODE == os.O_WRONLY)
        umask = start_of(f"/proc/{self._process}/status").partition(b"\nUmask:")[2].split()[0]
        mode &= 0o7777 & ~int(umask, 8)
        self._rules.note(real)
        if not self._rules.is_vetted(real):
            return self._give(entry, flags | os.O_NOFOLLOW, mode)
        os.mknod(entry, stat.S_IFREG | mode)
        return self._draft(real, b"", flags)

    def _draft(self, path: str, text: bytes, flags: int) -> None:
        draft = self._drafts.begin(path, text)
        self._held.append(opened := os.open(draft, flags & ~(os.O_EXCL | os.O_NOFOLLOW)))
        fcntl.flock(opened, fcntl.LOCK_EX)
        self._hand(opened, flags)

    def _terminal(self) -> str:
        """The caller's own, which a program such as `expect` has given it."""
        device = int(start_of(f"/proc/{self._process}/stat").rpartition(b")")[2].split()[4])
        return f"/dev/pts/{os.minor(device)}" if device else "/dev/tty"

    def _settled(self, file: str, real: str) -> tuple[str, int]:
        """Its real path and its kind, once whoever is saving it has had the time to name it."""
        facts = os.stat(file)
        kind, wait = stat.S_IFMT(facts.st_mode), facts.st_ctime + _SAVING_S - time.time()
        if wait > 0 and kind == stat.S_IFREG and self._rules.may_be_a_draft(real, facts.st_ctime):
            time.sleep(min(wait, _SAVING_S))
            real = _real(file)
        return real, kind

    def _entry(self, path: str) -> tuple[str, str]:
        """A path whose folder can no longer be swapped for another, and its real path."""
        folder, name = os.path.split(path.rstrip("/"))
        if name in ("", ".", ".."):
            refuse()
        pinned, real = self._pin(folder, os.O_DIRECTORY)
        # A last slash stays, so that `mv file absent/` fails as it should.
        return f"{pinned}/{name}{'/' * path.endswith('/')}", os.path.join(real, name)

    def _pin(self, path: str, flags: int) -> tuple[str, str]:
        """A path that leads to the same file whatever is renamed, and its real path."""
        self._held.append(os.open(path, os.O_PATH | flags))
        real = _real(file := f"/proc/self/fd/{self._held[-1]}")
        # A link such as /proc/mounts leads to whoever follows it, and this memory is not theirs.
        inner = real.startswith("/proc/") and re.match(r"/proc/(\d+)(?:/task/\d+)?(/.*)", real)
        if inner and inner[2] not in _LISTED and os.path.exists(f"/proc/self/task/{inner[1]}"):
            return self._pin(f"/proc/{self._process}{inner[2]}", flags)
        return file, real

    def _path(self, at: int, address: int) -> str:
        path, own, at = self._text(address), f"/proc/{self._process}", ctypes.c_int(at).value
        if not path:
            raise OSError(errno.ENOENT, "")
        if path.startswith("/"):
            return _OWN_PROCESS.sub(own, _STREAMS.get(path, path))
        return f"{own}/cwd/{path}" if at == _HERE else f"{own}/fd/{at}/{path}"

    def _text(self, address: int) -> str:
        _theirs[0] = address
        _checked(size := _libc.process_vm_readv(self._process, _ours, _ONE, _theirs, _ONE, _NONE))
        if len(text := _buffer.value) >= size:
            raise OSError(errno.ENAMETOOLONG, "")
        return os.fsdecode(text)

    def _give(self, path: str, flags: int, mode: int = 0) -> None:
        self._held.append(opened := os.open(path, flags, mode))
        self._hand(opened, flags)

    def _hand(self, opened: int, flags: int) -> None:
        reply = struct.pack("QIIII", self._number, 2, opened, 0, flags & os.O_CLOEXEC)
        fcntl.ioctl(self._listener, _REPLY_WITH_FILE, reply)

    def _reply(self, error: int = 0) -> None:
        fcntl.ioctl(self._listener, _REPLY, struct.pack("QqiI", self._number, 0, -error, 0))


def _real(file: str) -> str:
    return os.readlink(file).removesuffix(" (deleted)")


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _listen(audit: int, seccomp: int, mount: int, prctl: int, calls: dict[int, str]) -> int:
    """Filter this thread and its children. Returns where their calls arrive."""
    load, if_equal, if_at_least, if_any, give = 0x20, 0x15, 0x35, 0x45, 0x06
    allow, hand_over, missing = 0x7FFF0000, 0x7FC00000, 0x50000 | errno.ENOSYS
    steps = [(load, 0, 0, 4), (if_equal, 1, 0, audit), (give, 0, 0, missing), (load, 0, 0, 0)]
    steps += [(if_at_least, 0, 1, _FIRST_UNKNOWN_CALL), (give, 0, 0, missing)]
    # A process that hid its memory, as `ssh-agent` does, could open nothing. So that has no effect.
    steps += [(if_equal, 0, 4, prctl), (load, 0, 0, 16), (if_equal, 0, 1, _PR_SET_DUMPABLE)]
    steps += [(give, 0, 0, 0x50000), (give, 0, 0, allow)]
    for number, name in calls.items():
        if name in _FLAGS_AT:  # With these flags, it gives no file's content.
            steps += [(if_equal, 0, 4, number), (load, 0, 0, 16 + 8 * _FLAGS_AT[name])]
            steps += [(if_any, 0, 1, os.O_PATH | os.O_DIRECTORY), (give, 0, 0, allow)]
            steps += [(give, 0, 0, hand_over)]
    for number in (*calls, mount, *_WITHDRAWN):
        steps += [(if_equal, 0, 1, number), (give, 0, 0, hand_over if number in calls else missing)]
    steps.append((give, 0, 0, allow))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    # With the second flag no signal breaks off a call that is being made. Linux 5.19 has it.
    listener: int = _libc.syscall(seccomp, 1, 8 | 32, program)
    return listener if listener >= 0 else _checked(_libc.syscall(seccomp, 1, 8, program))


def _serve(
    listener: int, calls: dict[int, str], rules: Rules, drafts: Drafts, turn: Turns
) -> NoReturn:
    with contextlib.suppress(OSError):  # It saves waking another core. Linux 6.6 has it.
        fcntl.ioctl(listener, _SET_FLAGS, _SAME_CORE)
    while True:
        try:
            notice = fcntl.ioctl(listener, _RECEIVE, bytes(80))
            number, process, _, kind, _, _, *arguments = struct.unpack("QIIiIQ6q", notice)
            call, name = Call(listener, number, process, rules, drafts), calls[kind]
            if name in _FLAGS_AT and not (arguments[_FLAGS_AT[name]] & _WRITING or drafts.open):
                call.answer(getattr(call, name), *arguments)
                continue
            with turn:
                drafts.finish()
                call.answer(getattr(call, name), *arguments)
        except (FileNotFoundError, InterruptedError):  # The caller has gone.
            pass


def main(rules: Rules, command: list[str]) -> None:
    drafts, turn = Drafts(rules), Turns(__file__)
    # Now the command can neither signal this process nor look into it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    started: list[int] = []

    def start() -> None:
        try:
            started.append(_listen(*_MACHINES[os.uname().machine]))
            defaults = (signal.SIGPIPE, signal.SIGXFSZ)  # Python ignores these.
            started.append(os.posix_spawn(command[0], command, os.environ, setsigdef=defaults))
        except (OSError, KeyError) as error:
            os.write(2, f"This system cannot guard a background process: {error}\n".encode())
            os._exit(126)

    def end() -> NoReturn:
        while (ended := os.wait())[0] != first:
            pass
        code = os.waitstatus_to_exitcode(ended[1])
        with turn:
            drafts.finish()
            os._exit(code if code >= 0 else 128 - code)

    # The filter stays with the thread that set it.
    (starter := threading.Thread(target=start)).start()
    starter.join()
    listener, first = started
    threading.Thread(target=end, daemon=True).start()
    os.umask(0)
    try:
        _serve(listener, _MACHINES[os.uname().machine][-1], rules, drafts, turn)
    finally:
        os._exit(126)


if __name__ == "__main__":
    with open(sys.argv[1], "rb") as rule_file:
        given = marshal.load(rule_file) | {"began": float(sys.argv[2])}
    # The clock that stamps files runs a little behind.
    main((Rules if given["lasting"] else Foreground)(given, given["began"] - 0.02), sys.argv[3:])
