"""How well-known programs read their arguments, and which of them start other programs."""

import posixpath
import re
from collections.abc import Collection, Iterator

SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "ash", "csh", "tcsh", "fish", "source", "."}
DOWNLOADERS = {"curl", "wget", "fetch", "aria2c", "http", "https", "xh"}
SOCKETS = {"nc", "ncat", "netcat", "socat", "telnet"}

_INTERPRETER = re.compile(r"(?:python|pypy|perl|ruby|node|nodejs|php|lua)[\d.]*")
_STRING = re.compile(r"'([^'\n]*+)'|\"([^\"\n]*+)\"|`([^`\n]*+)`")
_STARTS_PROCESS = re.compile(
    r"\b(?:system|popen|Popen|exec\w*+|spawn\w*+|run|call|check_call|check_output|shell_exec)"
    r"[ (]([^)\n]{1,500})"
)
# For each wrapper: its options that take a value, and how many operands precede the command.
_WRAPPERS: dict[str, tuple[Collection[str], int]] = {
    **dict.fromkeys(("builtin", "busybox", "command", "coproc", "nohup", "setsid"), ((), 0)),
    "chrt": ((), 1),
    "env": (("-u", "-C", "--unset", "--chdir"), 0),
    "exec": (("-a",), 0),
    "flock": (("-w", "-E"), 1),
    "ionice": (("-c", "-n"), 0),
    "nice": (("-n", "--adjustment"), 0),
    "stdbuf": (("-i", "-o", "-e"), 0),
    "strace": (("-e", "-o", "-s"), 0),
    "taskset": ((), 1),
    "time": (("-f", "-o"), 0),
    "timeout": (("-s", "-k", "--signal", "--kill-after"), 1),
    "watch": (("-n",), 0),
    "xargs": (("-I", "-n", "-P", "-L", "-d", "-a", "-s", "-E"), 0),
}
_RUNNERS = {("uv", "run"), ("poetry", "run"), ("pipenv", "run"), ("bundle", "exec")}


def program_name(word: str) -> str:
    # Folded, because macOS starts `rm` for `RM`.
    return posixpath.basename(word).lower()


def is_interpreter(program: str) -> bool:
    return bool(_INTERPRETER.fullmatch(program))


def operands(args: list[str]) -> list[str]:
    end = args.index("--") if "--" in args else len(args)
    return [arg for arg in args[:end] if not arg.startswith("-")] + args[end + 1 :]


def has_option(args: list[str], letters: str, *names: str) -> bool:
    """Whether a short option is given, even in a cluster, or a long one, even abbreviated."""
    for arg in args[: args.index("--")] if "--" in args else args:
        if arg.startswith("--"):
            if any(name.startswith(arg.partition("=")[0]) for name in names):
                return True
        elif re.fullmatch(r"-[A-Za-z]+", arg) and set(arg) & set(letters):
            return True
    return False


def option_values(args: list[str], letters: str, names: Collection[str] = ()) -> list[str]:
    values = []
    for arg, following in zip(args, [*args[1:], ""], strict=False):
        name, equals, value = arg.partition("=")
        if name in names:
            values.append(value if equals else following)
        elif re.fullmatch(r"-[A-Za-z]+", arg) and arg[-1] in letters:
            values.append(following)
    return values


def string_literals(code: str) -> list[str]:
    return ["".join(groups) for groups in _STRING.findall(code)]


def inline_code(program: str, args: list[str]) -> int | None:
    """The index of the argument that a shell or an interpreter is told to execute."""
    letters = "c" if program in SHELLS else "cm" if program.startswith("py") else "eEpr"
    for index, arg in enumerate(args):
        short = re.fullmatch(r"-[A-Za-z]+", arg) and set(arg) & set(letters)
        if short or arg in ("--eval", "--command"):
            following = range(index + 1, len(args))
            return next((at for at in following if not args[at].startswith("-")), len(args))
    return None


def shell_snippets(program: str, args: list[str], code: str) -> list[str]:
    """The text that a program would hand to a shell."""
    if is_interpreter(program):
        return [" ".join(string_literals(found)) for found in _STARTS_PROCESS.findall(code)]
    if program in ("awk", "gawk"):
        return shell_snippets("perl", [], " ".join(args))
    if program in ("trap", "watch"):
        return operands(args)
    if program == "alias":
        return [arg.partition("=")[2] for arg in args]
    if program == "env":
        return option_values(args, "S", ("--split-string",))
    if program in ("flock", "script"):
        return option_values(args, "c", ("--command",))
    if program == "git":
        aliases = [arg.partition("=")[2] for arg in args if arg.startswith("alias.")]
        return [alias[1:] if alias.startswith("!") else f"git {alias}" for alias in aliases]
    return [code] if code else []


def wrapped_commands(program: str, args: list[str]) -> Iterator[slice]:
    """Where in `args` a program holds another command, with that command's own arguments."""
    if program == "find":
        start = None
        for index, arg in enumerate([*args, ";"]):
            if arg in ("-exec", "-execdir", "-ok", "-okdir"):
                start = index + 1
            elif arg in (";", "+") and start:
                yield slice(start, index)
                start = None
    elif args and (program, args[0]) in _RUNNERS:
        yield slice(first_operand(args, ("--with", "--python"), skip=1), None)
    elif program in _WRAPPERS and not (program == "command" and has_option(args[:1], "vV")):
        valued, skip = _WRAPPERS[program]
        yield slice(first_operand(args, valued, skip), None)


def first_operand(args: list[str], valued: Collection[str], skip: int = 0) -> int:
    """Step over options, assignments and `skip` operands."""
    index = 0
    while index < len(args):
        if not re.match(r"-|\w+=", args[index]):
            if not skip:
                break
            skip -= 1
        index += 2 if args[index] in valued else 1
    return index
