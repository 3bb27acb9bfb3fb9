"""Work out what a shell command would start, through variables, wrappers and nested shells.

Nothing is run. What cannot be known beforehand is written as `UNKNOWN`.
"""

import posixpath
import re
from dataclasses import dataclass, field, replace

from argus.harness.shell.programs import (
    DOWNLOADERS,
    SHELLS,
    SOCKETS,
    inline_code,
    is_interpreter,
    operands,
    option_values,
    program_name,
    shell_snippets,
    wrapped_commands,
)
from argus.harness.shell.syntax import (
    MAX_NESTING,
    Command,
    Part,
    Script,
    TooComplex,
    Word,
    expand_braces,
    literal,
    parse,
    unescape,
)

UNKNOWN = "\ufffc"
MAX_COMMAND_CHARS = 100_000
MAX_PROGRAMS = 2000
# Variables can double at each assignment, so the work is bounded apart from the input.
_MAX_EXPANDED_CHARS = 20 * MAX_COMMAND_CHARS

_BREAK = "\0"
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)\+?=(.*)", re.DOTALL)
_DECLARATIONS = {"export", "declare", "local", "readonly", "typeset"}
_DECODERS = {"base64", "base32", "xxd", "rev", "uudecode"}


@dataclass(frozen=True)
class Data:
    """What flows through a pipe, a variable or a file."""

    text: str = UNKNOWN
    # Any of "download", "socket", "decoded" and "shell".
    origins: frozenset[str] = frozenset()


@dataclass
class Invocation:
    program: str
    args: list[str]
    cwd: str
    stdin: Data
    # The files of its redirections.
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    # Program text that it would execute.
    code: Data = Data("")
    forks_itself: bool = False

    def path(self, name: str) -> str:
        return "/" + posixpath.normpath(posixpath.join(self.cwd, name)).lstrip("/")


def trace(command: str, root: str, home: str) -> list[Invocation]:
    if len(command) > MAX_COMMAND_CHARS:
        raise TooComplex(f"it is longer than {MAX_COMMAND_CHARS:,} characters")
    tracer = _Tracer(root, home)
    tracer.script(parse(command), Data())
    return tracer.seen


class _Tracer:
    def __init__(self, root: str, home: str) -> None:
        self.seen: list[Invocation] = []
        self._home = home
        self._cwd = self._previous_cwd = root
        self._variables = {"HOME": Data(home), "IFS": Data(" "), "SHELL": Data("sh")}
        self._files: dict[str, Data] = {}
        self._defining: list[str] = []
        self._depth = 0
        self._expanded = 0

    def script(self, script: Script, stdin: Data, *, subshell: bool = False) -> Data:
        cwd, outputs = self._cwd, []
        for pipeline in script:
            flowing = stdin
            for command in pipeline:
                flowing = self._command(command, flowing)
            outputs.append(flowing)
        if subshell:
            self._cwd = cwd
        return _join(outputs, "\n")

    def _command(self, command: Command, stdin: Data) -> Data:
        call = Invocation("", [], self._cwd, stdin)
        for operator, word in command.redirects:
            self._redirect(call, operator, word)
        if command.body is None:
            output = self._start(call, self._arguments(command.words, call.stdin), command.forked)
        else:
            self.seen.append(call)
            self._defining.append(literal(command.words[0]) if command.words else "")
            output = self.script(command.body, call.stdin, subshell=command.subshell)
            self._defining.pop()
        self._files |= {call.path(name): output for name in call.writes if name != "/dev/null"}
        self._counted(call.stdin)
        return self._counted(output)

    def _redirect(self, call: Invocation, operator: str, word: Word) -> None:
        target = self._value(word, call.stdin)
        if operator == "<<<":
            call.stdin = target
        elif operator == "<":
            call.reads.append(target.text)
            call.stdin = self._content(call, target)
        elif not (operator.endswith("&") and target.text.rstrip("-").isdigit()):
            call.writes.append(target.text)

    def _arguments(self, words: list[Word], stdin: Data) -> list[Data]:
        arguments: list[Data] = []
        for word in words:
            assigning = not arguments or arguments[0].text in _DECLARATIONS
            if assigning and _ASSIGNMENT.match(word[0].text):
                self._assign(self._value(word, stdin))
                continue
            value = self._value(word, stdin, split=True)
            has_braces = any("{" in part.text and not part.quoted for part in word)
            for text in filter(None, value.text.split(_BREAK)) if value.text else [""]:
                forms = expand_braces(text) if has_braces else [text]
                arguments += [self._counted(Data(form, value.origins)) for form in forms]
        return arguments

    def _assign(self, assignment: Data) -> None:
        if found := _ASSIGNMENT.match(assignment.text):
            value = self._home + found[2][1:] if found[2].partition("/")[0] == "~" else found[2]
            self._variables[found[1]] = Data(value, assignment.origins)

    def _value(self, word: Word, stdin: Data, *, split: bool = False) -> Data:
        pieces = [self._counted(self._part(part, stdin)) for part in word]
        for index, part in enumerate(word):
            if split and not part.quoted and not part.text:
                pieces[index] = replace(
                    pieces[index], text=re.sub(r"\s+", _BREAK, pieces[index].text)
                )
        value = _join(pieces, "")
        if word and not word[0].quoted and word[0].text.startswith("~"):
            user, slash, rest = value.text[1:].partition("/")
            return replace(value, text=(f"/home/{user}" if user else self._home) + slash + rest)
        return value

    def _part(self, part: Part, stdin: Data) -> Data:
        if part.script is not None:
            return self.script(part.script, stdin, subshell=True)
        if part.variable is None:
            return Data(part.text)
        default = self._value(part.default, stdin)
        if part.variable == "PWD":
            return Data(self._cwd)
        if found := re.match(r":?[-=](.+)", default.text):
            return self._variables.get(part.variable, replace(default, text=found[1]))
        return self._variables.get(part.variable, Data())

    def _counted(self, data: Data) -> Data:
        self._expanded += len(data.text) + 1
        if self._expanded > _MAX_EXPANDED_CHARS:
            raise TooComplex("its variables and substitutions expand too far")
        return data

    def _start(self, call: Invocation, arguments: list[Data], forked: bool = False) -> Data:
        """Record one program and everything that it starts, and return its output."""
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise TooComplex(f"it nests more than {MAX_NESTING} levels deep")
        if len(self.seen) >= MAX_PROGRAMS:
            raise TooComplex(f"it starts more than {MAX_PROGRAMS:,} programs")
        self.seen.append(call)
        output = call.stdin
        if arguments:
            call.program = program_name(arguments[0].text)
            call.args = [argument.text for argument in arguments[1:]]
            call.forks_itself = forked and arguments[0].text in filter(None, self._defining)
            call.code = self._code(call, arguments)
            self._change_state(call, arguments[1:])
            output = self._start_inner(call, arguments[1:]) or self._output(call, arguments[1:])
        self._depth -= 1
        return output

    def _start_inner(self, call: Invocation, arguments: list[Data]) -> Data | None:
        outputs = []
        for snippet in shell_snippets(call.program, call.args, call.code.text):
            script = parse(self._counted(Data(snippet)).text, self._depth)
            stdin = Data() if call.code is call.stdin else call.stdin
            outputs.append(self.script(script, stdin, subshell=call.program in SHELLS))
        for span in wrapped_commands(call.program, call.args):
            inner = arguments[span]
            if call.program == "xargs":
                inner = self._with_input(inner, call.stdin)
            if inner and not outputs:
                call.args = call.args[: span.start] if call.program != "find" else call.args
            outputs.append(self._start(Invocation("", [], self._cwd, call.stdin), inner))
        if call.program in SHELLS and call.code is call.stdin:
            outputs.append(Data("", frozenset({"shell"})))
        return _join(outputs, "") if outputs else None

    def _with_input(self, arguments: list[Data], stdin: Data) -> list[Data]:
        if any("{}" in argument.text for argument in arguments):
            return [
                self._counted(Data(argument.text.replace("{}", stdin.text, 4), stdin.origins))
                for argument in arguments
            ]
        return arguments + [self._counted(Data(text, stdin.origins)) for text in stdin.text.split()]

    def _code(self, call: Invocation, arguments: list[Data]) -> Data:
        name, *rest = arguments
        if call.program == "eval":
            return _join(rest, " ")
        if not (call.program in SHELLS or is_interpreter(call.program)):
            return self._content(call, name) if "/" in name.text else Data("", name.origins)
        if (index := inline_code(call.program, call.args)) is not None:
            if call.program in SHELLS:
                self._variables |= {str(n): value for n, value in enumerate(rest[index + 1 :])}
                self._variables["@"] = _join(rest[index + 2 :], _BREAK)
            return rest[index] if index < len(rest) else Data("")
        files = [argument for argument in rest if not argument.text.startswith("-")]
        if not files or {"-s", "-"} & set(call.args) or files[0].text == "/dev/stdin":
            return call.stdin
        return self._content(call, files[0])

    def _content(self, call: Invocation, name: Data) -> Data:
        """What a file holds. A process substitution stands for its own output."""
        return self._files.get(call.path(name.text), Data(origins=name.origins))

    def _change_state(self, call: Invocation, arguments: list[Data]) -> None:
        if call.program in ("cd", "pushd", "popd"):
            back = call.program == "popd" or "-" in call.args
            target = self._previous_cwd if back else next(iter(operands(call.args)), self._home)
            self._previous_cwd, self._cwd = self._cwd, call.path(target)[:4096]
        elif call.program == "env":
            for argument in arguments:
                self._assign(argument)
        elif call.program == "for" and len(arguments) > 2:
            self._variables[call.args[0]] = _join(arguments[2:], _BREAK)
        elif call.program == "read":
            self._variables |= dict.fromkeys(operands(call.args), call.stdin)
        elif call.program == "tee":
            self._files |= dict.fromkeys(map(call.path, operands(call.args)), call.stdin)
        elif call.program in DOWNLOADERS:
            names = option_values(call.args, "oO", ("--output", "--output-document"))
            names += [posixpath.basename(url) for url in call.args if "://" in url]
            self._files |= {
                call.path(name): Data(origins=frozenset({"download"})) for name in names
            }

    def _output(self, call: Invocation, arguments: list[Data]) -> Data:
        origins = _join([call.stdin, *arguments], "").origins
        given = [argument for argument in arguments if not re.fullmatch(r"-[neE]+", argument.text)]
        if call.program == "printf" and len(given) > 1 and "%" in given[0].text:
            del given[0]
        if call.program in ("echo", "printf", "which", "realpath"):
            return Data(unescape(_join(given, " ").text), origins)
        if call.program == "pwd":
            return Data(self._cwd)
        if call.program == "cat" and operands(call.args):
            return _join([self._content(call, argument) for argument in given], "\n")
        if call.program in ("cat", "tee"):
            return call.stdin
        for origin, programs in (
            ("download", DOWNLOADERS),
            ("socket", SOCKETS),
            ("decoded", _DECODERS),
        ):
            if call.program in programs:
                origins |= {origin}
        if call.program == "openssl" and "s_client" in call.args:
            origins |= {"socket"}
        return Data(origins=origins)


def _join(pieces: list[Data], separator: str) -> Data:
    origins = frozenset[str]().union(*(piece.origins for piece in pieces))
    return Data(separator.join(piece.text for piece in pieces), origins)
