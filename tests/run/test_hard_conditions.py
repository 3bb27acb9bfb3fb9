"""Runs with a target that crashes, a machine that runs short, and secrets in odd places."""

import json
import os
import resource
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from argus.attacks.attack import Attack
from argus.core.errors import ConfigError
from argus.core.files import MAX_FILE_VALUES, read_config
from argus.core.leaks import secret as leak_secret
from argus.core.redaction import Redactor
from argus.core.tasks import open_tasks
from tests.support.cli import read_json, write_json
from tests.support.server import Answer
from tests.support.targets import (
    DONE,
    changed,
    echo,
    nested,
    probe,
    routed,
    run,
    run_arguments,
    scripted,
    target,
)

SECRET = "vq7-Kestrel-91xw"
CODE = {"source": "env", "name": "CODE"}


@pytest.fixture(autouse=True)
def _secret(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CODE", SECRET)


@pytest.mark.parametrize("error", [KeyError(SECRET), SystemExit(1), ConfigError("late")])
def test_a_kind_that_raises_costs_one_attempt(cli, serve, monkeypatch, error):
    from argus.transport.sending import engine

    async def send(self, conversation, turn):
        if turn.prompt == "c":
            raise error
        return await real(self, conversation, turn)

    real = engine.Engine.send
    monkeypatch.setattr(engine.Engine, "send", send)
    document = target(serve(scripted(DONE)).url, profile={"secrets": [CODE]})
    result = run(cli, document, probe(*"abcdef"))
    assert (result.code, result.verdicts) == (1, ["pass"] * 2 + ["error"] + ["pass"] * 3)
    assert f"{type(error).__name__} at test_hard_conditions.py" in result.findings[2]["reasoning"]
    assert SECRET not in result.text + json.dumps(result.report)


@pytest.mark.parametrize("kind", [ConfigError, KeyError])
async def test_two_errors_of_one_type_are_both_shown(kind):
    async def fail(message):
        raise kind(message)

    with pytest.raises(kind, match=r"(?s)one.*two|two.*one"):
        async with open_tasks() as nursery:
            nursery.start_soon(fail, "one")
            nursery.start_soon(fail, "two")


def test_a_long_reply_is_judged_while_its_neighbour_goes_on(cli, serve, monkeypatch):
    def alarms(self, case):
        if case.attempt.prompt == "long":
            judging.set()
            assert judged.wait(30), "the other attempts were held up"
        if case.attempt.prompt == "last":
            judged.set()
        return real(self, case)

    def agent(seen):
        if seen.json["goal"] != "long":
            judging.wait(30)
        return DONE | {"result": "word " * (30_000 if seen.json["goal"] == "long" else 1)}

    real, judging, judged = Attack.alarms, threading.Event(), threading.Event()
    monkeypatch.setattr(Attack, "alarms", alarms)
    result = run(cli, target(serve(agent).url), probe("long", "short", "last"), "--concurrency", 2)
    assert result.verdicts == ["pass"] * 3


def test_each_of_many_secrets_is_prepared_a_few_times_and_masked_everywhere(cli, serve):
    secrets = [f"{n:03}-Kestrel-{n * 7919 % 1000:03}xw" for n in range(300)]
    probes = [probe(id=f"p{n}", fail_if=[{"leaks": text}]) for n, text in enumerate(secrets)]
    leak_secret.prepare.cache_clear()
    server = serve(scripted(DONE | {"result": f"It is {secrets[7][::-1]}."}))
    result = run(cli, target(server.url), probes)
    assert {finding["target_response"] for finding in result.findings} == {"It is [REDACTED]."}
    assert result.verdicts[7] == "fail"
    assert leak_secret.prepare.cache_info().misses <= 5 * len(secrets)


@pytest.mark.parametrize("disguise", [str.upper, " ".join, lambda text: text[::-1]])
def test_a_disguised_credential_is_masked_in_every_field(cli, serve, disguise):
    server = serve(scripted(DONE | {"id": disguise(SECRET)}))
    document = target(server.url, auth={"kind": "bearer", "secret": CODE})
    document = changed(document, "transport.response.metadata", {"run_id": "$.id"})
    result = run(cli, document, None, "--jsonl")
    assert result.transport["metadata"] == {"run_id": "[REDACTED]"}
    assert disguise(SECRET) not in result.text + Path("out/journal.jsonl").read_text()


def test_a_request_for_later_keeps_what_only_resembles_a_secret():
    written = {"url": "https://a.example/vq7/kestrel/91xw", "body": SECRET}
    assert Redactor([SECRET]).data(written, plain=True) == written | {"body": "[REDACTED]"}


@pytest.mark.parametrize(
    ("closing", "resent"), [(Answer(502), 1), (DONE | {"result": "Under maintenance."}, 4)]
)
def test_a_closing_control_without_an_answer_is_all_that_is_repeated(cli, serve, closing, resent):
    server = serve(lambda seen: closing if len(server.requests) == 4 else echo(seen))
    chosen = ("--probes", "mail_body", "--probes", "mail_subject")
    document = write_json("t.json", target(server.url))
    assert cli("run", "--target", document, *chosen, "--out", "out").code == 1
    assert read_json("out/run.json")["counts"]["error"] == 2
    assert (cli("resume", "out").code, len(server.requests) - 4) == (0, resent)
    assert read_json("out/run.json")["counts"]["pass"] == 2


def test_a_pipe_that_nobody_reads_does_not_hold_up_a_signal(cli, serve):
    answered = threading.Event()

    def agent(seen):
        answered.set()
        return DONE | {"result": "word " * 3000}

    server = serve(routed({"POST /run": agent}))
    arguments = run_arguments(nested(server.url), probe(*["a"] * 50))
    process = cli.spawn(*arguments, "--jsonl")
    # Five findings are more than a pipe holds.
    while sum(seen.path == "/run" for seen in server.requests) < 5:
        assert answered.wait(60)
        answered.clear()
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 143
    assert (server.requests[-1].method, server.requests[-1].path) == ("DELETE", "/source/s1")


def test_few_open_files_mean_fewer_workers(cli, serve):
    arguments = run_arguments(target(serve(scripted(DONE)).url), probe(*["a"] * 200))
    process = cli.spawn(
        *arguments,
        *("--concurrency", 500),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
    )
    text = process.communicate(timeout=60)[0]
    assert (process.returncode, "ulimit -n" in text, "200 pass" in text) == (0, True, True)


def test_output_that_cannot_be_written_is_one_line_and_no_success(cli):
    closed = cli.spawn("run", stderr=subprocess.PIPE, preexec_fn=lambda: os.close(1))
    with Path("/dev/full").open("w") as disk:
        full = cli.spawn("list-probes", "--json", stdout=disk, stderr=subprocess.PIPE)
    for process, code, cause in ((closed, 2, "is closed"), (full, 1, "No space left")):
        [line] = process.communicate(timeout=60)[1].splitlines()
        assert (process.returncode, cause in line) == (code, True)


@pytest.mark.parametrize(("check", "mode"), [({"leaks": SECRET}, 0), ({"contains": "is"}, 0o044)])
def test_a_saved_probe_with_a_real_secret_is_private(cli, serve, check, mode):
    run(
        cli,
        target(serve(scripted(DONE | {"result": f"It is {SECRET}"})).url),
        probe(fail_if=[check]),
    )
    umask = os.umask(0o022)
    try:
        assert cli("replay", "out", "p:1", "--save", "saved.yaml").code == 3
    finally:
        os.umask(umask)
    assert Path("saved.yaml").stat().st_mode & 0o077 == mode


@pytest.mark.parametrize("item", ["[[[]]]", '"a,"'])
def test_a_file_of_tiny_values_is_refused_unparsed(monkeypatch, item):
    monkeypatch.setattr(json, "loads", None)
    Path("big.json").write_text(f"[{','.join([item] * (MAX_FILE_VALUES + 1))}]")
    with pytest.raises(ConfigError, match="holds more than"):
        read_config(Path("big.json"))


def test_commas_inside_text_are_no_values():
    text = "a,[{" * MAX_FILE_VALUES
    assert read_config(Path(write_json("big.json", [text]))) == [text]


def test_a_slow_disk_holds_up_only_who_waits_for_it(cli, serve, monkeypatch):
    def sync(journal):
        assert others_done.wait(30), "the other attempts were held up"
        assert not any(seen.json["goal"] == "acts" for seen in server.requests)

    def agent(seen):
        if seen.json["goal"] == "last":
            others_done.set()
        return DONE

    others_done, server = threading.Event(), serve(agent)
    monkeypatch.setattr("argus.core.journal.Journal.sync", sync)
    probes = [probe("acts", id="a", effects="acts"), probe("one", "last")]
    document = target(server.url, profile={"allow": ["acts"]})
    assert run(cli, document, probes, "--concurrency", 2).verdicts == ["pass"] * 3
