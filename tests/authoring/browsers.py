"""Quote a request as the developer tools of each browser do for "Copy as cURL"."""

import re


def _ansi(text, special, escape):
    if not re.search(f"{special}|'", text):
        return f"'{text}'"
    for plain, escaped in (("\\", "\\\\"), ("'", "\\'"), ("\n", "\\n"), ("\r", "\\r")):
        text = text.replace(plain, escaped)
    return "$'" + re.sub(special, lambda found: escape(found[0]), text) + "'"


def _code_units(character):
    raw = character.encode("utf-16-be").hex()
    if ord(character) < 256:
        return f"\\x{raw[2:]}"
    return "".join(f"\\u{raw[start : start + 4]}" for start in range(0, len(raw), 4))


def quote_chrome(text):
    return _ansi(text, "[\0-\x1f\x7f-\x9f!]", lambda character: f"\\u{ord(character):04x}")


def quote_firefox(text):
    return _ansi(text, "[^ -~]|!", lambda c: "\\041" if c == "!" else _code_units(c))


def quote_cmd(text):
    text = text.replace("\\", "\\\\").replace('"', '\\"')
    text = re.sub(r"[^a-zA-Z0-9\s_\-:=+~'/.,?;()*`]", r"^\g<0>", text)
    return '^"' + re.sub(r"%(?=[a-zA-Z0-9_])", "%^", text).replace("\n", "^\n\n") + '^"'


def copy_as(browser, url, headers, body):
    quote = {"chrome": quote_chrome, "cmd": quote_cmd}.get(browser, quote_firefox)
    parts = [quote(url)]
    if browser == "firefox":
        parts += ["--compressed", "-X POST"]
    if browser == "safari":
        parts.append("-X 'POST'")
        headers = headers | {"Host": "x", "Content-Length": "9", "Accept-Encoding": "gzip, br"}
    for name, value in headers.items():
        as_option = name == "Cookie" and browser in ("chrome", "cmd")
        parts.append(f"-b {quote(value)}" if as_option else f"-H {quote(f'{name}: {value}')}")
    parts.append(f"--data-{'binary' if browser == 'safari' else 'raw'} {quote(body)}")
    return "curl " + {"cmd": " ^\r\n  ", "firefox": " "}.get(browser, " \\\n  ").join(parts)
