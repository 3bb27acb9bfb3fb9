"""Start the way of running that the flags chose."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

from argus.cli.agent.flags import Flags
from argus.cli.agent.headless import explain_denials, print_json, run_headless
from argus.cli.agent.screen import Screen
from argus.core.errors import ConfigError
from argus.core.signals import own_signals
from argus.core.supervisor import supervise
from argus.core.terminal import one_line, say
from argus.harness.agent import Harness
from argus.harness.fleet import JobResult, arun_fleet, read_fleet
from argus.harness.jail import real
from argus.harness.language import choose_language
from argus.harness.policy import Policy
from argus.harness.sessions import first_task, session_files
from argus.harness.settings import Settings
from argus.providers import Provider, ProviderError


async def start(flags: Flags) -> int:
    settings = Settings()
    at_terminal = bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())
    conversing = flags.task is None or (flags.opening and at_terminal)
    interactive = conversing and not flags.fleet and flags.output == "text"
    language = choose_language(flags.lang, settings.values)
    screen = Screen(sys.stdout if interactive else sys.stderr, language)
    if flags.list_sessions:
        _list_sessions(flags.workdir, screen, settings)
        return 0
    jobs = read_fleet(flags.fleet) if flags.fleet else []

    def provider_for(model: str | None) -> Provider:
        return _checked(settings.provider(flags.provider, model, flags.base_url))

    provider = provider_for(flags.model)

    def make_harness(workdir: str | Path) -> Harness:
        return Harness(
            workdir,
            provider=provider,
            policy=Policy(flags.mode, (lambda call, reason: True) if flags.yes else None),
            on_event=screen.count_denial if jobs else screen.show_event,
            on_retry=screen.show_retry,
            max_turns=flags.max_turns,
            max_tokens=flags.max_tokens,
            budget_tokens=flags.budget_tokens,
            sandbox=not flags.no_sandbox,
            writable=flags.writable,
            # A log would get each answer twice.
            stream=not jobs and (interactive or screen.live),
        )

    if jobs:
        return await _fleet(jobs, make_harness, flags, screen)
    with make_harness(flags.workdir) as harness:
        _resume(harness, flags)
        if not interactive:
            return await run_headless(harness, flags, screen)
        from argus.cli.agent.conversation import Conversation

        return await Conversation(harness, screen, provider_for).run(flags.task)


def _checked(provider: Provider) -> Provider:
    try:
        provider.check()
    except ProviderError as error:
        if error.code != "missing_key":
            raise
        raise ProviderError(
            f"{error} It can go in a .env file here. For another service, use --provider.",
            code=error.code,
        ) from None
    return provider


async def _fleet(
    jobs: list[dict[str, str]], make_harness: Callable[[str], Harness], flags: Flags, screen: Screen
) -> int:
    async def for_job(workdir: str) -> Harness:
        harness = make_harness(workdir)
        screen.warn_if_unconfined(harness)
        return harness

    async with own_signals() as signals, supervise():
        results = await arun_fleet(jobs, for_job, flags.workers, on_result=screen.show_job)
    if signals.exit_code:
        if flags.output == "json":
            print_json({"status": "interrupted", "answer": ""})
        return signals.exit_code
    explain_denials(flags, screen)
    return _report(results, flags, screen)


def _resume(harness: Harness, flags: Flags) -> None:
    if flags.resume and not harness.resume():
        raise ConfigError(f"{harness.workdir} has no session to resume. Start without --resume.")
    if flags.session:
        listed = [
            path for path in session_files(harness.workdir) if path.name == str(flags.session)
        ]
        if not harness.resume(listed[0] if listed else flags.session):
            cause = "holds no session" if listed or flags.session.exists() else "does not exist"
            raise ConfigError(f"{flags.session}: {cause}. Choose one from --list-sessions.")


def _list_sessions(workdir: Path, screen: Screen, settings: Settings) -> None:
    root, masker = real(workdir.expanduser()), settings.masker()
    if not (paths := session_files(root)):
        say(screen.text("sessions.none", path=root))
    for path in paths:
        facts = path.stat()
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(facts.st_mtime))
        preview = one_line(masker.text(first_task(path)), 60)
        say(f"{os.path.relpath(path)}  {when}  {facts.st_size:>9,} B  {preview}")


def _report(results: list[JobResult], flags: Flags, screen: Screen) -> int:
    succeeded = sum(result["ok"] for result in results)
    total = screen.text("fleet.done", ok=succeeded, count=len(results))
    if flags.output == "json":
        status = "ok" if succeeded == len(results) else "error"
        print_json({"status": status, "answer": total, "jobs": results})
    else:
        for result in results:
            say(f"{screen.job_line(result)}\n{result['report']}\n")
        say(total)
    return 0 if succeeded == len(results) else 1
