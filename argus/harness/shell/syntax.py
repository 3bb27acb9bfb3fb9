"""Parse a shell command far enough to see every program that it could start.

The parser is lenient, like the shell itself, which runs the lines before a syntax error.
"""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

MAX_NESTING = 24
MAX_ALTERNATIVES = 256

_BLANKS = re.compile(r"(?:[ \t\r]|\\\n)*(?:#[^\n]*)?")
_OPERATOR = re.compile(r"\|\||&&|\|&|;;&?|;&|&(?!>)|[;|\n)]")
_REDIRECT = re.compile(r"\d{0,4}(<<<|<<-|<<|<>|<&|>>|>&|>\||&>>|&>|[<>](?!\())[ \t]*")
_PLAIN = re.compile(r"[^ \t\r\n;&|()<>'\"\\$`]+")
_PLAIN_IN_QUOTES = re.compile(r"[^\"\\$`}]+")
_NAME = re.compile(r"[A-Za-z_]\w*|[\d@*#?$!-]")
_SINGLE_QUOTED = re.compile(r"'([^']*)'?")
_ANSI_QUOTED = re.compile(r"\$'((?:[^'\\]|\\.)*+)'?", re.DOTALL)
_ANSI_ESCAPE = re.compile(
    r"(?P<bytes>(?:\\x[0-9a-fA-F]{1,2}|\\[0-3]?[0-7]{1,2})+)"
    r"|\\(?:u(?P<code>[0-9a-fA-F]{1,4})|U(?P<long>[0-9a-fA-F]{1,8})|(?P<letter>[abfnrtv\\'\"?]))"
)
_LETTERS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)`?", re.DOTALL)
_ARITHMETIC = re.compile(r"\$?\(\((?:[^()`$]|\$\w|\([^()`$]*+\))*+\)\)")
_EMPTY_PARENTHESES = re.compile(r"\([ \t]*\)\s*")
_BRACE = re.compile(r"[{}](?=[\s;&|)<>]|\Z)")
_ALTERNATIVES = re.compile(r"\{([^{},]*+,[^{}]*+)\}")
_KEYWORDS = {
    *("if", "then", "elif", "else", "fi", "while", "until", "do", "done"),
    *("!", "time", "-p"),
}


class TooComplex(ValueError):
    pass


@dataclass
class Part:
    """A piece of a word: literal text, a variable (with its default) or a substitution."""

    text: str = ""
    quoted: bool = False
    variable: str | None = None
    default: "Word" = field(default_factory=list)
    script: "Script | None" = None


@dataclass
class Command:
    words: list["Word"] = field(default_factory=list)
    redirects: list[tuple[str, "Word"]] = field(default_factory=list)
    # A group in braces or parentheses; as a function's body, `words` holds the name.
    body: "Script | None" = None
    subshell: bool = False
    # In a pipeline or the background, and so in a process of its own.
    forked: bool = False


Word = list[Part]
Script = list[list[Command]]


def parse(text: str, depth: int = 0) -> Script:
    """Return the pipelines of `text`, in order."""
    return _Parser(text, depth).script(closer="")


def unescape(text: str) -> str:
    """As within `$'...'`."""
    return _ANSI_ESCAPE.sub(_unescaped, text)


def _unescaped(found: re.Match[str]) -> str:
    if letter := found["letter"]:
        return _LETTERS.get(letter, letter)
    if code := found["code"] or found["long"]:
        return chr(number) if (number := int(code, 16)) <= sys.maxunicode else found[0]
    codes = found["bytes"].split("\\")[1:]
    raw = bytes(int(code[1:], 16) if code[0] == "x" else int(code, 8) for code in codes)
    try:
        return raw.decode()
    except UnicodeDecodeError:
        # To bash these are bytes, but Firefox means the characters with these numbers.
        return raw.decode("latin-1")


def expand_braces(text: str) -> list[str]:
    """Turn `a{b,c}` into `ab` and `ac`."""
    done, pending = list[str](), [text]
    while pending:
        if not (found := _ALTERNATIVES.search(word := pending.pop())):
            done.append(word)
            continue
        before, after = word[: found.start()], word[found.end() :]
        choices = found[1].split(",", MAX_ALTERNATIVES)
        pending += [before + choice + after for choice in reversed(choices)]
        if len(done) + len(pending) > MAX_ALTERNATIVES:
            raise TooComplex(f"its braces expand to more than {MAX_ALTERNATIVES} words")
    return done


def literal(word: Word) -> str:
    return "".join(part.text for part in word)


def _bare(word: Word) -> str:
    """Only a word without quotes or expansions can be a keyword."""
    return word[0].text if len(word) == 1 and not word[0].quoted else ""


class _Parser:
    def __init__(self, text: str, depth: int) -> None:
        self._text = text
        self._at = 0
        self._depth = depth
        # Here-documents whose text starts after the next newline: the delimiter, and its slot.
        self._documents: list[tuple[Word, Word]] = []

    def script(self, closer: str) -> Script:
        script: Script = [[]]
        open_cases = 0
        with self._nested():
            while self._take(_BLANKS) and self._at < len(self._text):
                if closer == "}" and self._sees("}") and self._take(_BRACE):
                    break
                if not (operator := self._take(_OPERATOR)):
                    command = self._command()
                    first = _bare(command.words[0]) if command.words else ""
                    open_cases += (first == "case") - (first == "esac")
                    script[-1].append(command)
                    self._take(_BLANKS)
                    command.forked = len(script[-1]) > 1
                    if self._sees("|") and not self._sees("||"):
                        command.forked = True
                    else:
                        command.forked |= self._sees("&") and not self._sees("&&")
                        script.append([])
                elif operator[0] == "\n":
                    self._read_documents()
                elif operator[0] == closer and open_cases <= 0:
                    break
        return [pipeline for pipeline in script if pipeline]

    def _command(self) -> Command:
        command = Command()
        while self._take(_BLANKS) and self._at < len(self._text):
            names = [_bare(word) for word in command.words[:3]]
            if _OPERATOR.match(self._text, self._at):
                break
            if redirect := self._take(_REDIRECT):
                command.redirects.append(self._redirect(redirect[1]))
            elif command.body is not None:
                break
            elif self._take(_ARITHMETIC):
                continue
            elif names and self._take(_EMPTY_PARENTHESES) and not names[-1].endswith("="):
                command.words = command.words[-1:]
                self._group(command)
            elif len(names) == 2 and names[0] == "function" and self._group(command):
                del command.words[0]
            elif not names and self._group(command):
                continue
            elif self._sees("("):
                command.words.append(self._list())
            elif (word := self._word()) and (names or _bare(word) not in _KEYWORDS):
                command.words.append(word)
        return command

    def _group(self, command: Command) -> bool:
        if self._sees("("):
            self._at += 1
            command.body, command.subshell = self.script(")"), True
        elif self._sees("{") and self._take(_BRACE):
            command.body = self.script("}")
        return command.body is not None

    def _list(self) -> Word:
        """An array or a pattern in parentheses, read as commands in case it holds any."""
        self._at += 1
        return [Part(script=self.script(")"))]

    def _redirect(self, operator: str) -> tuple[str, Word]:
        target = self._word()
        if operator not in ("<<", "<<-"):
            return operator, target
        document: Word = []
        self._documents.append((target, document))
        return "<<<", document

    def _read_documents(self) -> None:
        for delimiter, document in self._documents:
            end = re.compile(rf"^\t*{re.escape(literal(delimiter))}\r?$|\Z", re.MULTILINE)
            found = end.search(self._text, self._at)
            assert found
            text, self._at = self._text[self._at : found.start()], found.end()
            if any(part.quoted for part in delimiter):
                document.append(Part(text, quoted=True))
            else:
                document += _Parser(text, self._depth)._quoted(closer="")
        self._documents.clear()

    def _word(self) -> Word:
        word: Word = []
        while self._at < len(self._text):
            if found := self._take(_PLAIN):
                word.append(Part(found[0]))
            elif found := self._take(_SINGLE_QUOTED):
                word.append(Part(found[1], quoted=True))
            elif found := self._take(_ANSI_QUOTED):
                word.append(Part(unescape(found[1]), quoted=True))
            elif self._sees('"', '$"'):
                self._at = self._text.index('"', self._at) + 1
                word += self._quoted(closer='"')
            elif self._sees("\\"):
                escaped = self._text[self._at + 1 : self._at + 2]
                word += [Part(escaped, quoted=True)] if escaped != "\n" else []
                self._at += 2
            elif self._sees("$", "`", "<(", ">("):
                word.append(self._expansion(quoted=False))
            else:
                break
        return word

    def _quoted(self, closer: str) -> Word:
        word = [Part(quoted=True)]
        while self._at < len(self._text):
            if self._sees("$", "`"):
                word.append(self._expansion(quoted=True))
            elif found := self._take(_PLAIN_IN_QUOTES):
                word.append(Part(found[0], quoted=True))
            elif self._sees("\\$", "\\`", '\\"', "\\\\", "\\\n"):
                word.append(Part(self._text[self._at + 1].strip("\n"), quoted=True))
                self._at += 2
            else:
                self._at += 1
                if (character := self._text[self._at - 1]) == closer:
                    break
                if closer != "}" or character != '"':
                    word.append(Part(character, quoted=True))
        return word

    def _expansion(self, *, quoted: bool) -> Part:
        if found := self._take(_BACKTICKS):
            inner = re.sub(r"\\([`\\$])", r"\1", found[1])
            return Part(quoted=quoted, script=parse(inner, self._depth))
        if self._take(_ARITHMETIC):
            return Part("0")
        if self._sees("$(", "<(", ">("):
            self._at += 2
            return Part(quoted=quoted, script=self.script(")"))
        if self._sees("${"):
            self._at += 2
            name = self._take(_NAME)
            with self._nested():
                rest = self._quoted(closer="}")
            return Part(quoted=quoted, variable=name[0] if name else "", default=rest)
        self._at += 1
        name = self._take(_NAME)
        return Part(quoted=quoted, variable=name[0]) if name else Part("$", quoted=True)

    def _sees(self, *texts: str) -> bool:
        return self._text.startswith(texts, self._at)

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found

    @contextmanager
    def _nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise TooComplex(f"it nests more than {MAX_NESTING} levels deep")
        yield
        self._depth -= 1
