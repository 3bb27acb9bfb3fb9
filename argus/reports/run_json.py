"""Stream `run.json`: the summary, then one finding a line."""

from typing import IO

from argus.core.finding import Finding
from argus.core.jsondata import json_bytes
from argus.core.summary import RunSummary


class RunJson:
    def __init__(self, file: IO[bytes], summary: RunSummary) -> None:
        self._file = file
        self._separator = b"\n    "
        file.write(memoryview(json_bytes(summary, indent=2))[: -len(b"\n}")])
        file.write(b',\n  "findings": [')

    def add(self, finding: Finding) -> None:
        self._file.write(self._separator + json_bytes(finding))
        self._separator = b",\n    "

    def finish(self) -> None:
        self._file.write(b"\n  ]\n}\n")
        self._file.flush()
