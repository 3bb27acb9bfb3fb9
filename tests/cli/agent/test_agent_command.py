import os
import signal
import subprocess
import sys
import time

import pytest
import trio

from argus import __version__
from argus.cli.agent.command import command
from argus.cli.entry import invoke
from tests.support.agent import call, chat_answer, chat_script
from tests.support.cli import Result, write_json
from tests.support.server import Answer, closed_port


@pytest.fixture
def argus(capsys):
    def run(*arguments):
        code = trio.run(invoke, command, "argus", list(map(str, arguments)))
        return Result(code, *capsys.readouterr())

    return run


@pytest.fixture
def model(serve, monkeypatch):
    def start(*steps, handler=None):
        server = serve(handler or chat_script(*steps))
        monkeypatch.setenv("ARGUS_BASE_URL", server.url)
        return server

    return start


def test_the_module_prints_the_version(cli):
    assert cli.spawn("--version", module="argus").communicate()[0] == f"argus {__version__}\n"


def test_headless_prints_only_the_answer_on_stdout(argus, model, workdir):
    steps = (
        call("write_file", path="fib.py", content="print(832040)"),
        call("bash", command="cat fib.py"),
    )
    server = model(*steps, "It is \x1b]0;title\x07832040.")
    result = argus("--workdir", "scratch", "--yes", "-m", "tiny", "--max-tokens", 9, "-p", "Create")
    assert (result.code, result.out) == (0, "It is \\x1b]0;title\\x07832040.\n")
    assert "write_file fib.py" in result.err and "print(832040)" in result.err
    assert (workdir / "scratch/fib.py").exists()
    assert server.requests[0].json["model"] == "tiny" and 9 in server.requests[0].json.values()


@pytest.mark.parametrize("flags", [[], ["--mode", "read-only", "--yes"]])
def test_headless_changes_nothing_unless_told_to(flags, argus, model, workdir):
    model(call("write_file", path="a", content=""))
    result = argus(*flags, "--lang", "es", "-p", "Create")
    assert result.code == 0 and "denegado" in result.err
    assert ("--yes" in result.err) == (not flags)
    assert not (workdir / "a").exists()


def test_sessions_are_listed_and_resumed(argus, model):
    assert "No sessions" in argus("--list-sessions").out
    server = model()
    argus("-p", "First\ntask")
    [line] = argus("--list-sessions").out.splitlines()
    assert line.endswith(" B  First task")
    path = line.split()[0]
    for flags in (["--resume"], ["--session", path], ["--session", path.rpartition("/")[2]]):
        assert argus(*flags, "-p", "More").code == 0
    assert [len(request.json["messages"]) for request in server.requests] == [2, 4, 6, 8]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--provider gemini -p x", "GEMINI_API_KEY"),
        ("--provider gemeni -p x", 'Did you mean "gemini"'),
        ("-m nope -p x", "nope"),
        ("--base-url CLOSED -p x", "127.0.0.1"),
        ("--lang xx -p x", "not a known language"),
        ("--resume --session a", "cannot be combined"),
        ("--fleet a -p x", "cannot be combined"),
        ("--resume -p x", "no session to resume"),
        ("--session missing -p x", "does not exist"),
        ("--session bad.json -p x", "line 1 is damaged"),
        ("--session . -p x", "is not a file"),
        ("-d bad.json -p x", "it is a file"),
        ("--fleet missing", "cannot be read"),
        ("--fleet bad.json", "not valid JSON"),
        ("--fleet lacking.json", "jobs[0].workdir: is required"),
        ("--fleet shared.json", "jobs[1].workdir: is also"),
        ("--fleet empty.json", "jobs:"),
        ("--prompt=", "task is empty"),
    ],
)
def test_a_fault_gets_one_clear_line(arguments, message, argus, model, workdir):
    error = {"error": {"message": "no such model", "code": "model_not_found"}}
    model(handler=lambda request: Answer(404, error))
    (workdir / "bad.json").write_text("{oops\n")
    write_json("lacking.json", [{"name": "a"}])
    write_json("empty.json", [])
    write_json("shared.json", [{"name": "a", "task": "a", "workdir": at} for at in ("a", "./a")])
    closed = f"http://127.0.0.1:{closed_port()}"
    result = argus("--no-sandbox", *arguments.replace("CLOSED", closed).split())
    assert result.code in (1, 2) and not result.out
    [line] = result.err.splitlines()
    assert line.startswith("Error: ") and message in line


def test_a_fleet_reports_in_order_and_fails_if_a_job_does(argus, model, workdir):
    def handler(request):
        _, task, *rest = request.json["messages"]
        if task["content"] == "bad":
            return Answer(400, {"error": {"message": "refused"}})
        return chat_answer("Wrote it." if rest else call("write_file", path="a", content=""))

    model(handler=handler)
    jobs = [{"name": name, "workdir": f"w/{name}", "task": name} for name in ("one", "bad", "two")]
    result = argus("--fleet", write_json("jobs.json", {"jobs": jobs}), "--workers", 2, "--yes")
    headings = [line.split(" (")[0] for line in result.out.splitlines() if line.startswith("[")]
    assert headings == ["[ok] one", "[failed] bad", "[ok] two"]
    assert result.code == 1 and "refused" in result.out and (workdir / "w/two/a").exists()
    assert argus("--fleet", write_json("jobs.json", jobs[:1])).code == 0


def test_piped_input_is_one_task_or_command_a_line(argus, model, workdir, monkeypatch):
    model(call("write_file", path="a", content=""), "First answer.")
    lines = "/help|/session|/src/a.py is wrong|/tokens|/mode yoloo|/mode yolo|/lang fr|/session|/x"
    (workdir / "input").write_text(lines.replace("|", "\r\n") + "\n/exit\nnever sent")
    with (workdir / "input").open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        result = argus()
    expected = [
        *(
            "openai (http://127.0.0.1",
            str(workdir),
            "denied without --yes",
            "sandbox",
            "/lang CODE",
        ),
        *("created with your first task", "nobody to ask", "First answer.", "24 in all"),
        *("Choose one of", "mode: yolo", "français", "(4 messages)", "/x n'est pas", "--resume"),
    ]
    assert result.code == 0 and [text for text in expected if text not in result.out] == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_headless_run_and_leaves_it_resumable(number, cli, argus, model, tmp_path):
    server = model(call("bash", command="echo so far; touch ready; sleep 600"))
    process = cli.spawn("--yes", "-p", "task", module="argus", stdin=subprocess.DEVNULL)
    deadline = time.monotonic() + 60
    while not (tmp_path / "ready").exists():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.02)
    os.kill(process.pid, number)
    assert "add --resume" in process.communicate(timeout=30)[0]
    assert process.returncode == 128 + number
    assert argus("--resume", "-p", "go on").code == 0
    assert "so far" in server.requests[-1].json["messages"][3]["content"]


def test_a_fleet_says_once_that_it_was_denied_and_has_no_sandbox(argus, model, monkeypatch):
    model(call("write_file", path="a", content=""))
    monkeypatch.setenv("PATH", "")
    jobs = [{"name": name, "workdir": name, "task": name} for name in ("one", "two")]
    said = argus("--fleet", write_json("jobs.json", jobs)).err
    assert said.count("denied without --yes") == said.count("bubblewrap is not installed") == 1
