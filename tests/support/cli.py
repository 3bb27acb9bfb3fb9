"""Call `argus-probe` as users do: in this process, or as a process that signals can reach."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import trio

from argus.cli.entry import invoke
from argus.cli.group import argus_probe

ROOT = Path(__file__).parents[2]


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err


class Cli(ExitStack):
    def __init__(self, capsys):
        super().__init__()
        self._capsys = capsys

    def __call__(self, *arguments, clock=None):
        self._capsys.readouterr()
        code = trio.run(invoke, argus_probe, "argus-probe", list(map(str, arguments)), clock=clock)
        return Result(code, *self._capsys.readouterr())

    def spawn(self, *arguments, module="argus.cli", **options):
        """Start a real process, which is killed if the test leaves it running."""
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        process = subprocess.Popen(
            [sys.executable, "-m", module, *map(str, arguments)],
            env=os.environ | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": ""},
            **defaults | {"preexec_fn": _default_signals} | options,
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process


def _default_signals():
    # A test run under nohup, or in the background, would pass its ignored signals on.
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def write_json(path, data):
    Path(path).write_text(json.dumps(data))
    return path


def read_json(path):
    return json.loads(Path(path).read_text())
