"""Run a command on Trio, and turn how it ended into an exit code."""

import gc
import io
import sys
from collections.abc import Coroutine, Sequence
from types import SimpleNamespace
from typing import Any

import asyncclick as click

from argus.core.errors import ArgusError
from argus.core.terminal import lost_output, say


def run_command(command: click.Command, name: str) -> int:
    if sys.stdout is None:
        say("Error: standard output is closed. Send it to /dev/null instead.", sys.stderr)
        return 2
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Wherever click is installed, httpx imports a command line of its own, at 0.1 s.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    # pydantic would search every installed package for plug-ins, which would see all that it reads.
    # PYDANTIC_DISABLE_PLUGINS still imports the search, at 10 ms, and an agent would inherit it.
    no_plugins = SimpleNamespace(get_plugins=tuple)
    sys.modules.setdefault("pydantic.plugin._loader", no_plugins)  # type: ignore[arg-type]
    # What start-up builds lives to the end, so searching it for garbage, then or at exit, is waste.
    gc.disable()
    try:
        if sys.argv[1:] == ["--help"]:
            return _without_trio(invoke(command, name, ["--help"]))
        import trio

        async def start() -> int:
            trio.lowlevel.current_trio_token().run_sync_soon(_collect_from_now_on)
            return await invoke(command, name, sys.argv[1:])

        code = trio.run(start)
        for cause in lost_output[:1]:
            say(f"Error: the output could not be written: {cause}. Check its disk.", sys.stderr)
        return code or int(bool(lost_output))
    except KeyboardInterrupt:
        return 130
    finally:
        gc.freeze()


def _without_trio(work: Coroutine[Any, Any, int]) -> int:
    """Help never waits for anything, and importing Trio would double its time."""
    try:
        work.send(None)
    except StopIteration as finished:
        return int(finished.value)
    raise AssertionError("it did wait")


def _collect_from_now_on() -> None:
    gc.freeze()
    # Above what the attempts in flight hold, or each round of them would set off a search.
    gc.set_threshold(5000)
    gc.enable()


async def invoke(command: click.Command, name: str, arguments: Sequence[str]) -> int:
    """A command returns its exit code, or None for 0."""
    try:
        return int(await command.main(list(arguments), name, standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort:
        return 130
    except ArgusError as error:
        say(f"Error: {error}", sys.stderr)
        return error.exit_code
