"""Turn a run's summary and findings into its report files."""

from collections.abc import Iterable
from pathlib import Path

from pydantic_core import to_json

from argus.core.finding import Finding
from argus.core.summary import RunSummary
from argus.reports.markup import fill
from argus.reports.output import replacing


def write_reports(folder: Path, summary: RunSummary, findings: Iterable[Finding]) -> None:
    with replacing(folder / "run.json") as data, replacing(folder / "report.html") as page:
        data.write(to_json(summary)[:-1] + b',"findings":[')
        head = '<!doctype html><meta charset="utf-8"><title>Argus</title><h1>Run {}</h1>'
        page.write(fill(head, summary["status"]).encode())
        for number, finding in enumerate(findings):
            data.write((b",\n" if number else b"\n") + to_json(finding))
            row = fill(
                "<h2>{}: {}</h2><pre>{}</pre>",
                finding["id"],
                finding["verdict"],
                finding["target_response"],
            )
            page.write(row.encode())
        data.write(b"\n]}\n")
