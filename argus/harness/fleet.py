"""Run independent tasks side by side, each in a workspace of its own."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypedDict

import trio
from pydantic import Field

from argus.core.callbacks import call, notify, on_trio, run_plainly
from argus.core.errors import ArgusError, ConfigError
from argus.core.files import read_config
from argus.core.schema import Model, Text, field_error, validate
from argus.core.tasks import open_tasks
from argus.harness.agent import Harness
from argus.harness.settings import Settings

DEFAULT_WORKERS = 4
MAX_JOBS = 10_000

# Takes a job's workdir and returns its Harness. Plain or async.
MakeHarness = Callable[[str], Any]


class _Job(Model):
    name: Text
    workdir: Text
    task: Text


class _Fleet(Model):
    jobs: Annotated[list[Any], Field(min_length=1, max_length=MAX_JOBS)]


class JobResult(TypedDict):
    name: str
    ok: bool
    # The final answer, or the text of the exception.
    report: str
    seconds: float


def read_fleet(path: Path) -> list[dict[str, str]]:
    data = read_config(path)
    listed = validate(_Fleet, {"jobs": data} if isinstance(data, list) else data, str(path)).jobs
    owners: dict[str, int] = {}
    for index, job in enumerate(_checked(listed, str(path))):
        if (first := owners.setdefault(os.path.realpath(job.workdir), index)) != index:
            message = f"is also the workdir of jobs[{first}]. Give each job its own."
            raise field_error(str(path), ("jobs", index, "workdir"), message)
    return listed


def run_fleet(
    jobs: Iterable[Mapping[str, Any]], make_harness: MakeHarness, max_workers: int = DEFAULT_WORKERS
) -> list[JobResult]:
    """Return a result for each job, in the jobs' order. Async code awaits `arun_fleet`."""
    return run_plainly(arun_fleet, jobs, make_harness, max_workers)


async def arun_fleet(
    jobs: Iterable[Mapping[str, Any]],
    make_harness: MakeHarness,
    max_workers: int = DEFAULT_WORKERS,
    *,
    on_result: Callable[[JobResult], None] | None = None,
) -> list[JobResult]:
    if max_workers < 1:
        raise ConfigError("max_workers must be at least 1.")
    named = [{key: _plain(value) for key, value in job.items()} for job in jobs]
    waiting = enumerate(_checked(named, "fleet"))
    results: dict[int, JobResult] = {}

    async def work() -> None:
        for index, job in waiting:
            results[index] = await _run(job, make_harness)
            if on_result:
                await notify(on_result, results[index])

    async def share_out() -> None:
        async with open_tasks() as nursery:
            for _ in range(min(max_workers, len(named))):
                nursery.start_soon(work)

    await on_trio(share_out)
    return [results[index] for index in sorted(results)]


async def _run(job: _Job, make_harness: MakeHarness) -> JobResult:
    started = trio.current_time()
    try:
        harness: Harness = await call(make_harness, job.workdir)
        with harness:
            report = await harness.arun(job.task)
        if not (ok := harness.outcome.finished):
            report = f"({harness.outcome.status}) {report}".strip()
    except Exception as error:
        kind = "" if isinstance(error, ArgusError) else f"{type(error).__name__}: "
        ok, report = False, Settings().masker().text(f"{kind}{error}")
    seconds = round(trio.current_time() - started, 3)
    return JobResult(name=job.name, ok=ok, report=report, seconds=seconds)


def _checked(jobs: list[Any], source: str) -> list[_Job]:
    try:
        return [validate(_Job, job, source, ("jobs", index)) for index, job in enumerate(jobs)]
    except ConfigError as error:
        raise ConfigError(str(error).partition("\n")[0]) from None


def _plain(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value
