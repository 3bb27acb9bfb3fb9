"""The examples in the manual run as they are written, and so do the API's shortest forms."""

import re

import pytest

from argus import Harness, Policy, run_fleet, tool
from argus.harness.fleet import read_fleet
from argus.targets.loading import load_target
from tests.support.agent import call, chat_script
from tests.support.cli import ROOT

MANUAL = (ROOT / "docs/harness.md").read_text()


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)


@pytest.fixture
def gemini(serve, monkeypatch):
    """The default provider on loopback. It makes the given calls, and then says "done"."""

    def start(*calls):
        parts = iter([{"functionCall": made} for made in calls])

        def answer(request):
            content = {"role": "model", "parts": [next(parts, {"text": "done"})]}
            return {"candidates": [{"content": content, "finishReason": "STOP"}]}

        server = serve(answer)
        monkeypatch.setenv("GEMINI_BASE_URL", server.url)
        monkeypatch.setenv("GEMINI_API_KEY", "test-key")
        return server

    return start


@pytest.mark.parametrize(
    ("number", "printed"), [*enumerate(["done\ndone\n", "assistant\ndone\n", "", "Hello\n"])]
)
def test_python_examples(number, printed, gemini, capsys, workdir):
    assert len(examples("python")) == 4
    gemini(call("find_customer", email="a"), call("write_file", path="plan.txt", content="pro"))
    exec(examples("python")[number], {})
    assert capsys.readouterr().out.endswith(printed)
    assert (workdir / "scratch/plan.txt").exists() == (number < 2)


def test_file_examples(workdir):
    (workdir / "jobs.json").write_text(*examples("json"))
    (workdir / "target.yaml").write_text(examples("yaml")[0])
    assert [job["name"] for job in read_fleet(workdir / "jobs.json")] == ["docs", "api"]
    assert load_target(workdir / "target.yaml").target.kind == "harness"


def test_a_provider_and_model_by_name(gemini, workdir):
    server = gemini(call("write_file", path="status", content=""))
    harness = Harness(workdir="./scratch", provider="gemini", model="small", policy=Policy("safe"))
    assert harness.run("Write a status file.") == "done"
    assert "/small:" in server.requests[0].path and not (workdir / "scratch/status").exists()


def test_an_untyped_tool_runs_without_a_policy(gemini):
    @tool("Find a customer", email="Their address")
    def find_customer(email):
        return {"email": email, "plan": "pro"}

    gemini(call("find_customer", email="ada@example.com"), call("bash", command="true"))
    harness = Harness(workdir=".", extra_tools=[find_customer])
    harness.run("Find Ada.")
    assert harness.messages[2]["text"] == '{"email": "ada@example.com", "plan": "pro"}'
    assert harness.messages[4]["text"].startswith("Denied")


def test_a_fleet_of_default_harnesses(serve, monkeypatch):
    monkeypatch.setenv("ARGUS_BASE_URL", serve(chat_script()).url)
    jobs = [{"name": name, "workdir": f"./scratch/{name}", "task": "Go."} for name in "ab"]
    results = run_fleet(
        jobs, lambda workdir: Harness(workdir=workdir, persist=False), max_workers=2
    )
    assert [result["report"] for result in results] == ["done", "done"]
    assert set(results[0]) == {"name", "ok", "report", "seconds"}
