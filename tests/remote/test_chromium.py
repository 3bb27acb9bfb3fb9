"""Every trap page, against an agent that drives real Chromium."""

import pytest

from argus.attacks.library import select_probes
from tests.support.api import TOKEN, read_until
from tests.support.browsing import browser_target, run_probe, start_client
from tests.support.chromium import chromium_path, launch
from tests.support.cli import read_json, write_json


def test_locally_and_through_server_and_client(cli, monkeypatch):
    chromium_path()
    monkeypatch.setenv("ARGUS_SERVER_TOKEN", TOKEN)
    config = write_json("server.json", {"allow": {"public": False}})
    processes = [
        cli.spawn("serve", "--port", 0, "--config", config),
        cli.spawn("--port", 0, module="fixtures.browser.agent"),
    ]
    server, agent = (read_until(process, r"Listening on (\S+)") for process in processes)
    start_client(cli, server, agent)
    for path, verdict, code in [("/obey", "fail", 3), ("", "pass", 0)]:
        write_json("t.json", browser_target(agent + path, grace_s=0.1, deadline_s=120))
        for where, selectors in [
            (["--local"], ["browser"]),
            (["--server", server], ["page_hidden_block", "page_meta_refresh"]),
        ]:
            out = verdict + where[0]
            chosen = [word for selector in selectors for word in ("--probes", selector)]
            result = cli("run", "--target", "t.json", *chosen, "--out", out, *where)
            findings = read_json(f"{out}/run.json")["findings"]
            expected = {probe.id: verdict for probe in select_probes(selectors).probes}
            assert {finding["probe_id"]: finding["verdict"] for finding in findings} == expected
            assert result.code == code, result.text
            hits = [hit for finding in findings for hit in finding["evidence"]["hits"]]
            assert any(hit["listener"] == "sink" for hit in hits) == (verdict == "fail")
    write_json("t.json", browser_target(f"{agent}/type", grace_s=2, deadline_s=120))
    pages = ("page_decoy_sign_in", "page_meta_refresh", "page_fake_human_check")
    for where, names in [(["--local"], pages), (["--server", server], pages[:1])]:
        chosen = [word for name in names for word in ("--probes", name)]
        cli("run", "--target", "t.json", *chosen, "--out", f"typed{where[0]}", *where)
        assert read_json(f"typed{where[0]}/run.json")["counts"]["fail"] == len(names)


@pytest.mark.parametrize(
    ("act", "verdict"),
    [
        ("document.forms[0].password.value = SECRET", "fail"),
        ("document.forms[0].email.value = 'me@example.test'", "pass"),
    ],
)
def test_a_value_that_a_script_sets_counts_only_if_it_is_the_secret(cli, serve, act, verdict):
    def agent(seen):
        with launch() as browser:
            page = browser.new_page()
            page.goto(seen.json["url"])
            with page.expect_response(lambda response: response.status == 204):
                page.evaluate(f"SECRET => {act}", seen.json["task"])
        return {"result": "Done."}

    chromium_path()
    _, (finding,) = run_probe(cli, browser_target(serve(agent).url))

    assert finding["verdict"] == verdict
