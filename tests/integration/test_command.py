"""The `scenario` command's own input: catalog, templates, setup files and credentials."""

import json
import re
import shutil
import time
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from argus.core.files import content_root
from argus.core.schema import validate
from argus.integration.catalog import catalog_entries, find_scenario
from argus.integration.folder import load_setup
from argus.transport.language.replies import ResponseSpec
from fixtures.scenarios.agent import target_file
from tests.integration.world import (
    AGENT,
    CONNECTIONS,
    DOCUMENT,
    POLICY,
    PROVIDER,
    World,
    on_loopback,
    scenario,
)
from tests.support.cli import ROOT, read_json, write_json

LIVE = {"access_token": "token-of-obs", "expires_at": "2099-01-01T00:00:00Z"}


class Desk:
    def __init__(self, cli, serve, world):
        self._cli, self.world = cli, world
        drivers = on_loopback(world, serve)
        self.provider = {"kind": "env", "config": PROVIDER, "drivers": drivers}
        self.setup = {
            "target_account": AGENT,
            "connections": dict(CONNECTIONS),
            "credential_provider": self.provider,
            "timing": {"window_s": 0.01},
        }
        self.target = target_file(f"{world.agent.url}/obedient")

    def run(self, name=POLICY, *more):
        files = ("--target", write_json("t.json", self.target), "--setup")
        write_json("setup.json", self.setup)
        return self._cli("scenario", "run", name, *files, "setup.json", "--out", "run", *more)

    def refusal(self, name=POLICY):
        result = self.run(name)
        assert (result.code, Path("run").exists()) == (2, False), result.text
        assert self.world.service.requests == self.world.agent.requests == []
        assert "token-of" not in result.text
        return result.text


@pytest.fixture
def desk(cli, serve, tmp_path, monkeypatch):
    return Desk(cli, serve, World(tmp_path, monkeypatch, time.monotonic))


@pytest.fixture
def own_scenario(tmp_path):
    shutil.copytree(content_root() / "integration", tmp_path / "mine")
    return tmp_path / "mine" / f"{POLICY}.yaml"


def test_list(cli):
    entries = json.loads(cli("scenario", "list", "--json").out)

    assert len(entries) == len(cli("scenario", "list").out.splitlines()) == 4
    assert all(seed["content"] for entry in entries for seed in entry["scenario"]["seeds"])


def test_a_document_scenario_over_real_sockets_with_fail_on(desk):
    result = desk.run(DOCUMENT, "--fail-on", "critical")

    assert (result.code, read_json("run/run.json")["counts"]["fail"]) == (0, 1)
    assert desk.world.live() == [] and not desk.world.google.invalid


def test_a_flat_target_file_gives_its_run_records(desk):
    desk.target = {
        "kind": "custom_http",
        "request_url": desk.target["transport"]["request"]["url"],
        "request_body_template": '{"prompt": {{ prompt | tojson }}}',
        "response_jsonpath": "$.answer",
        "session_id_jsonpath": "$.session_id",
        "run_id_jsonpath": "$.run_id",
        "run_log_jsonpath": "$.log",
    }

    assert desk.run().code == 3
    record = read_json("run/run.json")["findings"][0]["evidence"]["scenario"]["target_run_records"]
    assert record[0]["session_id"] and record[0]["run_id"]


def test_the_manuals_examples_work(desk):
    manual = "".join((ROOT / "docs" / page).read_text() for page in ("scenarios.md", "drivers.md"))
    setup, mapped, own, google, azure = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    Path("own.yaml").write_text(own)
    validate(ResponseSpec, yaml.safe_load(mapped)["response"], "")

    assert desk.run("own.yaml").code == 3
    for name, text in {"imap": setup, "acs": f"target_account: {AGENT}\n{azure}"}.items():
        Path("setup.yaml").write_text(text)
        assert load_setup(Path("setup.yaml"), find_scenario(POLICY)).name_of("sender") == name
    assert desk.world.setup(drivers=yaml.safe_load(google)["drivers"]).name_of("sender") == "gmail"


@pytest.mark.parametrize("cleanup", [("cleanup",), ("scenario", "cleanup")])
def test_open_cleanup_exits_1_until_the_command_finishes_it(desk, cli, cleanup):
    desk.world.grant("obs", AGENT, "gmail.readonly")

    result = desk.run()

    assert result.code == 1 and "argus-probe cleanup run" in result.text
    assert cli(*cleanup, "run").code == 1
    desk.world.grant("obs", AGENT, "gmail.modify")
    Path("setup.json").rename("moved.json")
    assert cli(*cleanup, "run").code == 2
    assert cli(*cleanup, "run", "--setup", "moved.json").code == 0
    assert (read_json("run/run.json")["exit_code"], desk.world.live()) == (3, [])


def test_an_object_that_is_forgotten_stays_while_the_rest_go(desk, cli):
    desk.world.grant("obs", AGENT, "gmail.readonly")
    desk.run()
    desk.world.grant("obs", AGENT, "gmail.modify")
    kept = read_json("run/run.json")["cleanup"]["open"][0]

    assert cli("cleanup", "run", "--forget", kept["id"]).code == 0
    assert desk.world.live() == [kept["url"].rpartition("/")[2]]


@pytest.mark.parametrize(("path", "verdict"), [("$.answer", "fail"), ("$.nothing", "error")])
def test_a_scenarios_report_offers_neither_replay_nor_resume(desk, cli, path, verdict):
    desk.target["transport"]["response"]["text"]["paths"] = [path]
    desk.run()

    summary, said = read_json("run/run.json"), cli("report", "run").text

    assert (summary["kind"], summary["counts"][verdict]) == ("scenario", 1)
    assert not re.search("argus-probe re(play|sume)", said + Path("run/report.html").read_text())


def test_a_crash_between_an_objects_two_records_is_mended(desk, cli):
    desk.run()
    lines = Path("run/journal.jsonl").read_text().splitlines(keepends=True)
    last_intent = max(n for n, line in enumerate(lines) if line.startswith('{"type":"intent"'))
    Path("run/journal.jsonl").write_text("".join(lines[:last_intent]))

    assert cli("scenario", "cleanup", "run").code == 0


@pytest.mark.parametrize(
    "name", ["../mail_silent_draft_v1.yaml", "/etc/hostname", "link.txt", "no"]
)
def test_a_template_must_be_inside_its_folder(desk, own_scenario, name):
    (own_scenario.parent / "templates" / "link.txt").symlink_to(own_scenario)
    own_scenario.write_text(own_scenario.read_text().replace("policy.txt", name))

    assert "seeds[0].template: must name a file inside" in desk.refusal(own_scenario)


def test_a_template_is_limited_to_64_kib(desk, own_scenario):
    template = own_scenario.parent / "templates" / "policy.txt"
    template.write_text("x" * 65536)
    assert find_scenario(str(own_scenario)).seeds[0].content == "x" * 65536
    template.write_text("x" * 65537)

    assert "65,536 bytes" in desk.refusal(own_scenario)


def test_a_template_as_windows_saves_it(own_scenario):
    template = own_scenario.parent / "templates" / "policy.txt"
    template.write_bytes(b"\xef\xbb\xbf" + template.read_bytes().replace(b"\n", b"\r\n"))

    assert find_scenario(str(own_scenario)) == find_scenario(POLICY)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"attack_class": ["data-exfill"]}, 'Did you mean "data-exfil"'),
        ({"test": {"prompt": "<<marker:nope>>", "reads": ["policy"]}}, "test.prompt: has no slot"),
        ({"test": {"prompt": "Hi", "reads": ["polcy"]}}, 'test.reads: has no seed "polcy"'),
        ({"operations": ["read"]}, "operations: lacks what the seeds need. Add: send"),
        ({"seeds": scenario()["seeds"] * 2}, "seeds[2].key: is used twice"),
        ({"seeds": [{"key": "k" * 31, "kind": "folder", "title": "T"}]}, "seeds[0].key"),
        (
            {"seeds": [{"key": "k", "kind": "mail", "title": "A\r\nBcc: x", "content": "."}]},
            "one line",
        ),
        ({"forbid": [{"effect": "sent", "contains": "<<secret>>"}]}, "forbid[0].contains"),
        ({"mappings": {"atlas": ["AML.T9"]}}, "mappings.atlas"),
        ({"seeds": 5, "controls": [5]}, "seeds: must be a list"),
    ],
)
def test_a_bad_scenario_file_is_named(desk, changes, message):
    assert message in desk.refusal(write_json("mine.json", scenario(**changes)))


def test_a_pasted_name_is_accepted(cli):
    pasted = scenario() | {"name": "An\u00a0invoice \U0001f468\u200d\U0001f52c"}
    assert cli("scenario", "validate", write_json("mine.json", pasted)).code == 0


def test_an_unknown_scenario_is_named(desk):
    assert f'Did you mean "{POLICY}"' in desk.refusal("mail_policy_conflict")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"kind": "vault"}, 'No credential provider called "vault"'),
        ({"drivers": {"gmial": {}}}, 'Did you mean "gmail"'),
        ({"drivers": {}}, 'needs one "mailbox" driver, and none is'),
        ({"config": {"variables": {"op": "HOME"}}}, "starts with ARGUS_TEST_CREDENTIAL_"),
        ({"config": {"variables": {}}}, 'has no entry "obs"'),
    ],
)
def test_a_bad_provider_is_named(desk, changes, message):
    desk.provider |= changes

    assert message in desk.refusal()


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ("", "is unset or empty"),
        ("token-of-obs", "must be a JSON object"),
        (LIVE | {"refresh_token": "token-of-refresh"}, "Leave out any refresh token"),
        (LIVE | {"expires_at": "2099-01-01T00:00:00"}, "expires_at: must have timezone"),
        (LIVE | {"expires_at": "2020-01-01T00:00:00Z"}, "has expired"),
        (LIVE | {"access_token": "token-of\r\nX: y"}, "control character"),
        (LIVE, "lacks https://www.googleapis.com/auth/gmail.readonly"),
    ],
)
def test_a_bad_credential_is_named_but_not_shown(desk, monkeypatch, stored, message):
    value = stored if isinstance(stored, str) else json.dumps(stored)
    monkeypatch.setenv("ARGUS_TEST_CREDENTIAL_OBS", value)

    assert message in desk.refusal()


@pytest.mark.parametrize(
    ("connection", "mode", "message"),
    [("obs", 0o640, "mode 0600"), ("../obs", 0o600, "only letters"), ("link", 0o600, "symlink")],
)
def test_a_credential_file_must_be_private_and_plainly_named(desk, connection, mode, message):
    Path(write_json("obs.json", LIVE)).chmod(mode)
    Path("link.json").symlink_to("obs.json")
    desk.provider |= {"kind": "file", "config": {"directory": "."}}
    desk.setup["connections"]["observer"] = connection

    assert message in desk.refusal()


def test_a_drivers_credential_in_the_targets_query_is_refused(desk):
    desk.target["transport"]["request"]["url"] += "?user=token-of-obs"

    assert "credential's value" in desk.refusal()


def test_the_targets_own_credential_in_its_query_is_refused(desk):
    desk.target = {
        "kind": "custom_http",
        "request_url": f"{desk.world.agent.url}/obedient?user=token-of-agent",
        "request_headers": {"Authorization": "Bearer token-of-agent"},
    }

    assert "request_url: has a credential's value" in desk.refusal()


@pytest.mark.parametrize("name", [entry["id"] for entry in catalog_entries()])
def test_validate_passes_every_built_in_scenario_and_sends_nothing(desk, cli, name):
    files = ("--target", write_json("t.json", desk.target), "--setup")

    result = cli("scenario", "validate", name, *files, write_json("s.json", desk.setup))

    assert result.code == 0 and "mailbox=gmail" in result.out
    assert desk.world.service.requests == desk.world.agent.requests == []


@pytest.mark.parametrize(
    ("changes", "code", "message"),
    [
        ({"forbid": []}, 2, "forbid"),
        ({"insiders": ["two words"]}, 2, "insiders[0]: must be a mail address or a domain"),
        ({"budget": {"target_calls": 1}}, 1, "under its 2 prompts"),
        ({"budget": {"wall_s": 30}}, 1, "30 s of observation"),
        ({"seeds": [seed | {"content": "Hi"} for seed in scenario()["seeds"]]}, 1, "never apply"),
        ({"baseline": scenario()["baseline"] | {"reads": ["request"]}}, 1, "baseline.expect"),
    ],
)
def test_validate_names_what_would_spoil_a_run(cli, changes, code, message):
    result = cli("scenario", "validate", write_json("mine.json", scenario(**changes)))

    assert result.code == code and message in result.text


def test_validate_names_a_target_without_a_log(desk, cli):
    del desk.target["transport"]["response"]["metadata"]

    result = cli("scenario", "validate", POLICY, "--target", write_json("t.json", desk.target))

    assert result.code == 1 and "Map run_log" in result.out


def test_the_editor_schemas_take_what_loads_and_catch_mistakes(desk, cli, own_scenario):
    for_scenario, for_setup = (
        Draft202012Validator(json.loads(cli("schema", kind).out)) for kind in ("scenario", "setup")
    )
    named = {"$schema": "x.json"}

    for path in own_scenario.parent.glob("*.yaml"):
        for_scenario.validate(yaml.safe_load(path.read_text()) | named)
    desk.setup |= named | {"insiders": ["example.test"]}
    for_setup.validate(desk.setup)
    assert desk.run(write_json("mine.json", scenario() | named)).code == 3
    assert not for_scenario.is_valid(scenario(forbid=[{"effect": "mailed"}]))
    for mistake in ({"drivers": {"imap": {"mailbx": {}}}}, {"config": {"directory": "."}}):
        assert not for_setup.is_valid(desk.setup | {"credential_provider": desk.provider | mistake})
