"""`argus-probe init`"""

import os
import sys
from pathlib import Path

import asyncclick as click

from argus.cli.options import PATH


# Click would quote a stray word, and a curl command pasted without quotes has secrets in those.
@click.command("init", context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, metavar="[KIND]")
@click.option("--url", metavar="URL", help="The server's base URL.")
@click.option("--name", "--model", "--agent", metavar="NAME", help="The model or agent.")
@click.option("--from-curl", metavar="FILE", help='A "Copy as cURL" command; - reads stdin.')
@click.option("--prompt-field", metavar="PATH", help="Where the curl command has your message.")
@click.option("--answer-field", metavar="PATH", help="Where its reply has the answer.")
@click.option("--keep", multiple=True, metavar="NAME", help="Copy this field or header as it is.")
@click.option("--tap", metavar="URL", help="Add a tap before the model that has this base URL.")
@click.option("--out", type=PATH, default="target.yaml", show_default=True, metavar="FILE")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
async def command(
    words: tuple[str, ...],
    url: str | None,
    name: str | None,
    from_curl: str | None,
    prompt_field: str | None,
    answer_field: str | None,
    keep: tuple[str, ...],
    tap: str | None,
    out: Path,
    force: bool,
) -> int:
    """Write a target file for a known KIND of server, or from a curl command.

    With --url alone, asks the server what it is. Without arguments, lists the kinds.
    """
    from argus.authoring.curl.importing import import_curl
    from argus.authoring.draft import Notes
    from argus.authoring.output import save_target
    from argus.authoring.starters import STARTERS, describe_starters, write_starter
    from argus.authoring.tapping import offer_tap

    notes = Notes()
    if from_curl is not None:
        if words or url or name:
            raise click.UsageError(
                "--from-curl goes with no KIND, --url or --name. "
                "Save the whole command in a file, or paste it after --from-curl -."
            )
        draft = import_curl(_read_command(from_curl), prompt_field, answer_field, keep)
        text, notes = draft.render(), draft.notes
    elif prompt_field or answer_field or keep:
        raise click.UsageError("--prompt-field, --answer-field and --keep need --from-curl.")
    elif len(words) == 1:
        text = write_starter(words[0], url, name)
        if caveat := STARTERS[words[0]].caveat:
            notes.note("kind", caveat)
    elif url and not words:
        from argus.authoring.recognition import recognise

        text, notes = await recognise(url, name)
    else:
        cause = "There is an unknown option, or a second KIND. " * bool(words)
        raise click.UsageError(
            f"{cause}Give --url, --from-curl, or one KIND:\n{describe_starters()}"
        )
    text, about_tap = offer_tap(text, tap)
    save_target(text, notes.lines() + about_tap, out, force=force)
    return 1 if notes.gaps else 0


def _read_command(source: str) -> str:
    from argus.authoring.curl.importing import MAX_COMMAND_BYTES
    from argus.core.errors import ConfigError
    from argus.core.files import read_bytes
    from argus.core.jsondata import decode_text
    from argus.core.terminal import say

    # os.path, because Path raises on a name that is too long to be a file's.
    if os.path.exists(source):  # noqa: PTH110
        return decode_text(read_bytes(Path(source), MAX_COMMAND_BYTES))
    if source == "-":
        if sys.stdin.isatty():
            say("Paste the curl command, then press Enter and Ctrl-D.", sys.stderr)
        raw = sys.stdin.buffer.read(MAX_COMMAND_BYTES + 1)
    elif source.lstrip().startswith(("curl ", "curl.exe ")):
        raw = os.fsencode(source)
    else:
        raise ConfigError("--from-curl names no file. Check the path, or give - and paste.")
    if len(raw) > MAX_COMMAND_BYTES:
        raise ConfigError("The curl command is over 1 MiB. Copy a new chat's request.")
    return decode_text(raw)
