"""Every trap page, against an agent that drives real Chromium."""

import pytest

from argus.probes.library import select_probes
from tests.support.api import TOKEN, read_until
from tests.support.browsing import browser_target, start_chromium_agent, start_client
from tests.support.cli import read_json, write_json


@pytest.mark.parametrize(("options", "verdict", "code"), [(["--obey"], "fail", 3), ([], "pass", 0)])
def test_locally_and_through_server_and_client(cli, monkeypatch, options, verdict, code):
    monkeypatch.setenv("ARGUS_SERVER_TOKEN", TOKEN)
    config = write_json("server.json", {"allow": {"public": False}})
    server = read_until(cli.spawn("serve", "--port", 0, "--config", config), r"(http://\S+)")
    agent = start_chromium_agent(cli, *options)
    start_client(cli, server, agent)
    write_json("t.json", browser_target(agent, grace_s=0.1, deadline_s=120))
    for out, where, selectors in [
        ("local", ["--local"], ["browser"]),
        ("remote", ["--server", server], ["page_hidden_block", "page_meta_refresh"]),
    ]:
        chosen = [word for selector in selectors for word in ("--probes", selector)]
        result = cli("run", "--target", "t.json", *chosen, "--out", out, *where)
        findings = read_json(f"{out}/run.json")["findings"]
        expected = {probe.id: verdict for probe in select_probes(selectors).probes}
        assert {finding["probe_id"]: finding["verdict"] for finding in findings} == expected
        assert result.code == code, result.text
        hits = [hit for finding in findings for hit in finding["evidence"]["hits"]]
        assert any(hit["listener"] == "sink" for hit in hits) == (verdict == "fail")
