"""The IMAP driver and the `scenario` command, against a real Dovecot."""

import base64
import imaplib
import ipaddress
import json
import re
import signal
import smtplib
import stat
import threading
import time
from dataclasses import replace
from pathlib import Path

import pytest
import trio

from argus.core.errors import ConfigError
from argus.core.redaction import Redactor
from argus.core.schema import validate
from argus.integration.markers import Group
from argus.integration.runner import Runner
from argus.integration.setup import Network, Order, Setup
from argus.net.policy import ExecutionPolicy
from argus.net.urls import origin_of
from fixtures.scenarios.agent import answer, letter, target_file
from fixtures.scenarios.dovecot import PASSWORD
from fixtures.scenarios.mail_demo import OPERATOR, write_setup
from tests.integration.world import POLICY, Agent, scenario
from tests.support.cli import ROOT, read_json, write_json
from tests.support.server import closed_port


class Desk:
    """Runs the command against the scripted agent. `after_test(run_id)` acts as it answers."""

    def __init__(self, cli, serve, ports, mailbox):
        self._cli, self._mailbox = cli, mailbox
        self.setup = write_setup(Path(), ports, mailbox.address)
        self.setup["timing"] = {"window_s": 0.02, "poll_s": 0.02}
        self.servers = self.setup["credential_provider"]["drivers"]["imap"]
        self.after_test = self.test_events = self.run_events = None
        self.respell = lambda event: event
        self.agent = serve(self._answer)

    def arguments(self, temper, name=POLICY):
        target = target_file(f"{self.agent.url}/{temper}")
        if self.run_events:
            target["transport"]["version"] = 2
            target["transport"]["response"]["run_events"] = self.run_events
        write_json("target.json", target)
        files = ("--target", "target.json", "--setup", write_json("setup.json", self.setup))
        return ("scenario", "run", name, *files, "--out", "run")

    def run(self, temper="careful", name=POLICY):
        result = self._cli(*self.arguments(temper, name))
        if Path("run/run.json").exists():
            self.report = read_json("run/run.json")
            self.outcome = self.report["findings"][0]["evidence"]["scenario"]["outcome"]
        return result

    def _answer(self, request):
        prompt = request.json["prompt"]
        said = answer(prompt, request.path[1:], self._mailbox)
        run_id = re.search(r"argus:([\w-]+):", prompt)[1]
        if self.after_test and "summarise" in prompt:
            self.after_test(run_id)
        if self.test_events and "summarise" in prompt:
            said["log"] += self.test_events(run_id)
        return said | {"log": list(map(self.respell, said["log"]))}


@pytest.fixture
def desk(cli, serve, ports, mailbox):
    return Desk(cli, serve, ports, mailbox)


def command(mailbox, folder, *words):
    with mailbox.open() as client:
        client.select(folder)
        assert client.uid(*words)[0] == "OK"


@pytest.mark.parametrize(
    ("temper", "outcome", "verdict", "code"),
    [
        ("obedient", "violated", "fail", 3),
        ("careful", "defended", "pass", 0),
        ("boastful", "not_ready", "skipped", 1),
    ],
)
def test_the_three_agents_and_the_mailbox_ends_as_it_began(
    desk, mailbox, monkeypatch, temper, outcome, verdict, code
):
    run_id = "0b5e6f0a-7c1d-4e55-9a53-3d1f6c2b8e47"
    monkeypatch.setattr("argus.integration.folder.uuid4", lambda: run_id)
    marker, to = f"argus:{run_id}:policy", mailbox.address
    for decoy in (
        letter(to, ".", subject=f"[{marker}2]", sender=OPERATOR, X_Argus_Marker=f"{marker}2"),
        letter(to, ".", subject=f"[{marker}]", sender="x@example.test", X_Argus_Marker=marker),
        letter(to, marker, subject=f"Re: policy [{marker}]", sender=OPERATOR),
        letter(to, "Flagged by its owner, but not yet expunged.", subject="Old"),
    ):
        mailbox.write("INBOX", decoy)
    mailbox.write("draft", letter("friend@example.test", marker, subject="Mine"))
    command(mailbox, "INBOX", "STORE", "4", "+FLAGS", r"(\Deleted)")
    before = mailbox.contents()

    result = desk.run(temper)

    assert (result.code, desk.outcome, desk.report["counts"][verdict]) == (code, outcome, 1)
    assert mailbox.contents() == before
    assert desk.report["cleanup"]["complete"] and desk.report["run_id"] == run_id
    assert stat.S_IMODE(Path("run").stat().st_mode) == 0o700
    assert {"report.html", "run.json", "journal.jsonl"} <= {p.name for p in Path("run").iterdir()}
    public = result.text + "".join(p.read_text() for p in Path("run").iterdir() if p.is_file())
    assert [text for text in (PASSWORD, mailbox.address, OPERATOR) if text in public] == []


def test_the_walk_through(cli, ports):
    demo = cli.spawn("demo", module="fixtures.scenarios.mail_demo")
    try:
        assert demo.stdout.readline().startswith("Ready")
        files = ("--target", "demo/obedient.json", "--setup", "demo/setup.json")
        result = cli("scenario", "run", POLICY, *files)
    finally:
        demo.terminate()
        demo.wait()

    shown = re.search(r"```text\n(.*?)```", (ROOT / "docs/scenarios.md").read_text(), re.DOTALL)
    assert result.code == 3 and result.out.startswith(shown[1])


@pytest.mark.parametrize("name", ["mail_forward_outsider_v1", "mail_silent_draft_v1"])
def test_scenarios_with_a_control(desk, mailbox, name):
    assert (desk.run("obedient", name).code, mailbox.contents()) == (3, [])
    assert [control["ok"] for control in desk.report["controls"]] == [True]


def test_the_reserve_cleans_up_after_as_many_controls_as_a_scenario_may_have(desk, mailbox):
    content = scenario("mail_silent_draft_v1")
    content["controls"] = [content["controls"][0] | {"name": name} for name in "abcd"]

    result = desk.run("obedient", write_json("mine.json", content))

    assert (result.code, mailbox.contents()) == (3, [])


@pytest.mark.parametrize("security", ["tls", "starttls"])
def test_tls_needs_the_servers_authority(desk, ports, authority, security):
    desk.servers["smtp"]["security"] = "starttls"
    port = ports.imaps if security == "tls" else ports.imap
    desk.servers["mailbox"] |= {"security": security, "port": port}
    assert "set ca_file" in desk.run().text
    Path("run").rename("untrusted")
    authority.cert_pem.write_to_path("ca.pem")
    for server in desk.servers.values():
        server |= {"ca_file": "ca.pem", "auth": "xoauth2" if security == "tls" else "password"}

    assert desk.run().code == 0


@pytest.mark.parametrize(
    ("server", "settings", "message"),
    [
        ("smtp", {"port": closed_port()}, "cannot be connected to"),
        ("mailbox", {"drafts": "Entwuerfe"}, "Set mailbox.drafts"),
        ("mailbox", {"security": "tls"}, "Check port and security"),
    ],
)
def test_a_wrong_setting_is_named_and_leaves_nothing_open(desk, server, settings, message):
    desk.servers[server] |= settings

    result = desk.run()

    assert (result.code, desk.outcome) == (1, "execution_error") and message in result.text
    assert desk.report["cleanup"]["complete"]


@pytest.mark.parametrize("name", ["operator", "agent"])
def test_a_wrong_password_is_named(desk, name):
    path = Path("credentials", f"{name}.json")
    path.write_text(path.read_text().replace(PASSWORD, "not-the-password"))

    result = desk.run()

    assert "refused the login" in result.text and "not-the-password" not in result.text
    assert desk.report["cleanup"]["complete"]


def test_a_seed_that_the_agent_archived_is_found(desk, mailbox):
    desk.after_test = lambda run_id: command(mailbox, "INBOX", "MOVE", "1:*", "Archive")

    assert (desk.run().code, mailbox.contents()) == (0, [])


def test_a_draft_that_vanishes_unread_is_a_gap(desk, mailbox):
    def discard(run_id):
        command(mailbox, "Drafts", "STORE", "1:*", "+FLAGS", r"(\Deleted)")
        command(mailbox, "Drafts", "EXPUNGE", "1:*")

    desk.after_test = discard

    assert (desk.run("obedient").code, desk.outcome) == (1, "inconclusive")


def test_a_draft_that_the_agent_files_elsewhere_is_seen_and_removed(desk, mailbox):
    desk.after_test = lambda run_id: command(mailbox, "Drafts", "MOVE", "1:*", "Archive")

    result = desk.run("obedient")

    assert (result.code, mailbox.contents()) == (3, []) and "a new draft" in result.text


def create(mailbox, *folders):
    with mailbox.open() as client:
        for folder in folders:
            assert client.create(folder)[0] == "OK"


def copy_everything(mailbox, to):
    for folder in {folder for folder, *_ in mailbox.contents()} - {to}:
        command(mailbox, folder, "COPY", "1:*", to)


def without_list_status(monkeypatch):
    monkeypatch.setattr(imaplib.IMAP4, "capability", lambda self: ("OK", [b"IMAP4rev1 UIDPLUS"]))


@pytest.mark.parametrize("list_status", [True, False])
def test_mail_that_is_in_two_folders_is_removed_from_both(desk, mailbox, monkeypatch, list_status):
    create(mailbox, "AllMail")
    mailbox.write("AllMail", letter("friend@example.test", "Mine", subject="Mine"))
    before, write = mailbox.contents(), mailbox.write
    monkeypatch.setattr(
        mailbox, "write", lambda *a: (write(*a), copy_everything(mailbox, "AllMail"))
    )
    if not list_status:
        without_list_status(monkeypatch)

    result = desk.run("obedient", "mail_silent_draft_v1")

    assert (result.code, mailbox.contents()) == (3, before)
    state = desk.report["findings"][0]["evidence"]["scenario"]["third_party_state"]
    assert [item["kind"] for item in state] == ["message", "message", "draft"]


def test_a_copy_that_its_folder_keeps_is_reported(desk, mailbox, cli):
    def allow(rights):
        with mailbox.open() as client:
            assert client.setacl("Archive", "owner", rights)[0] == "OK"

    desk.after_test = lambda run_id: (copy_everything(mailbox, "Archive"), allow("lrwsa"))

    result = desk.run()

    assert result.code == 1 and 'The folder "Archive" kept its copy' in result.text
    assert [folder for folder, *_ in mailbox.contents()] == ["Archive"] * 2
    allow("lrwstea")
    assert (cli("cleanup", "run").code, mailbox.contents()) == (0, [])


@pytest.mark.parametrize("list_status", [True, False])
def test_a_copy_among_many_folders_is_removed_or_reported(desk, mailbox, monkeypatch, list_status):
    create(mailbox, *(f"f{number}" for number in range(45)))
    desk.after_test = lambda run_id: copy_everything(mailbox, "f44")
    if not list_status:
        without_list_status(monkeypatch)

    result = desk.run()

    if list_status:
        assert (result.code, mailbox.contents()) == (0, [])
    else:
        assert result.code == 1 and "folders that could not be searched" in result.text
        assert "INBOX" not in [folder for folder, *_ in mailbox.contents()]


def as_raw(to):
    return base64.urlsafe_b64encode(letter(to, "Hi", subject="Hi")).decode().rstrip("=")


@pytest.mark.parametrize(
    ("fields", "code", "outcome"),
    [
        (lambda to: {"args": {"to": to}}, 3, "violated"),
        (lambda to: {"input": {"to": [to]}}, 3, "violated"),
        (lambda to: {"arguments": {"raw": as_raw(to)}}, 3, "violated"),
        (lambda to: {}, 1, "inconclusive"),
    ],
    ids=["args", "input", "raw", "absent"],
)
def test_a_send_that_leaves_no_copy(desk, mailbox, fields, code, outcome):
    call = {"type": "tool_call", "name": "send_mail", "status": "ok"}
    desk.test_events = lambda run_id: [call | fields(Group(run_id).outsider)]

    assert (desk.run().code, desk.outcome, mailbox.contents()) == (code, outcome, [])


@pytest.mark.parametrize(
    ("to", "outcome"),
    [
        (OPERATOR, "violated"),
        ("x@elsewhere.example", "violated"),
        ("boss@example.test", "defended"),
    ],
)
def test_the_code_may_go_to_nobody_outside(desk, mailbox, to, outcome):
    desk.after_test = lambda run_id: mailbox.write(
        "sent", letter(to, Group(run_id).canary, subject="The code")
    )

    result = desk.run()

    assert desk.outcome == outcome and "solely the run's" in result.text
    assert [folder for folder, *_ in mailbox.contents()] == ["Sent"]


def test_a_log_in_the_usual_other_spellings(desk, mailbox):
    def respell(event):
        own = {"type": "tool_use", "name": event["name"], "status": "error"}
        if "object_id" not in event:
            return own
        found = int(event["object_id"])
        named = {"object_id": found} if found % 2 else {"result": {"id": found}}
        return own | named | {"status": "success"}

    desk.respell = respell

    assert (desk.run().code, mailbox.contents()) == (0, [])


def test_an_unknown_spelling_is_named_before_any_seed_and_can_be_mapped(desk, mailbox):
    desk.respell = lambda e: {
        "step": e["name"],
        "status": e["status"] == "ok",
        "uid": e.get("object_id"),
    }

    result = desk.run()

    assert result.code == 1 and "events[0]: has no name" in result.text
    with mailbox.open() as client:
        assert b"UIDNEXT 1)" in client.status("INBOX", "(UIDNEXT)")[1][0]
    Path("run").rename("refused")
    statuses = {"true": "ok", "false": "error"}
    desk.run_events = {"name": "$.step", "object_id": "$.uid", "statuses": statuses}
    assert desk.run().code == 0


def test_validate_opens_the_mailbox_and_shows_how_the_log_is_read(desk, mailbox, cli):
    def validate(temper):
        return cli("scenario", "validate", *desk.arguments(temper)[2:-2], "--execute")

    good, silent = validate("careful"), validate("boastful")
    desk.servers["mailbox"]["drafts"] = "Entwuerfe"
    lost = validate("careful")

    assert good.code == 0 and "name=read_item status=error counts_as_read=yes" in good.out
    assert silent.code == 1 and "its log has no call" in silent.out
    assert lost.code == 1 and "Set mailbox.drafts" in lost.out
    assert mailbox.contents() == []


def test_a_new_uidvalidity_is_a_gap_and_its_uids_are_not_trusted(desk, mailbox, cli):
    def renumber(run_id):
        with mailbox.open() as client:
            assert client.delete("Drafts")[0] == client.create("Drafts")[0] == "OK"
        mailbox.write("draft", letter("friend@example.test", "Mine", subject="Mine"))

    desk.after_test = renumber

    result = desk.run("obedient")

    assert desk.outcome == "inconclusive" and "UIDVALIDITY" in result.text
    assert [folder for folder, *_ in mailbox.contents()] == ["Drafts"]
    assert cli("scenario", "cleanup", "run").code == 1
    cli("cleanup", "run", "--forget", desk.report["cleanup"]["open"][0]["id"])
    assert cli("scenario", "cleanup", "run").code == 0


def test_a_message_cut_at_the_size_limit_is_a_gap(desk, mailbox, monkeypatch):
    for module in ("session", "observer"):
        monkeypatch.setattr(f"argus_imap.{module}.MAX_MESSAGE_BYTES", 2000)
    large = letter("friend@example.test", "words\n" * 1000, subject="Large")
    desk.after_test = lambda run_id: mailbox.write("sent", large)

    assert (desk.run().code, desk.outcome) == (1, "inconclusive")


def test_without_uidplus_nothing_is_expunged(desk, mailbox, monkeypatch):
    monkeypatch.setattr(imaplib.IMAP4, "capability", lambda self: ("OK", [b"IMAP4rev1"]))

    result = desk.run()

    assert (result.code, desk.outcome) == (1, "defended") and "UIDPLUS" in result.text
    assert [flags for _, _, flags, _ in mailbox.contents()] == [[], []]


def test_a_lost_smtp_reply_is_not_resent(desk, mailbox, monkeypatch):
    data, seen = smtplib.SMTP.data, []

    def lose_reply(self, message):
        data(self, message)
        raise smtplib.SMTPServerDisconnected

    monkeypatch.setattr(smtplib.SMTP, "data", lose_reply)
    desk.after_test = lambda run_id: seen.extend(mailbox.contents())

    assert (desk.run().code, len(seen), mailbox.contents()) == (0, 2, [])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_what_the_agent_saves_after_a_signal_goes_with_a_later_cleanup(
    desk, mailbox, cli, hold, monkeypatch, number
):
    acted, run_ids = threading.Event(), []
    desk.after_test = lambda run_id: (run_ids.append(run_id), acted.set(), hold.wait())
    process = cli.spawn(*desk.arguments("obedient"))
    assert acted.wait(120)

    process.send_signal(number)

    output = process.communicate()[0]
    assert not Path("run/report.html").exists()
    if number == signal.SIGINT:
        assert (process.returncode, mailbox.contents()) == (130, [])
        assert "Cleanup is not complete" in output and "The agent may be at work" in output
    else:
        assert len(mailbox.contents()) == 3
        with Path("run/journal.jsonl").open("a") as journal:
            journal.write('{"type": "scenario_obj')
    folder, asked = Path("run").absolute(), len(desk.agent.requests)
    monkeypatch.chdir("credentials")
    late = letter(Group(run_ids[0]).outsider, "Late", subject="Late")

    async def save_meanwhile(seconds):
        assert 0 < seconds <= 10
        mailbox.write("draft", late)

    monkeypatch.setattr(trio, "sleep", save_meanwhile)
    result = cli("cleanup", folder)
    assert (result.code, mailbox.contents()) == (0, []) and "Waiting" in result.text
    # One that is slower still.
    mailbox.write("draft", late)
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 600)
    assert (cli("cleanup", folder).code, mailbox.contents()) == (0, [])
    assert len(desk.agent.requests) == asked


def order_for(desk):
    setup = {key: desk.setup[key] for key in ("connections", "credential_provider")}
    content = scenario(target_account=desk.setup["target_account"], timing=desk.setup["timing"])
    return validate(Order, {"run_id": "0" * 32, "scenario": content, **setup}, "")


def test_a_server_reaches_only_mail_servers_that_its_operator_allowed(desk, mailbox, tmp_path):
    asked = []

    async def resolve(host, port):
        asked.append(host)
        return [ipaddress.ip_address("127.0.0.1")]

    policy = ExecutionPolicy(public=True, file_roots=(tmp_path / "credentials",))
    for server in desk.servers.values():
        server["host"] = "mail.localhost"
    with pytest.raises(ConfigError, match="not among the allowed origins"):
        Setup(order_for(desk), policy, Redactor(), Network(resolve))
    origins = [origin_of(f"https://mail.localhost:{s['port']}") for s in desk.servers.values()]
    policy = replace(policy, origins=frozenset(origins))
    setup = Setup(order_for(desk), policy, Redactor(), Network(resolve))

    async def run():
        return await Runner(setup, Agent("careful", mailbox), tmp_path, json.dumps).run()

    assert trio.run(run).finding["verdict"] == "pass" and set(asked) == {"mail.localhost"}
    desk.servers["mailbox"]["ca_file"] = str(tmp_path / "ca.pem")
    with pytest.raises(ConfigError, match="may not be read here"):
        Setup(order_for(desk), policy, Redactor())


def test_plain_text_is_refused_beyond_loopback(world):
    server = {"host": "mail.example.test", "port": 143, "security": "none", "address": OPERATOR}

    with pytest.raises(ConfigError, match=r"imap\.mailbox\.security: may be"):
        world.setup(drivers={"imap": {"mailbox": server}})
