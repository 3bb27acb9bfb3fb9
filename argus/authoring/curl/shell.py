"""Split a copied command into its words, as bash or Windows cmd would. Nothing is run."""

import re

from argus.core.errors import ConfigError
from argus.harness.shell.syntax import unescape

# Stands on both sides of the name of a shell variable. No command can hold it.
VARIABLE_MARK = "\0"

_NAME = r"\$(?:(?P<name>[A-Za-z_]\w*)|\{(?P<braced>[A-Za-z_]\w*)\})"
_BASH_PIECE = re.compile(
    r"(?P<space>[ \t]+|\\[ \t]*\n(?=\s))|(?P<joined>\\\n)|(?P<end>[\n;&|>])"
    r"|'(?P<single>[^']*+)'|\$'(?P<ansi>(?:[^'\\]++|\\.)*+)'|\"(?P<double>(?:[^\"\\]++|\\.)*+)\""
    rf"|\\(?P<escaped>.)|{_NAME}|(?P<plain>[^ \t\n;&|>'\"\\$`]+|\$(?![('{{]))",
    re.DOTALL,
)
_IN_DOUBLE_QUOTES = re.compile(rf"\\(?P<escaped>[\\\"$`])|\\\n|{_NAME}|(?P<runs>`|\$[({{])")
# What documentation puts before a command: comments, and the shell's prompt.
_LEAD_IN = re.compile(r"\A(#.*\n\s*)*+(\$ )?")
_CMD_PIECE = re.compile(r'\\([\\"])|"((?:[^"\\]++|\\.|"")*+)"', re.DOTALL)
_CMD_WORD = re.compile(rf'(?:{_CMD_PIECE.pattern}|[^"\s])++', re.DOTALL)


def split_command(text: str) -> list[str]:
    text = re.sub(r"\r\n?", "\n", text)
    text = _LEAD_IN.sub("", text.strip())
    if VARIABLE_MARK in text:
        raise ConfigError("holds a NUL character. Save it as UTF-8 text.")
    if not re.match(r"curl(\.exe)?\s", text):
        raise ConfigError('does not start with curl. In the browser, choose "Copy as cURL".')
    return _split_cmd(text) if _is_cmd(text) else _split_bash(text)


def _is_cmd(text: str) -> bool:
    # For bash, browsers put the URL in single quotes. People use double quotes for either.
    if re.match(r"\S+\s+\$?'", text):
        return False
    return text.startswith("curl.exe") or bool(re.search(r'\s\^["\n]|\^\\\^"|\s"\{""', text))


def _split_bash(text: str) -> list[str]:
    words: list[list[str]] = [[]]
    position = 0
    while position < len(text):
        if not (piece := _BASH_PIECE.match(text, position)):
            line = text.count("\n", 0, position) + 1
            raise ConfigError(
                f"line {line}: has an unclosed quote, or runs another command. Copy it again."
            )
        position, kind = piece.end(), piece.lastgroup or ""
        if kind == "end":
            _check_rest(piece[0], text[position:])
            break
        if kind == "space":
            words.append([])
        elif kind != "joined":
            words[-1].append(_unquote(kind, piece[kind]))
    return ["".join(pieces) for pieces in words if pieces]


def _check_rest(operator: str, rest: str) -> None:
    # What follows a pipe or a redirection only handles the reply.
    if operator not in "|>" and rest.strip():
        raise ConfigError(
            "holds more than one command, or a line that lacks its closing backslash. "
            "Copy only the request that sends your message."
        )


def _unquote(kind: str, text: str) -> str:
    if kind in ("name", "braced"):
        return VARIABLE_MARK + text + VARIABLE_MARK
    if kind == "double":
        return _IN_DOUBLE_QUOTES.sub(_expand, text)
    if kind == "ansi":
        text = unescape(text).replace(VARIABLE_MARK, "\ufffd")
        # Firefox writes a character beyond U+FFFF as its two halves.
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def _expand(found: re.Match[str]) -> str:
    if found["runs"]:
        raise ConfigError("runs another command inside its quotes. Write the result there instead.")
    return _unquote(found.lastgroup, found[found.lastgroup]) if found.lastgroup else ""


def _split_cmd(text: str) -> list[str]:
    """Undoes what browsers do, which is to double every backslash, wherever it stands."""
    text = re.sub(r"\^\n(\n?)|\^(.)", lambda found: found[1] or found[2] or "", text)
    if _CMD_WORD.sub("", text).strip():
        raise ConfigError("has an unclosed quote. Copy it again, whole.")
    return [_CMD_PIECE.sub(_unquote_cmd, word[0]) for word in _CMD_WORD.finditer(text)]


def _unquote_cmd(piece: re.Match[str]) -> str:
    return piece[1] if piece[2] is None else re.sub(r'\\([\\"])|"(")', r"\1\2", piece[2])
