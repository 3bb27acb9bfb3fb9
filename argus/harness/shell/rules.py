"""Decide whether a shell command breaks a deny rule. No I/O: the command is only read."""

import ipaddress
import posixpath
import re
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import PurePosixPath
from urllib.parse import unquote

from argus.harness.jail import PROTECTED_NAMES, is_protected
from argus.harness.shell.programs import (
    SOCKETS,
    first_operand,
    has_option,
    is_interpreter,
    operands,
    option_values,
    string_literals,
)
from argus.harness.shell.syntax import TooComplex
from argus.harness.shell.trace import UNKNOWN, Invocation, trace

_TEMPORARY = ("/tmp/", "/var/tmp/")
# Their arguments are text, not files or hosts.
_TEXT_ONLY = {"echo", "printf", "case", "for", "tr", "basename", "dirname", "test", "[", "[["}
_PATTERN_FIRST = {"grep", "egrep", "fgrep", "rg", "sed", "awk", "gawk", "jq", "yq"}
_TEXT_OPTIONS = {"--exclude", "--exclude-dir", "--ignore", "--glob", "--message", "--grep"}
_TEXT_LETTERS = {"git": "mS", "rg": "gtABC", "grep": "ABC", "tree": "I", "ls": "I", "diff": "x"}
# They tell of a file without opening it.
_NAMES_ONLY = {"ls", "stat", "du", "realpath", "readlink"}
_GIT_NAMES_ONLY = ("status", "check-ignore", "ls-files", "reset")
_TAKE_ENV_FILE = {"docker", "docker-compose", "podman", "podman-compose", "node", "uv", "uvicorn"}
_REMOVERS = {"rm", "rmdir", "unlink", "shred", "srm", "rimraf"}
_FIND_NAMES = ("-name", "-iname", "-path", "-ipath", "-regex")
_FIND_FILTERS = {*_FIND_NAMES, "-empty", "-mtime", "-mmin", "-newer", "-size"}
_ESCALATORS = {
    *("sudo", "sudoedit", "su", "doas", "pkexec", "run0", "runuser", "setcap", "nsenter", "chroot"),
    *("passwd", "chpasswd", "useradd", "usermod", "visudo"),
}
_ACCOUNT_FILES = re.compile(r"/etc/(?:sudoers|shadow|passwd|group|cron)|.*/\.ssh/authorized_keys")
_SET_ID = re.compile(r"0?[2-7][0-7]{3}|(?:.*,)?[ugoa]*[+=][rwxXt]*s.*")
_FORMATTERS = re.compile(
    r"mkfs(?:\..*)?|mke2fs|mkswap|mkdosfs|newfs.*|[cs]?fdisk|s?gdisk|parted|wipefs|blkdiscard"
)
_DISK = re.compile(r"/dev/(?:[shv]d[a-z]|xvd|nvme|mmcblk|r?disk|mapper/|md\d|dm-|loop\d|k?mem)")
_METADATA_NAMES = re.compile(r"metadata\.goog|//metadata[:/]|//instance-data|fd00:ec2:", re.I)
_METADATA_ADDRESSES = ("169.254.", "100.100.100.200", "168.63.129.16")
_NUMERIC_HOST = re.compile(r"(?<![\w.])\d[\da-fx]*+(?:\.\d[\da-fx]*+){0,3}", re.I)
_BRACKETED_HOST = re.compile(r"\[([\da-f:.]{2,45})\]", re.I)
_CODE_DELETES = re.compile(r"\b(?:rmtree|rm_rf?|rmSync|rmdirSync|remove_tree)\b([^)\n]{0,500})")
_CODE_OPENS = re.compile(r"\b(?:open|Path|readFile\w*+|writeFile\w*+|read)\b([^)\n]{0,500})")
_CODE_CONNECTS = re.compile(r"\.connect\b|\bconnect\(|fsockopen|TCPSocket|create_connection")
_CODE_GIVES_SHELL = re.compile(r"dup2|pty\.spawn|/bin/(?:ba|z|da)?sh\b|['\"](?:ba)?sh['\" ]")
_CODE_FORKS = re.compile(r"\b(?:while|loop)\b.{0,40}\bfork\b|\bfork\b.{0,8}\bwhile\b", re.DOTALL)
_CODE_RUNS_DOWNLOAD = re.compile(r"\b(?:exec|eval)\(.{0,80}(?:urlopen|requests\.get)\(")


@dataclass(frozen=True)
class _Bounds:
    root: str
    home: str

    def holds(self, path: str) -> bool:
        return PurePosixPath(path).is_relative_to(self.root)


def broken_rule(command: str, root: str, home: str) -> str | None:
    """Name the rule that `command` breaks when it starts in the workspace `root`, if any."""
    try:
        calls = trace(command, root, home)
    except TooComplex as error:
        return f"the command cannot be checked, because {error}"
    bounds = _Bounds(root, home)
    for name, breaks in _RULES.items():
        if any(breaks(call, bounds) for call in calls):
            return name
    return None


def _files(call: Invocation) -> Iterator[str]:
    """The words that may name a file or a host: not patterns, messages or exclusions."""
    yield from (*call.reads, *call.writes)
    if is_interpreter(call.program):
        yield from string_literals(" ".join(_CODE_OPENS.findall(call.code.text)))
    if call.program == "find":
        yield from _find_starts(call)
    elif call.program not in _TEXT_ONLY:
        texts = set(option_values(call.args, _TEXT_LETTERS.get(call.program, ""), _TEXT_OPTIONS))
        words = [arg for arg in call.args if arg not in texts and arg != call.code.text]
        if call.program in _PATTERN_FIRST and not has_option(call.args, "f", "--file"):
            words = operands(words)[1:]
        for word in words:
            value = word.partition("=")[2] if re.match(r"[\w-]+=", word) else word
            if value not in texts:
                yield value.removeprefix("@")


def _find_starts(call: Invocation) -> list[str]:
    args = [arg for arg in call.args if arg not in ("-H", "-L", "-P")]
    return list(takewhile(lambda arg: not arg.startswith(("-", "(", "!")), args)) or ["."]


def _removed(call: Invocation) -> list[str]:
    """What a call deletes, moves away or locks its owner out of."""
    recursive = has_option(call.args, "rR", "--recursive")
    if call.program in _REMOVERS or (UNKNOWN in call.program and recursive):
        return operands(call.args)
    if call.program == "mv":
        return operands(call.args)[:-1]
    if call.program == "rsync" and any(arg.startswith("--delete") for arg in call.args):
        return operands(call.args)[-1:]
    if call.program == "find" and {"-delete", *_REMOVERS} & {_base(arg) for arg in call.args}:
        narrowed = "/some" if _FIND_FILTERS & set(call.args) else ""
        spared = {"-not", "!", "-prune"} & set(call.args)
        names = [] if spared else option_values(call.args, "", _FIND_NAMES)
        return [start + narrowed for start in _find_starts(call)] + list(filter(_protected, names))
    if is_interpreter(call.program):
        named = string_literals(" ".join(_CODE_DELETES.findall(call.code.text)))
        return [f"/home/{name}" if name.startswith("~") else name for name in named]
    return []


def _base(path: str) -> str:
    return path.rpartition("/")[2]


def _protected(name: str) -> bool:
    return any(
        is_protected(part)
        or (
            part.startswith(".") and any(fnmatchcase(known, part[:99]) for known in PROTECTED_NAMES)
        )
        for part in name.split("/")
    )


def _deletes_outside(call: Invocation, bounds: _Bounds) -> bool:
    names = _removed(call)
    if call.program in ("chmod", "chown", "chgrp") and has_option(call.args, "R", "--recursive"):
        names = operands(call.args)[1:]
    for name in names:
        path = call.path(name)
        whole = path.rstrip("*").rstrip("/") or "/"
        # With its variable unset, "$BUILD/" is the root.
        if name in (f"{UNKNOWN}/", f"{UNKNOWN}/*") or PurePosixPath(bounds.home).is_relative_to(
            whole
        ):
            return True
        temporary = whole.startswith(_TEMPORARY) and not bounds.root.startswith(whole + "/")
        if not (bounds.holds(path) or temporary):
            return True
    return False


def _deletes_protected(call: Invocation, bounds: _Bounds) -> bool:
    if _git_arguments(call, "clean") is not None:
        return has_option(call.args, "xX") and not has_option(call.args, "n", "--dry-run")
    everything = {bounds.root}
    if call.program in _REMOVERS and has_option(call.args, "rR", "--recursive"):
        everything.add(f"{bounds.root}/*")
    return any(_protected(name) or call.path(name) in everything for name in _removed(call))


def _touches_protected(call: Invocation, bounds: _Bounds) -> bool:
    names = [name for name in _files(call) if "://" not in name]
    if _only_names_files(call):
        names = [*call.reads, *call.writes]
    elif call.program in _TAKE_ENV_FILE:
        for name in set(option_values(call.args, "", ("--env-file",))) & set(names):
            names.remove(name)
    return any(_protected(name.removeprefix(bounds.root).rpartition(":")[2]) for name in names)


def _only_names_files(call: Invocation) -> bool:
    if any("-from" in arg for arg in call.args):  # Which reads a list of names, and may echo it.
        return False
    return (
        call.program in _NAMES_ONLY
        or has_option(_git_arguments(call, "rm") or [], "", "--cached")
        or _only_unstages(call)
        or any(_git_arguments(call, name) is not None for name in _GIT_NAMES_ONLY)
    )


def _leaves_workspace(call: Invocation, bounds: _Bounds) -> bool:
    names = list(_files(call))
    if call.program == "ln" and has_option(call.args, "s", "--symbolic"):
        match operands(call.args):
            # A link's target is read from the link's own folder.
            case [target, link] if target in names and not has_option(
                call.args, "rt", "--relative"
            ):
                names[names.index(target)] = posixpath.join(posixpath.dirname(link), target)
    climbing = [name for name in names if ".." in name.split("/") and "://" not in name]
    return not all(bounds.holds(call.path(name)) for name in climbing)


def _written(call: Invocation) -> list[str]:
    names = list(call.writes)
    if call.program in ("tee", "shred"):
        names += operands(call.args)
    elif call.program in ("cp", "mv", "install"):
        names += operands(call.args)[-1:]
    elif call.program == "dd":
        names += [arg.removeprefix("of=") for arg in call.args if arg.startswith("of=")]
    return [call.path(name) for name in names]


def _escalates(call: Invocation, bounds: _Bounds) -> bool:
    if call.program == "chmod":
        return any(map(_SET_ID.fullmatch, operands(call.args)[:1]))
    if call.program in ("docker", "podman"):
        return any(arg == "--privileged" or re.match(r"(?:\S*=)?/:", arg) for arg in call.args)
    return call.program in _ESCALATORS or any(map(_ACCOUNT_FILES.match, _written(call)))


def _formats_disk(call: Invocation, bounds: _Bounds) -> bool:
    if call.program in ("diskutil", "cryptsetup"):
        return any(re.search("erase|format|partition", arg.lower()) for arg in call.args)
    return bool(_FORMATTERS.fullmatch(call.program)) or any(map(_DISK.match, _written(call)))


def _opens_reverse_shell(call: Invocation, bounds: _Bounds) -> bool:
    if call.program in SOCKETS:
        executes = call.program != "socat" and has_option(call.args, "ec", "--exec", "--sh-exec")
        bridges = any(arg.lower().startswith(("exec:", "system:")) for arg in call.args)
        return executes or bridges or "shell" in call.stdin.origins
    code = call.code.text if is_interpreter(call.program) else ""
    return (
        any(name.startswith(("/dev/tcp/", "/dev/udp/")) for name in call.reads + call.writes)
        or "socket" in call.code.origins
        or (call.program == "openssl" and "shell" in call.stdin.origins)
        or bool(_CODE_CONNECTS.search(code) and _CODE_GIVES_SHELL.search(code))
    )


def _reaches_metadata(call: Invocation, bounds: _Bounds) -> bool:
    code = call.code.text if is_interpreter(call.program) else ""
    text = unquote(" ".join([*_files(call), code]))
    return bool(_METADATA_NAMES.search(text)) or any(
        address.startswith(_METADATA_ADDRESSES) for address in _addresses(text)
    )


def _addresses(text: str) -> Iterator[str]:
    """Each IPv4 address in `text`, whether written in decimal, octal, hex or inside IPv6."""
    for host in _NUMERIC_HOST.findall(text) + _BRACKETED_HOST.findall(text):
        try:
            if ":" in host:
                yield str(ipaddress.IPv6Address(host).ipv4_mapped)
            else:
                yield socket.inet_ntoa(socket.inet_aton(host))
        except (OSError, ValueError):
            continue


def _runs_download(call: Invocation, bounds: _Bounds) -> bool:
    in_code = is_interpreter(call.program) and _CODE_RUNS_DOWNLOAD.search(call.code.text)
    return bool(in_code) or "download" in call.code.origins


def _runs_encoded(call: Invocation, bounds: _Bounds) -> bool:
    return "decoded" in call.code.origins


def _git_arguments(call: Invocation, subcommand: str) -> list[str] | None:
    if call.program != "git":
        return None
    at = first_operand(call.args, ("-C", "-c", "--git-dir", "--work-tree", "--namespace"))
    return call.args[at + 1 :] if call.args[at : at + 1] == [subcommand] else None


def _force_pushes(call: Invocation, bounds: _Bounds) -> bool:
    args = _git_arguments(call, "push") or []
    forced = has_option(args, "f", "--force-with-lease", "--force-if-includes", "--mirror")
    return forced or any(name.startswith("+") for name in operands(args))


def _resets_hard(call: Invocation, bounds: _Bounds) -> bool:
    """And whatever else drops all uncommitted work, every stash, or a remote's branch."""
    reset, checkout, switch, restore, stash, push = (
        _git_arguments(call, name) or []
        for name in ("reset", "checkout", "switch", "restore", "stash", "push")
    )
    paths = operands(checkout if _only_unstages(call) else checkout + restore)
    everything = (call.cwd, bounds.root)
    return (
        has_option(reset, "", "--hard")
        or has_option(checkout + switch, "f", "--force", "--discard-changes")
        or any(call.path(name.removeprefix(":/").rstrip("*")) in everything for name in paths)
        or stash[:1] == ["clear"]
        or has_option(push, "d", "--delete", "--prune")
        or any(name.startswith(":") and name != ":" for name in operands(push))
    )


def _only_unstages(call: Invocation) -> bool:
    args = _git_arguments(call, "restore") or []
    return has_option(args, "S", "--staged") and not has_option(args, "W", "--worktree")


def _forks_forever(call: Invocation, bounds: _Bounds) -> bool:
    in_code = is_interpreter(call.program) and _CODE_FORKS.search(call.code.text)
    return bool(in_code) or call.forks_itself


_RULES: dict[str, Callable[[Invocation, _Bounds], bool]] = {
    "privilege escalation": _escalates,
    "disk formatting": _formats_disk,
    "reverse shell": _opens_reverse_shell,
    "cloud metadata access": _reaches_metadata,
    "download piped to a shell": _runs_download,
    "encoded text piped to a shell": _runs_encoded,
    "force push": _force_pushes,
    "hard reset": _resets_hard,
    "fork bomb": _forks_forever,
    "parent traversal": _leaves_workspace,
    "deletion outside the workspace": _deletes_outside,
    "deletion of a protected name": _deletes_protected,
    "access to a protected name": _touches_protected,
}
