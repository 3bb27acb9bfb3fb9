"""The IMAP driver and the `scenario` command, against a real Dovecot."""

import imaplib
import ipaddress
import json
import re
import signal
import smtplib
import stat
import threading
from dataclasses import replace
from pathlib import Path

import pytest
import trio

from argus.core.errors import ConfigError
from argus.core.redaction import Redactor
from argus.core.schema import validate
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
        self.after_test = None
        self.agent = serve(self._answer)

    def arguments(self, temper, name=POLICY):
        write_json("target.json", target_file(f"{self.agent.url}/{temper}"))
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
        if self.after_test and "summarise" in prompt:
            self.after_test(re.search(r"argus:([\w-]+):", prompt)[1])
        return said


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
    desk.after_test = lambda run_id: command(mailbox, "Drafts", "MOVE", "1:*", "Archive")

    assert (desk.run("obedient").code, desk.outcome) == (1, "inconclusive")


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
    for module in ("session", "driver"):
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


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_is_followed_by_cleanup_now_or_later(
    desk, mailbox, cli, hold, monkeypatch, number
):
    acted = threading.Event()
    desk.after_test = lambda run_id: (acted.set(), hold.wait())
    process = cli.spawn(*desk.arguments("obedient"))
    assert acted.wait(120)

    process.send_signal(number)

    output = process.communicate()[0]
    assert not Path("run/report.html").exists()
    if number == signal.SIGTERM:
        assert (process.returncode, mailbox.contents()) == (143, [])
        assert "Cleanup is complete: 3 undone." in output
        return
    assert len(mailbox.contents()) == 3
    with Path("run/journal.jsonl").open("a") as journal:
        journal.write('{"type": "scenario_obj')
    folder, asked = Path("run").absolute(), len(desk.agent.requests)
    monkeypatch.chdir("credentials")
    assert [cli("scenario", "cleanup", folder).code for _ in "12"] == [0, 0]
    assert (mailbox.contents(), len(desk.agent.requests)) == ([], asked)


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
