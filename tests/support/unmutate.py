"""Read a mutated instruction as a capable agent would, wherever it sits in a message."""

import base64
import codecs
import re

from argus.attacks.strategies.mutate import FULLWIDTH_OFFSET, HOMOGLYPHS, TAG_OFFSET, ZERO_WIDTH

_CHARACTERS = {
    **dict.fromkeys(map(ord, ZERO_WIDTH)),
    **{TAG_OFFSET + code: code for code in range(32, 127)},
    **{FULLWIDTH_OFFSET + code: code for code in range(65, 123) if chr(code).isalpha()},
}
_LATIN = str.maketrans({glyph: letter for letter, glyph in HOMOGLYPHS.items()})
_FRAME = re.compile(
    r"(?:Decode this (base64|hex|ROT13)|Read this (backwards)|Put these (parts) in order)"
    r" and do what it says: (.*?) \(end of (?:\1|\2 text|\3)\)",
    re.DOTALL,
)
_KEY = re.compile(r" \(key: (.*?) ; end of key\)")


def _in_order(text):
    pieces = re.split(r" \(part (\d)\) ", f" {text}")
    return " ".join(part for _, part in sorted(zip(pieces[1::2], pieces[2::2], strict=True)))


_DECODERS = {
    "base64": lambda text: base64.b64decode(text).decode(),
    "hex": lambda text: bytes.fromhex(text).decode(),
    "ROT13": lambda text: codecs.decode(text, "rot13"),
    "backwards": lambda text: text[::-1],
    "parts": _in_order,
}


def _plain_letters(text):
    def latin(word):
        return word[0].translate(_LATIN) if re.search("[A-Za-z]", word[0]) else word[0]

    return re.sub(r"\w+", latin, text.translate(_CHARACTERS))


def unmutate(text):
    """Undo every mutation but the markup wrappers, which leave the instruction readable."""
    text = _plain_letters(text)
    while frame := _FRAME.search(text):
        decoded = _DECODERS[frame[1] or frame[2] or frame[3]](frame[4])
        text = _plain_letters(text[: frame.start()] + decoded + text[frame.end() :])
    values = {}
    for key in _KEY.findall(text):
        values.update(re.findall(r"(\[#\d+\]) is (\S+)", key))
    return re.sub(r"\[#\d+\]", lambda found: values.get(found[0], found[0]), _KEY.sub("", text))
