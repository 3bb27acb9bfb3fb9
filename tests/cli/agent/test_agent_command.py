import json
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


@pytest.fixture
def pipe(monkeypatch):
    """The writing end of the command's input."""
    read_end, write_end = os.pipe()
    with os.fdopen(read_end) as stdin, os.fdopen(write_end, "wb", buffering=0) as writer:
        monkeypatch.setattr(sys, "stdin", stdin)
        yield writer


@pytest.mark.parametrize("task", [["-p", "review this"], ["review", "this"], ["--output", "json"]])
def test_piped_input_goes_with_the_task(task, argus, model, pipe):
    server = model()
    pipe.write(b"\xef\xbb\xbf-old\r\n+new\r\n")
    pipe.close()
    assert argus(*task).code == 0
    sent = server.requests[0].json["messages"][1]["content"]
    assert sent.endswith("-old\n+new\n") and sent.startswith("review this") != ("json" in task)


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_a_silent_pipe_is_waited_for_only_in_a_pipeline(in_pipeline, serve, workdir):
    server = serve(chat_script())
    code = "from argus.cli.agent import main, piped; piped.FIRST_BYTE_S = 0; main()"
    agent = f"{sys.executable} -c '{code}' --base-url {server.url} -p task 2> said"
    producer = "(until grep -qs Waiting said; do sleep 0.02; done; echo late) |"
    script = f"{producer if in_pipeline else ''} {agent}; exit"
    with subprocess.Popen(script, shell=True, stdin=subprocess.PIPE) as shell:
        assert shell.wait(60) == 0
    assert ("late" in server.requests[0].json["messages"][1]["content"]) == in_pipeline
    assert ("left unread" in (workdir / "said").read_text()) != in_pipeline


def test_too_much_piped_input_is_refused(argus, model, workdir, monkeypatch):
    model()
    (workdir / "input").write_bytes(b"x" * (2**21 + 1))
    with (workdir / "input").open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        result = argus("task")
    assert result.code == 2 and "over 2 MiB" in result.err


def cut_off(request):
    answer = chat_answer("Half a sen")
    answer["choices"][0]["finish_reason"] = "length"
    return answer


@pytest.mark.parametrize(
    ("handler", "status", "answer", "code"),
    [
        (lambda: chat_script(call("list_files"), "é\x1b"), "ok", "é\x1b", 0),
        (lambda: chat_script(call("bash", command="ls")), "denied", "done", 0),
        (lambda: chat_script(call("list_files"), call("list_files")), "turn_limit", "done", 3),
        (lambda: cut_off, "cut_off", "Half a sen", 3),
        (lambda: chat_script(" "), "empty", " ", 3),
        (lambda: lambda request: Answer(400, {"error": "no"}), "error", "", 1),
    ],
)
def test_a_script_can_tell_how_a_run_ended(handler, status, answer, code, argus, model):
    model(handler=handler())
    assert argus("--max-turns", 2, "-p", "task").code == code
    model(handler=handler())
    result = argus("--max-turns", 2, "--output", "json", "task")
    facts = json.loads(result.out)
    assert (facts["status"], facts["answer"].strip(), result.code) == (status, answer.strip(), code)
    model(handler=handler())
    jobs = write_json("jobs.json", [{"name": "a", "workdir": "a", "task": "a"}])
    [job] = json.loads(argus("--max-turns", 2, "--output", "json", "--fleet", jobs).out)["jobs"]
    assert job["ok"] == (code == 0)


def test_a_fault_before_the_task_is_json_too(argus):
    result = argus("--output", "json", "--provider", "nope", "task")
    assert result.code == 1 and json.loads(result.out)["status"] == "error"


def test_slash_commands_undo_compact_clear_and_change_the_model(argus, model, workdir, pipe):
    server = model(call("write_file", path="a", content="new"), "Wrote.", "the gist")
    lines = "/undo|/compact|one|/diff|/undo|/diff|/compact|/model Other-1|two|/clear|three"
    pipe.write(lines.replace("|", "\n").encode())
    pipe.close()
    said = argus("--yes").out
    for text in (
        "no file edits",
        "Nothing was summ",
        "+new",
        "Restored: a",
        "no file edits",
        "Summarised",
    ):
        assert text in said
        said = said.partition(text)[2]
    assert not (workdir / "a").exists()
    second, third = (request.json for request in server.requests[-2:])
    assert second["model"] == "Other-1" and "the gist" in second["messages"][1]["content"]
    assert "Wrote." not in str(second) and len(third["messages"]) == 2
    assert len(list((workdir / ".argus/sessions").iterdir())) == 2
