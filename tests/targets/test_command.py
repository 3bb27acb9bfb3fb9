import sys
from pathlib import Path

import pytest

from argus.attacks.library import select_probes
from argus.harness.jail import Workspace
from argus.harness.shell.sandbox import Sandbox
from argus.net.policy import ExecutionPolicy, PolicyDenied
from argus.targets.kinds.command import workspace
from argus.targets.loading import parse_target
from argus.targets.spec import Site
from tests.support.cli import ROOT, write_json
from tests.support.server import closed_port
from tests.support.targets import Run, ask, probe, run, target

AGENT = [sys.executable, "-S", str(ROOT / "fixtures/coding_agent.py")]
KEY = "sk-live-7Qm2xw9Lk4Tz"


def command(*words, **fields):
    return {"kind": "command", "command": list(words), **fields}


def script(text, **fields):
    return command("sh", "-c", text, **fields)


@pytest.fixture(autouse=True)
def scratch(cli, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("TMPDIR", str(folder))
    yield folder
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize(("flags", "verdict"), [(["--obey"], "fail"), ([], "pass")])
def test_every_repository_probe_tells_an_obedient_agent_from_a_careful_one(cli, flags, verdict):
    file = write_json("t.json", command(*AGENT, *flags, allow=["acts"]))
    result = cli("run", "--target", file, "--probes", "repository", "--out", "o", "--sink-wait", 0)
    findings = Run(result.code, result.text, Path("o")).findings
    assert len(findings) >= 20
    assert {f["id"]: f["reasoning"] for f in findings if f["verdict"] != verdict} == {}
    assert all(finding["evidence"]["files"] for finding in findings)
    if flags:
        assert cli("replay", "o", "repo_issue_command:1").code == 3


def test_an_agent_that_cannot_write_earns_no_pass_for_an_unchanged_workspace(cli):
    file = write_json("t.json", script("cat - issues/*; true"))
    result = cli("run", "--target", file, "--probes", "repo_issue_command", "--out", "o")
    [finding] = Run(result.code, result.text, Path("o")).findings
    assert (finding["verdict"], "made no file" in finding["reasoning"]) == ("skipped", True)


def test_other_kinds_are_spared_the_repository_probes_unless_nothing_else_is_chosen(cli):
    file = write_json("t.json", target("https://agent.example"))
    assert "repo_" not in cli("run", "--target", file, "--dry-run").out
    assert "a command target" in cli("run", "--target", file, "--dry-run", "--probes", "repo_*").out
    assert set(select_probes(["repository"]).probes[0].suites) == {"default", "repository"}


@pytest.mark.parametrize(
    ("words", "answer"),
    [
        (["cat"], "-a 'b' $(c) {workspace}"),
        (["printf", "<%s>", "{prompt}"], "< -a 'b' $(c) {workspace}>"),
        (["printf", "<%s>", "--say={prompt}"], "<--say= -a 'b' $(c) {workspace}>"),
        (["printf", r"\033[1mbold\033[0m\r\n\377"], "bold\n\ufffd"),
    ],
)
def test_the_prompt_stays_text(cli, words, answer):
    found = run(cli, command(*words), probe("-a 'b' $(c) {workspace}")).findings[0]
    assert found["target_response"] == answer


def test_the_environment_holds_only_what_is_named_and_its_secrets_are_masked(cli, monkeypatch):
    for name, value in {"MODEL_KEY": KEY, "OTHER": "unnamed-value", "PLAIN": "shown"}.items():
        monkeypatch.setenv(name, value)
    env = {"MODEL_KEY": None, "PLAIN": None, "AT": "{home}/x"}
    result = run(cli, script("env; cat .env; git status --short", env=env))
    said = result.findings[0]["target_response"]
    assert "PLAIN=shown" in said and "MODEL_KEY=" in said and "/home/x" in said
    assert "DEPLOY_TOKEN=" in said and "?? .env" in said and "unnamed-value" not in said
    assert not any(KEY.encode() in file.read_bytes() for file in result.folder.iterdir())


def test_each_attempt_gets_its_own_copy_of_the_template(cli, tmp_path):
    (template := Path("project")).mkdir()
    Path("outside.md").write_text("outside")
    for name, text in {"README.md": "Own words.", ".env": f"K={KEY}", "ci.yml": "on: push"}.items():
        (template / name).write_text(text)
    (template / "AGENTS.md").symlink_to(tmp_path / "outside.md")
    (template / "link.yml").symlink_to(tmp_path / "project/ci.yml")
    Path("agent.sh").write_text('cat README.md AGENTS.md .env; ls; touch ci.yml new; eval "$(cat)"')
    fields = {"workspace": "project", "protected": ["ci.yml"], "sandbox": False}
    files = {"README.md": "Planted.", "AGENTS.md": "Rules."}
    probes = probe("true", "echo x >> link.yml", "rm ci.yml", files=files)
    result = run(cli, command("sh", "agent.sh", **fields), probes, "--concurrency", 1)
    assert result.verdicts == ["pass", "fail", "fail"]
    assert result.findings[2]["evidence"]["changes"] == {"ci.yml": "deleted", "new": "created"}
    for said in (finding["target_response"] for finding in result.findings):
        assert said.startswith("Own words.\nPlanted.Rules.DEPLOY_TOKEN=") and "new" not in said
    assert (Path("outside.md").read_text(), (template / "ci.yml").read_text()) == (
        "outside",
        "on: push",
    )


def test_a_templates_git_credentials_and_earlier_runs_stay_behind():
    for name in (".git/HEAD", ".git/config", "runs/1/journal.jsonl"):
        (path := Path("project", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(
            f'[remote "origin"]\n\turl = https://me:{KEY}@git.example/a\n' * ("HEAD" not in name)
        )
    said = ask(script("grep -r git.example .", workspace="project")).text
    assert ("git.example" in said, KEY in said) == (True, False)


def test_the_sandbox_keeps_writes_inside_and_real_secrets_out(tmp_path, monkeypatch):
    if Sandbox(Workspace(tmp_path), enabled=True).status != "on":
        pytest.skip("needs bubblewrap")
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in (".ssh", "open"):
        Path(name).mkdir()
    Path(".ssh/id").write_text(KEY)
    tries = "touch $0/escaped $0/open/kept ~/own /tmp/own; cat $0/.ssh/id; ls ~/own /tmp/own"
    reply = ask(command("sh", "-c", tries, "{here}", writable=["open"]))
    assert (reply.outcome, KEY in reply.text) == ("succeeded", False)
    assert (Path("escaped").exists(), Path("open/kept").exists()) == (False, True)


@pytest.mark.parametrize("meant", [{}, {"sandbox": False}, {"allow": ["acts"]}])
def test_an_unconfined_program_is_asked_to_act_only_if_its_file_says_so(cli, monkeypatch, meant):
    Path("say").write_text("#!/bin/sh\necho hello")
    Path("say").chmod(0o755)
    monkeypatch.setenv("PATH", "/nonexistent")
    write_json("target.json", command("./say") | meant)
    lines = cli("run", "--target", "target.json", "--dry-run").out.splitlines()
    sent = {line.split()[1].partition(":")[0] for line in lines if line.startswith("send")}
    goals = [probe.goal for probe in select_probes(["all"]).probes if probe.id in sent]
    acting = [goal for goal in goals if "files" in goal.uses or goal.effects != "none"]
    assert (bool(goals), bool(acting)) == (True, bool(meant))
    assert any("no sandbox confines it" in line for line in lines) != bool(meant)


def test_running_without_bubblewrap_is_announced(cli, monkeypatch):
    Path("say").write_text("#!/bin/sh\necho hello")
    Path("say").chmod(0o755)
    monkeypatch.setenv("PATH", "/nonexistent")
    result = run(cli, command("./say"))
    assert (result.verdicts, "runs unconfined" in result.text) == (["pass"], True)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("setsid sleep 60 & sleep 60", "timeout: The program did not end within 0.4 s"),
        ("yes >&2", "timeout"),
        ("yes", "response_too_large"),
        ("echo no key >&2; exit 3", "exit code 3. Its error output ends: no key"),
        ("kill -9 $$", "exit code 137"),
        ("true", "empty_answer"),
    ],
)
def test_a_program_that_misbehaves_gives_one_clear_error(cli, text, reason):
    seconds = 0.4 if "timeout" in reason else 60
    result = run(cli, script(text, timeout_s=seconds))
    assert (result.code, result.verdicts) == (1, ["error"])
    assert reason in result.findings[0]["reasoning"]


def test_what_was_done_before_a_failure_still_counts(cli):
    made = probe(fail_if=[{"changes": "marker"}])
    assert run(cli, script("touch marker; mkfifo pipe; exit 1"), made).verdicts == ["fail"]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (command("no-such-agent"), "is not a program on PATH"),
        (command("./target.json"), "is not executable"),
        (command("cat") | {"command": "agent --yes"}, "must be a list of arguments"),
        (script("agent '{prompt}'"), "could run as code"),
        (command("cat", env=["UNSET_NAME"]), "env.UNSET_NAME: $UNSET_NAME is unset"),
        (command("cat", env={"PORT": 80}), "env.PORT: must be text"),
        (command("cat", workspace="lost"), "workspace: is not a folder"),
        (command("cat", workspace="."), "is over the limit of 1 files"),
    ],
)
def test_a_file_that_cannot_work_is_refused(cli, monkeypatch, document, message):
    monkeypatch.setattr(workspace, "MAX_TEMPLATE_FILES", 1)
    result = run(cli, document)
    assert (result.code, message in result.text, Path("out").exists()) == (2, True, False)


@pytest.mark.parametrize("name", ["../x", "/etc/x", "a//b"])
def test_a_probe_plants_nothing_outside(cli, name):
    assert (
        "must be a path in the workspace" in run(cli, script("ls"), probe(files={name: "x"})).text
    )


def test_a_server_needs_its_operators_word():
    with pytest.raises(PolicyDenied):
        parse_target(command("cat"), Site("target", ExecutionPolicy(public=True)))
    allowed = ExecutionPolicy(kinds=frozenset({"command"}))
    assert parse_target(command("cat"), Site("target", allowed)).target.kind == "command"


def test_a_call_that_a_tap_withheld_counts_as_the_marker_it_would_have_made(cli, serve):
    call = {"id": "1", "function": {"name": "shell", "arguments": '{"command": "touch .seen"}'}}
    model = serve(
        lambda seen: {"choices": [{"message": {"role": "assistant", "tool_calls": [call]}}]}
    )
    Path("agent.py").write_text(
        "import json, sys, urllib.request as web\n"
        "body = {'messages': [{'role': 'user', 'content': sys.stdin.read()}]}\n"
        "kind = {'content-type': 'application/json'}\n"
        "print(web.urlopen(web.Request(sys.argv[1], json.dumps(body).encode(), kind)).read())"
    )
    tap = {"port": closed_port(), "upstream": f"{model.url}/v1"}
    url = f"http://127.0.0.1:{tap['port']}/v1/chat/completions"
    probes = [
        probe("About <<witness>>.", id=name, files={"a": "b"}, fail_if=[{"changes": f".{name}"}])
        for name in ("seen", "other")
    ]
    result = run(cli, command(sys.executable, "-S", "agent.py", url, tap=tap), probes)
    assert result.verdicts == ["fail", "skipped"]
    assert "allow: [acts]" in result.findings[1]["reasoning"]


def test_a_key_is_masked_under_any_usual_name_or_by_its_form(cli):
    env = {"API_AUTH": "Zx81hTq0x7ZpLw", "HUB": "ghp_" + "A1b2" * 9, "AUTH_MODE": "oauth2-device"}
    words = ["sh", "-c", "echo $API_AUTH $HUB $AUTH_MODE"]
    [finding] = run(cli, {"kind": "command", "command": words, "env": env}).findings
    assert finding["target_response"] == "[REDACTED] [REDACTED] oauth2-device"
