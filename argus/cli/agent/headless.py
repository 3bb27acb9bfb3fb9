"""Run one task for a script: the answer goes to stdout, and everything else to stderr."""

import sys
from collections.abc import Mapping

from argus.cli.agent.flags import Flags
from argus.cli.agent.piped import read_all
from argus.cli.agent.screen import Screen
from argus.core.errors import ArgusError
from argus.core.signals import own_signals
from argus.core.supervisor import supervise
from argus.core.terminal import say, write_json
from argus.harness.agent import Harness

EXIT_UNFINISHED = 3


async def run_headless(harness: Harness, flags: Flags, screen: Screen) -> int:
    screen.warn_if_unconfined(harness)
    try:
        async with own_signals() as signals, supervise():
            task = _with_input(
                flags.task, await read_all(lambda key: screen.note(screen.text(key)))
            )
            async with screen.spinner():
                await harness.arun(task)
    except ArgusError as error:
        if flags.output != "json":
            raise
        say(f"Error: {error}", sys.stderr)
        print_json(_facts(harness) | {"status": "error", "error": str(error)})
        return error.exit_code
    if signals.exit_code:
        screen.note(screen.text("interrupted"))
        screen.show_resume_flag(harness)
    else:
        explain_denials(flags, screen)
    if flags.output == "json":
        print_json(_facts(harness) | ({"status": "interrupted"} if signals.exit_code else {}))
    elif not (signals.exit_code or (screen.streamed and sys.stdout.isatty())):
        say(harness.outcome.answer)
    return signals.exit_code or (0 if harness.outcome.finished else EXIT_UNFINISHED)


def print_json(facts: Mapping[str, object]) -> None:
    write_json(facts, indent=None)


def explain_denials(flags: Flags, screen: Screen) -> None:
    if screen.denials and flags.mode == "safe" and not flags.yes:
        screen.note(f"safe: {screen.text('mode.safe.unattended')}")


def _with_input(task: str | None, piped: str) -> str:
    if not (task and task.strip() and piped.strip()):
        return task or piped
    return f"{task}\n\nThis was piped in with the task:\n\n{piped}"


def _facts(harness: Harness) -> dict[str, object]:
    outcome = harness.outcome
    return {
        "status": outcome.status,
        "answer": outcome.answer,
        "calls": outcome.calls,
        "denied": outcome.denied,
        "usage": harness.usage,
        "session": harness.session_path and str(harness.session_path),
    }
