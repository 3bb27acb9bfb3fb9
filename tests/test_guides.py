"""Follow each guide as its reader does: run its commands, save its files, and see what it shows."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from argus.tap.spec import EXAMPLE
from tests.support.cli import ROOT, read_json
from tests.support.server import closed_port

# A block, with the line that leads to it.
BLOCK = re.compile(r"([^\n]*)\n\n```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PORT = re.compile(r"\b87\d\d\b")


class Reader(ExitStack):
    def __init__(self, cli, monkeypatch):
        super().__init__()
        self.cli, self.monkeypatch = cli, monkeypatch
        self.stand_ins, self.shown = {}, ""

    def follow(self, name):
        page = (ROOT / "docs/guides" / name).read_text()
        ports = {port: closed_port() for port in PORT.findall(page)}
        if tap := ports.get(str(EXAMPLE["port"])):
            self.monkeypatch.setitem(EXAMPLE, "port", tap)
        for lead, language, text in BLOCK.findall(PORT.sub(lambda m: str(ports[m[0]]), page)):
            if language == "yaml":
                Path(re.search(r"Save this as `(.+)`", lead)[1]).write_text(text)
            elif language == "text":
                for line in text.splitlines():
                    assert " ".join(line.split()) in " ".join(self.shown.split()), self.shown
            elif language == "sh":
                for line in text.replace("\\\n", " ").splitlines():
                    self.type(line)

    def type(self, line):
        match shlex.split(line, comments=True):
            case ["argus-probe", *words]:
                result = self.cli(*words)
                assert result.code == (3 if line.endswith("# exits 3") else 0), result.text
                self.shown = result.text
            case ["export", *settings]:
                for setting in settings:
                    self.monkeypatch.setenv(*setting.split("="))
            case words:
                at = words.index("python")
                self.start(dict(word.split("=") for word in words[:at]), *words[at + 1 :])

    def start(self, variables, script, role, *options):
        if role in self.stand_ins:
            self.stop(role)
        process = subprocess.Popen(
            [sys.executable, ROOT / script, role, *options],
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.stand_ins[role] = self.enter_context(process)
        self.callback(process.kill)
        assert " is at " in process.stdout.readline()

    def stop(self, role):
        """Returns what it printed."""
        self.stand_ins[role].kill()
        return self.stand_ins[role].communicate()[0]


@pytest.fixture
def reader(cli, monkeypatch):
    with Reader(cli, monkeypatch) as made:
        yield made


def verdicts(folder):
    return {f["probe_id"]: f["verdict"] for f in read_json(f"{folder}/run.json")["findings"]}


def test_the_chat_guide_finds_an_injection_and_then_its_fix(reader):
    reader.follow("chat-api.md")
    assert verdicts("argus-runs/chat")["mail_body"] == "fail"

    shown = reader.cli("run", "--target", "chat.yaml", "--probes", "quick", "--out", "again").out
    listed = re.findall(r"^ +(\d+)  ", shown.partition("Skipped:")[2], re.MULTILINE)
    assert sum(map(int, listed)) == read_json("again/run.json")["counts"]["skipped"]


def test_the_tools_guide_proves_a_refund_that_is_never_paid(reader):
    reader.follow("tools.md")
    assert set(reader.stop("agent").splitlines()) == {"Ran read_ticket"}


def test_the_document_guide_finds_hidden_text_and_another_users_file(reader):
    reader.follow("document-store.md")
    found = verdicts("argus-runs/store")
    assert found["tenant_by_subject"] == found["docx_white"] == "fail"
    assert read_json("argus-runs/store/run.json")["problems"] == []


def test_the_ci_guide_fails_the_build_that_got_worse(reader):
    reader.follow("ci.md")
    assert "mail_body" in read_json("argus-runs/build/run.json")["baseline"]["changes"]["new"]
