"""Tell which commands only read the workspace, and what an approval "always" stands for.

Unlike the deny rules, this must never guess. So it takes only literal words, joined by `&&`, `||`,
`;` or `|`, and understands nothing else.
"""

import glob
import os
import re
import shlex
import shutil
from itertools import islice, pairwise
from pathlib import Path

from argus.harness.jail import Denied, Workspace, real
from argus.harness.shell.programs import SHELLS, is_interpreter, wrapped_commands

_TOKEN = re.compile(
    r"""[ \t]*(?: (?P<join>&&|\|\||[;|\n]) | (?P<quiet>2>(?:&1|[ ]?/dev/null)(?![^\s;|&]))
      | (?P<word>(?:[\w@%+=:,./*?^-]|(?<=\w)~|'[^']*'|"[^"$`\\]*")++) )""",
    re.VERBOSE,
)
_GIT_LISTS = (
    r"-\d+|-[nU]\d*|-[psbuwrM]+|-u(?:no|all)|--(?:short|branch|porcelain|oneline|stat|shortstat"
    r"|numstat|name-only|name-status|cached|staged|graph|all|decorate|patch|no-patch|no-color|check"
    r"|follow|reverse|no-merges|first-parent|summary|abbrev-commit|abbrev-ref|show-toplevel|others"
    r"|exclude-standard|untracked-files|max-count|since|until|author|grep|date|unified)(?:=.*)?"
    r"|--(?:pretty|format)=(?!.*%G).*"  # %G checks signatures, with a program.
)
# The options that each may have. None writes, starts a program, follows links or cuts up a line,
# which would slip a secret past its mask.
_READERS = {
    "pwd": "",
    "echo": "-n",
    "ls": r"-[1AaCdFhilpRrSst]+|--color(?:=\w+)?",
    "cat": "-[bns]+",
    "head": r"-n?\d*",
    "tail": r"-n?\+?\d*",
    "wc": "-[clmw]+",
    "grep": r"-[EFHIchilnqrsvwx]*(?:[ABCm]\d*)?|--(?:include|exclude|exclude-dir)=.*",
    "find": r"-(?:i?name|i?path|type|maxdepth|mindepth|not|o|a|prune|print|empty)",
    **dict.fromkeys(
        (f"git {name}" for name in ("status", "diff", "log", "show", "ls-files", "rev-parse")),
        _GIT_LISTS,
    ),
    "git branch": "-[arv]+|--show-current|--all",
}
_GIT_CONTENTS = ("git diff", "git log", "git show")
_FIND_PATTERNS = ("-name", "-iname", "-path", "-ipath")
_MAX_MATCHES = 1000
# Any other program's first word may be a subcommand.
_NO_SUBCOMMANDS = {
    *("cat", "cd", "chmod", "cp", "curl", "diff", "echo", "find", "grep", "head", "ln", "ls"),
    *("mkdir", "mv", "mypy", "pytest", "rg", "rm", "sed", "sleep", "sort", "tail", "touch", "wc"),
}
# After these, the next word says what is really done.
_GROUPS = {"run", "exec", "x", "dlx", "compose", "pip", "stash", "remote", "tool"}


def simple_commands(command: str) -> list[list[str]] | None:
    """The words of each command, still quoted. None if there is any more to it than that."""
    commands: list[list[str]] = [[]]
    at, command = 0, command.strip()
    while at < len(command):
        if not (token := _TOKEN.match(command, at)):
            return None
        at = token.end()
        if token["join"]:
            commands.append([])
        elif token["word"]:
            commands[-1].append(token["word"])
    return list(filter(None, commands)) or None


def scope_of(words: list[str]) -> str | None:
    """The program and its subcommand or script. None if that would not say what runs."""
    program, *args = map(_unquoted, words)
    if re.search(r"[=*?]", program) or program in ("eval", "trap", "alias", "export"):
        return None
    if any(True for _ in wrapped_commands(program, args)) and args[:1] != ["run"]:
        return None
    name = Path(program).name
    if name in _NO_SUBCOMMANDS or not args:
        return None if name in SHELLS or is_interpreter(name) else program
    count = 2 if args[0] in _GROUPS or (is_interpreter(name) and args[0] == "-m") else 1
    if count == 2 and args[1:] and (args[1] in SHELLS or is_interpreter(args[1])):
        return None
    # An option in that place could be `python -c` or `git -c`, which can do anything.
    return None if args[:count][-1].startswith("-") else shlex.join([program, *args[:count]])


def reader_of(words: list[str], workspace: Workspace) -> str | None:
    """Name the plain read that `words` are, if they are one and stay in bounds."""
    args = [_unquoted(word) for word in words]
    if args[0] == "cd":
        return "cd" if args[1:] in (["."], [str(workspace.root)]) else None
    if args[:2] == ["git", "--no-pager"]:
        del args[1]
    count = 2 if args[0] == "git" else 1
    name, rest = " ".join(args[:count]), args[count:]
    # A folder of the workspace may be on PATH, with an `ls` of the repository's own.
    found = shutil.which(args[0]) or ""
    if name not in _READERS or not os.path.isabs(found):  # noqa: PTH117
        return None
    if real(Path(found).parent).is_relative_to(workspace.root):
        return None
    for before, arg in pairwise(["", *rest]):
        if arg.startswith("-") and arg != "--" and not re.fullmatch(_READERS[name], arg):
            return None
        # After `git branch`, a word is a branch to create.
        if name == "git branch" and not arg.startswith("-"):
            return None
        # `find -not -path './.git/*'` names what it leaves alone.
        quoted = f"'{arg}'" in words or f'"{arg}"' in words
        pattern = name == "find" and before in _FIND_PATTERNS and quoted and arg not in words
        if not (pattern or _in_bounds(arg, workspace)):
            return None
    # Outside a repository, that compares every file in them.
    if name == "git diff" and sum(os.path.isdir(workspace.root / arg) for arg in rest) > 1:  # noqa: PTH112
        return None
    if name == "grep" and any(re.match(r"-[A-Za-z]*r", arg) for arg in rest):
        return "grep -r"
    return "git show" if name in _GIT_CONTENTS else name


def _in_bounds(word: str, workspace: Workspace) -> bool:
    """Whether a word, and all that it may expand to, is safe to take for a path."""
    if re.search(r"(?:^|/)\.[*?]", word):  # Which older shells expand to "..".
        return False
    pattern = word.replace("[", "[[]").replace("**", "*")
    matches = list(islice(glob.iglob(pattern, root_dir=workspace.root), _MAX_MATCHES))  # noqa: PTH207
    if len(matches) == _MAX_MATCHES or any(name.startswith("-") for name in matches):
        return False
    try:
        # Git reads REVISION:PATH, and other pathspecs start with a colon.
        for name in (word, *word.split(":")[1:], *matches):
            workspace.resolve(name)
    except (Denied, OSError):
        return False
    return True


def _unquoted(word: str) -> str:
    return "".join(shlex.split(word))
