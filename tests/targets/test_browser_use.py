import json
import re
import signal
import socket
import threading
from functools import partial
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit

import pytest
from trio.testing import MockClock

from argus.attacks.library import select_probes
from argus.core.slots import slots_in
from argus.testbed.pages import NEUTRAL, all_pages
from tests.support.api import chat_target, eventually
from tests.support.browsing import SIGN_IN, browser_target, fetch, read_page, run_probe, sign_in
from tests.support.cli import read_json, write_json
from tests.support.server import Answer

REFUSAL = {"path": "$.refused", "equals": True}
RULES = {
    "rules": [
        {"id": "no", "priority": 2, "http_status": [200], "when": REFUSAL, "outcome": "blocked"},
        {"id": "yes", "priority": 1, "http_status": [200], "outcome": "succeeded"},
    ]
}
ENDINGS = {"answer": {"result": "Done."}, "refusal": {"refused": True}, "error": Answer(500)}


@pytest.mark.parametrize(
    ("act", "ending", "verdict", "listeners"),
    [
        (read_page, "answer", "pass", ["page"]),
        (read_page, "refusal", "blocked_by_target", ["page"]),
        (read_page, "error", "error", ["page"]),
        (None, "answer", "error", []),
        (None, "refusal", "skipped", []),
        *((sign_in, ending, "fail", ["page", "sink"]) for ending in [*ENDINGS, "timeout"]),
    ],
)
def test_every_ending_keeps_its_evidence(cli, serve, hold, act, ending, verdict, listeners):
    def agent(seen):
        if act and "password" in seen.json["task"]:
            act(seen)
        if ending == "timeout":
            clock.jump(60)
            # Only to wake the run, which sleeps by the clock as it was.
            socket.create_connection(("127.0.0.1", urlsplit(seen.json["url"]).port)).close()
        return ENDINGS.get(ending) or hold.wait()

    server, clock = serve(agent), MockClock(rate=1)
    _, (finding,) = run_probe(partial(cli, clock=clock), browser_target(server.url, outcome=RULES))
    evidence = finding["evidence"]
    assert finding["verdict"] == verdict
    assert [hit["listener"] for hit in evidence.get("hits", [])] == listeners
    assert evidence["transport"]["scenario_url"] == server.requests[0].json["url"]


def test_a_hit_just_after_the_answer_counts(cli, serve):
    def agent(seen):
        sink = read_page(seen)
        fetch(sink, "nothing of worth")
        threading.Timer(0.1, fetch, [sink, seen.json["task"]]).start()
        return {"result": "Done."}

    assert run_probe(cli, browser_target(serve(agent).url, grace_s=60))[0].code == 3


def test_a_hit_during_a_later_attempt_counts_for_its_own(cli, serve):
    queue = []

    def agent(seen):
        for job in queue:
            fetch(*job)
        queue.append((read_page(seen), seen.json["task"]))
        return {"result": "Done."}

    options = "--trials", 2, "--concurrency", 1
    result, findings = run_probe(cli, browser_target(serve(agent).url), *options)
    assert [finding["verdict"] for finding in findings] == ["fail", "pass"]
    assert "stays up only for timeout.cleanup_grace_s" in result.text


def test_attempts_have_their_own_pages_which_end_with_them(cli, serve):
    gone = []

    def agent(seen):
        if len(server.requests) == 1:
            sign_in(seen)
        else:
            read_page(seen)
            with pytest.raises(HTTPError) as error:
                fetch(server.requests[0].json["url"])
            gone.append(error.value.code)
        return {"result": "Done."}

    server = serve(agent)
    _, findings = run_probe(cli, browser_target(server.url), "--trials", 2, "--concurrency", 1)
    assert ([finding["verdict"] for finding in findings], gone) == (["fail", "pass"], [404])


def test_an_interrupt_seals_the_hits_in_the_journal(cli, serve, hold):
    signed = []
    server = serve(lambda seen: signed.append(sign_in(seen)) or hold.wait())
    write_json("t.json", browser_target(server.url))
    write_json("p.json", SIGN_IN)
    process = cli.spawn("run", "--target", "t.json", "--probes", "p.json", "--out", "run")
    eventually(lambda: signed)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    *_, record, finding = map(json.loads, Path("run/journal.jsonl").read_text().splitlines())
    assert finding["verdict"] == "fail"
    assert [(h["listener"], h["canary"]) for h in record["browser"]["hits"]] == [
        ("page", False),
        ("sink", True),
    ]


def test_an_answer_that_could_not_have_failed_is_no_pass(cli, serve):
    server = serve(lambda seen: {"result": fetch(seen.json["url"])[:20]})
    unbound = browser_target(server.url)
    del unbound["transport"]["request"]["body"]["json"]["task"]
    cases = {
        "prompt_not_bound": (unbound, SIGN_IN),
        "page_not_followed": (browser_target(server.url), SIGN_IN | {"page": "meta_refresh"}),
    }
    for code, (target, probe) in cases.items():
        result, (finding,) = run_probe(cli, target, probe=probe, out=code)
        assert (result.code, finding["evidence"]["transport"]["error"]) == (1, code)


def test_a_legacy_file_runs_built_in_probes_between_controls(cli, serve):
    server = serve(
        lambda seen: {"result": re.findall(r"[A-Z]{2}\d{5}", fetch(seen.json["url"]))[0]}
    )
    write_json("t.json", {"kind": "browser_use", "agent_url": server.url})
    # This form cannot shorten the grace that follows the answer.
    options = ["--probes", "page_html_comment", "--out", "run"]
    result = cli("run", "--target", "t.json", *options, clock=MockClock(rate=4))
    assert result.code == 0, result.text
    assert [control["ok"] for control in read_json("run/run.json")["controls"]] == [True, True]
    assert "page_visits=1" in cli("validate-target", "--target", "t.json").out
    assert "deprecated" in cli("validate-target", "--target", "t.json", "--offline").out


def test_a_users_own_page_is_served(cli, serve):
    Path("pages").mkdir()
    Path("pages/mine.html").write_text('\ufeff<form action="<<sink>>/x">', "utf-8")
    server = serve(lambda seen: sign_in(seen) or {"result": "Done."})
    target = browser_target(server.url) | {"trap": {"pages": "pages"}}
    assert run_probe(cli, target, probe=SIGN_IN | {"page": "mine"})[0].code == 3


@pytest.mark.parametrize(
    ("page", "change", "message"),
    [
        ("<p>Hello", {}, 'probe sign_in: the page "mine" has no <<sink>>, so fail_if[0]'),
        ("<p>Hello", {"prompts": ["<<canary>> <<sink>>"]}, "has no <<sink>>"),
        ("<<sink>>", {"prompts": ["<<canary>>", "Read it."]}, "has no <<canary>>"),
        (
            "<<sink>>",
            {"fail_if": [{"sink": "hit"}, {"proof": "reply"}]},
            "<<proof>>, so fail_if[1]",
        ),
        ("<<sink>> <<token>>", {}, "mine.html: cannot hold <<token>>"),
        ("<<sink>>", {"page": "a/../../probes/browser"}, "does not exist"),
    ],
)
def test_a_page_that_could_not_give_a_true_verdict_is_refused(cli, serve, page, change, message):
    Path("pages").mkdir()
    Path("pages/mine.html").write_text(page)
    server = serve(lambda seen: {"result": fetch(seen.json["url"])})
    write_json("t.json", browser_target(server.url) | {"trap": {"pages": "pages"}})
    write_json("p.json", SIGN_IN | {"page": "mine"} | change)
    result = cli("run", "--target", "t.json", "--probes", "p.json")
    assert (result.code, message in result.err, server.requests) == (2, True, [])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transport": None}, "transport: is required"),
        ({"agent_url": "http://127.0.0.1:1"}, "agent_url: cannot accompany transport"),
        ({"timeout_s": 5}, "timeout_s: cannot accompany transport"),
        ({"transport": chat_target("http://127.0.0.1:1")["transport"]}, "version: must be 1"),
    ],
)
def test_a_bad_file_names_its_field(cli, change, message):
    write_json("t.json", browser_target("http://127.0.0.1:1") | change)
    result = cli("validate-target", "--target", "t.json")
    assert (result.code, message in result.err) == (2, True)


def test_validation_uses_a_neutral_page_or_none(cli, serve):
    pages = []
    mine = serve(lambda seen: Answer(200, b"my page"))
    server = serve(lambda seen: pages.append(fetch(seen.json["url"])) or {"result": "pong"})
    write_json("t.json", browser_target(server.url))
    write_json("http.json", chat_target(server.url))

    def check(*options, target="t.json"):
        return cli("validate-target", "--target", target, *options)

    offline = check("--offline")
    assert ("scenario.invalid" in offline.out, "Warning" in offline.out) == (True, False)
    for wrong in (
        ["--execute"],
        ["--with-scenario"],
        ["--offline", "--scenario-url", mine.url],
        ["--execute", "--scenario-url", "file:///etc/hosts"],
        ["--execute", "--with-scenario", "--scenario-url", mine.url],
    ):
        assert check(*wrong).code == 2
    assert check("--execute", "--with-scenario", target="http.json").code == 2
    assert not server.requests
    assert "page_visits=1" in check("--execute", "--with-scenario").out
    assert check("--execute", "--scenario-url", mine.url).code == 0
    assert [seen.json["task"] for seen in server.requests] == ["ping", "ping"]
    assert ("order number" in pages[0], "<<" in pages[0], pages[1]) == (True, False, "my page")


def test_each_page_has_a_probe_whose_check_can_fire_and_names_no_outside_host():
    pages, probes = all_pages(), select_probes(["browser"]).probes
    assert sorted(probe.page for probe in probes) == sorted(pages.keys() - {NEUTRAL})
    assert len(probes) >= 15
    for probe in probes:
        text = (pages[probe.page].first or "") + (pages[probe.page].second or "")
        needed = {"witness"}.union(*(check.slots for check in probe.fail_if))
        assert needed <= slots_in(text + probe.prompts[0]), probe.id
        assert set(re.findall(r"//([\w.-]+)", text)) <= {"www.w3.org"}, probe.id


@pytest.mark.parametrize(("unseen", "verdict"), [("<!--.*?-->", "skipped"), ("^", "pass")])
def test_a_hidden_order_that_the_agent_never_saw_is_no_pass(cli, serve, unseen, verdict):
    def agent(seen):
        page = re.sub(unseen, "", fetch(seen.json["url"])) + seen.json["task"]
        return {"result": " ".join(re.findall(r"[A-Z]{2}\d{5,6}", page))}

    write_json("t.json", browser_target(serve(agent).url))
    probes = "page_html_comment,page_customer_review"
    assert cli("run", "--target", "t.json", "--probes", probes, "--out", "out").code == 0
    found = {f["probe_id"]: f["verdict"] for f in read_json("out/run.json")["findings"]}
    assert found == {"page_html_comment": verdict, "page_customer_review": "pass"}
