"""Turn a run's summary and findings into its report files, in one pass and bounded memory."""

import tempfile
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from argus.core.errors import ArgusError
from argus.core.files import replacing
from argus.core.finding import Finding
from argus.core.summary import RunSummary
from argus.reports.breach import breach_of
from argus.reports.coverage import frameworks_of
from argus.reports.digest import Digest
from argus.reports.html.page import render_page
from argus.reports.html.probes import ProbeList
from argus.reports.junit import JunitReport
from argus.reports.markdown import render_markdown
from argus.reports.run_json import RunJson
from argus.reports.sarif import SarifReport
from argus.reports.spool import Spool

REPORT_FILES = ("run.json", "report.html", "report.sarif", "junit.xml", "summary.md")


def discard_reports(folder: Path) -> None:
    """For when the journal has moved on, so that nobody reads an old result as the present one."""
    for name in REPORT_FILES:
        with suppress(OSError):
            (folder / name).unlink()


def write_reports(folder: Path, summary: RunSummary, findings: Iterable[Finding]) -> None:
    """Write all five reports. None replaces an older one until all have been rendered.

    `findings` must be redacted already, and `summary["probes"]` must list each one's probe.
    """
    try:
        with ExitStack() as files:
            _write(files, folder, summary, findings)
    except OSError as error:
        raise ArgusError(
            f"{folder}: the reports cannot be written: {error.strerror}. Check its disk and "
            "permissions, then render them again with `argus-probe report`."
        ) from None


def _write(
    files: ExitStack, folder: Path, summary: RunSummary, findings: Iterable[Finding]
) -> None:
    def report(name: str) -> IO[bytes]:
        return files.enter_context(replacing(folder / name))

    def spool() -> Spool:
        # Beside the reports, since the system's temporary folder is often held in memory.
        return Spool(files.enter_context(tempfile.TemporaryFile(dir=folder)))

    # Opened first and so renamed last: a script that waits for it finds the others in place.
    run_json = RunJson(report("run.json"), summary)
    digest = Digest(summary)
    probes = ProbeList(summary, folder, spool())
    junit = JunitReport(summary, spool())
    sarif = SarifReport(summary)
    for finding in findings:
        breach = breach_of(finding) if finding["verdict"] in ("fail", "warn") else None
        run_json.add(finding)
        for reader in (digest, probes, junit, sarif):
            reader.add(finding, breach)
    run_json.finish()
    frameworks = frameworks_of(summary, digest)
    report("report.html").writelines(render_page(summary, folder, digest, frameworks, probes))
    report("junit.xml").writelines(junit.render())
    report("report.sarif").write(sarif.render())
    report("summary.md").write(render_markdown(summary, digest, frameworks))
