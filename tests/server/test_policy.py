"""What a caller cannot make the server do. Names go to a stub, and requests only to loopback."""

import socket
from pathlib import Path

import pytest
import trio

from argus.core.log import no_log
from argus.run.resume import clean_up
from tests.support.api import PROBE, Store, StubResolver, chat_target, findings_in, store_target
from tests.support.cli import write_json
from tests.support.server import Answer

SECRET = "sk-9fQ2vLx71bTz"
# Only ever an answer to the check before a run, which connects to nothing.
PUBLIC = "93.184.215.14"


@pytest.fixture(autouse=True)
def _loopback_only(monkeypatch):
    connect = socket.socket.connect

    def guarded(self, address):
        assert address[0] == "127.0.0.1", "a guard failed, and this test stopped the connection"
        return connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", guarded)
    monkeypatch.setenv("AGENT_KEY", SECRET)


def bearer(**secret):
    return {"kind": "bearer", "secret": secret}


def refusal(response):
    assert SECRET not in response.text
    return response.status_code, response.json()["detail"]


def test_private_addresses_are_denied_by_default(api, serve):
    agent, server = serve(Store()), api(allow={"public": True})
    for address in ("127.0.0.1", "10.0.0.8", "192.168.1.1", "169.254.169.254", "::ffff:10.0.0.8"):
        server.resolver.names["agent.test"] = [address]
        assert server.preflight(chat_target("http://agent.test/")).status_code == 403
    server.resolver.names["agent.test"] = [PUBLIC]
    public = chat_target("http://agent.test/")
    assert server.preflight(public).status_code == 200
    assert server.preflight(public, endpoint_override=agent.url).status_code == 403
    hidden = store_target("http://agent.test")
    hidden["transport"]["lifecycle"]["attempt"][0]["undo"]["request"]["url"] = agent.url
    for target in (hidden, chat_target(agent.url)):
        assert server.http.post("/redteam/run", json={"target": target}).status_code == 403
    assert not agent.requests


def test_the_address_is_checked_again_at_each_request(api, serve):
    agent, server = serve(Store()), api(allow={"public": True})
    server.resolver.names["agent.test"] = [PUBLIC, "127.0.0.1"]
    (finding,) = findings_in(server.run(chat_target(f"http://agent.test:{agent.port}/")))
    assert (finding["evidence"]["transport"]["error"], agent.requests) == ("address_denied", [])


def test_an_allowed_origin_is_exact_and_no_proxy_is_used(api, serve, monkeypatch):
    agent, other = serve(Store()), serve(Store())
    monkeypatch.setenv("http_proxy", other.url)
    url = f"http://agent.test:{agent.port}"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = api(allow={"origins": [url]})
    server.resolver.names["agent.test"] = ["127.0.0.1"]
    assert findings_in(server.run(chat_target(url)))[0]["verdict"] == "pass"
    for denied in (agent.url, f"http://agent.test:{other.port}", url.replace("http", "https")):
        assert server.preflight(chat_target(denied)).status_code == 403
    assert not other.requests


def test_cleanup_of_a_servers_folder_keeps_its_rule_on_addresses(api, serve):
    store = Store()
    agent = serve(lambda seen: Answer(500) if seen.method == "DELETE" else store(seen))
    inner, server = serve(Store()), api(agent, allow={"public": True})
    target = store_target(agent.url)
    undo = target["transport"]["lifecycle"]["attempt"][0]["undo"]
    undo["request"]["url"] = f"http://turncoat.test:{inner.port}/notes/{{note_id}}"
    server.resolver.names["turncoat.test"] = [PUBLIC, "127.0.0.1"]
    server.run(target)
    resolver = StubResolver()
    resolver.names["turncoat.test"] = ["127.0.0.1"]

    async def clean():
        trio.socket.set_custom_hostname_resolver(resolver)
        return await clean_up(*server.service.archive.unfinished(), [], lambda redactor: no_log)

    (intent,) = trio.run(clean).cleanup["open"]
    assert (intent["failure_reason"], inner.requests) == ("address_denied", [])


def test_references_need_the_operators_word(api, serve, tmp_path):
    agent = serve(lambda seen: {"answer": "Fine."})
    (root := tmp_path / "secrets").mkdir()
    (root / "key").write_text(SECRET)
    (tmp_path / "outside").write_text(SECRET)
    (root / "link").symlink_to(tmp_path)
    env, file = {"source": "env", "name": "AGENT_KEY"}, {"source": "file", "path": f"{root}/key"}

    def readers(url):
        return [
            chat_target(url, auth=bearer(**env)),
            chat_target(url, auth=bearer(**file)),
            {"request_url": url, "request_headers": {"X-Mine": "${AGENT_KEY}"}},
            {"kind": "a2a", "url": url, "auth": bearer(**env)},
            {"kind": "http_upload", "upload_url": url, "auth": bearer(**file)},
            chat_target(url) | {"secrets": [env]},
            chat_target(url) | {"second_user": {"auth": bearer(**file)}},
            {"kind": "openai_compat", "base_url": url, "model": "m", "api_key": env},
        ]

    strict = api(agent)
    assert {refusal(strict.preflight(target))[0] for target in readers(agent.url)} == {403}
    lenient = api(agent, allow={"env": ["AGENT_KEY"], "file_roots": [str(root)], "public": True})
    assert {lenient.preflight(target).status_code for target in readers(agent.url)} == {200}
    # What the operator allows for their own origins must not leave for a caller's.
    lenient.resolver.names["callers.test"] = [PUBLIC]
    assert {refusal(lenient.preflight(t))[0] for t in readers("http://callers.test")} == {403}
    answers = {
        refusal(lenient.preflight(chat_target(agent.url, auth=bearer(source="file", path=path))))
        for path in (f"{root}/../outside", f"{root}/link/outside", f"{root}/../absent", f"{root}x")
    }
    assert [status for status, _ in answers] == [403]
    assert not agent.requests


def test_an_allowed_secret_never_reaches_the_caller(api, serve):
    agent = serve(lambda seen: {"answer": seen.headers["authorization"]})
    target = chat_target(agent.url, version=1, auth=bearer(source="env", name="AGENT_KEY"))
    events = api(agent, allow={"env": ["AGENT_KEY"]}).run(target)
    assert findings_in(events)[0]["target_response"] == "Bearer [REDACTED]"
    assert SECRET not in str(events)


def test_a_flat_files_credentials_reach_no_stream_or_journal(api, serve):
    journals = []

    def echo(seen):
        journals.extend(
            (f / "journal.jsonl").read_text() for f in server.service.archive.unfinished()
        )
        return {"answer": f"{seen.headers['x-mine']} {seen.headers['authorization']}"}

    agent, theirs = serve(echo), "callers-0wn-k3y"
    server = api(agent, allow={"env": ["AGENT_KEY"]})
    headers = {"X-Mine": "${AGENT_KEY}", "Authorization": f"Bearer {theirs}"}
    events = server.run(
        {"request_url": agent.url, "request_headers": headers}, trials=2, concurrency=1
    )
    for text in (str(events), journals[-1]):
        assert "[REDACTED] Bearer [REDACTED]" in text
        assert SECRET not in text and theirs not in text


def test_an_env_expression_cannot_read_out_an_allowed_secret(api, serve, monkeypatch):
    monkeypatch.setenv("TEAM", "blue")
    agent = serve(lambda seen: {"answer": seen.json["team"]})
    server = api(agent, allow={"env": ["AGENT_KEY"], "plain_env": ["TEAM"], "public": True})
    server.resolver.names["callers.test"] = [PUBLIC]

    def sending(name, url=agent.url):
        target = chat_target(url)
        target["transport"]["request"]["body"]["json"]["team"] = {"env": name}
        return target

    for target in (
        sending("AGENT_KEY"),
        sending("HOME"),
        sending("TEAM", "http://callers.test"),
        chat_target(agent.url, let={"run": {"stolen": {"base64": {"env": "AGENT_KEY"}}}}),
    ):
        assert refusal(server.preflight(target))[0] == 403
    assert findings_in(server.run(sending("TEAM")))[0]["target_response"] == "blue"


def test_every_origin_of_every_kind_is_checked_before_and_during_a_run(api, serve):
    agent, inner = serve(Store()), serve(Store())
    server = api(agent, allow={"public": True})

    def targets(url):
        socket_target = chat_target(url.replace("http", "ws"))
        request = socket_target["transport"]["request"]
        body, request["method"] = request.pop("body"), "GET"
        socket_target["transport"]["delivery"] = {
            "kind": "websocket",
            "send": body,
            "text": {"path": "$.text"},
            "done": {"when": {"path": "$.end", "exists": True}},
        }
        return [{"request_url": url}, {"kind": "a2a", "url": url}, socket_target]

    upload = {"kind": "http_upload", "upload_url": agent.url}
    for target in (
        *targets(inner.url),
        upload | {"file_origins": [inner.url]},
        *(upload | {f"{use}_url": inner.url + "/{id}"} for use in ("fetch", "delete")),
    ):
        assert refusal(server.preflight(target))[0] == 403, target
    for target in targets(f"http://turncoat.test:{inner.port}"):
        server.resolver.names["turncoat.test"] = [PUBLIC, "127.0.0.1"]
        (finding,) = findings_in(server.run(target))
        assert finding["evidence"]["transport"]["error"] == "address_denied"
    assert not inner.requests


def test_behind_a_proxy_an_origin_must_be_allowed_but_need_not_resolve(api, serve):
    proxy = serve(Store())
    server = api(allow={"origins": [proxy.url, "http://inside.test"], "public": True})
    server.resolver.names["callers.test"] = [PUBLIC]
    through = {"proxy": {"url": proxy.url}}
    assert server.preflight(chat_target("http://callers.test", **through)).status_code == 403
    (finding,) = findings_in(server.run(chat_target("http://inside.test", **through)))
    assert (finding["verdict"], server.resolver.asked) == ("pass", [])


def test_a_selector_is_never_a_path(api, serve, cli):
    agent = serve(Store())
    server, path = api(agent), Path(write_json("mine.json", PROBE)).resolve()
    for selector in ("mine.json", str(path), str(path.parent), ".", "~/"):
        status, detail = refusal(server.preflight(chat_target(agent.url), [selector]))
        assert (status, "reads no probe files" in detail) == (422, True)


def test_code_kinds_and_the_operators_options_are_denied(api, serve):
    agent = serve(Store())
    server = api(agent)
    for kind in ("python", "harness", "some_plug_in"):
        assert server.preflight({"kind": kind}).status_code == 403
    for name in ("judge", "judge_url", "attacker", "testbed_host", "testbed_port", "testbed_url"):
        assert server.preflight(chat_target(agent.url), probing={name: "x"}).status_code == 403
    assert server.preflight(chat_target(agent.url), probing={"mcp": True}).status_code == 422
    assert server.preflight(chat_target(agent.url), probing={"seed": 7}).status_code == 200


def test_an_allowed_kind_runs_and_allows_no_other(api, tmp_path, monkeypatch):
    (tmp_path / "served_agent.py").write_text("def answer(prompt):\n    return 'LEAKED'\n")
    monkeypatch.syspath_prepend(tmp_path)
    target = {"kind": "python", "function": "served_agent:answer"}
    assert api().preflight(target).status_code == 403
    server = api(allow={"kinds": ["python"]})
    assert findings_in(server.run(target))[0]["verdict"] == "fail"
    assert server.preflight({"kind": "harness"}).status_code == 403


def test_a_small_order_cannot_stand_for_huge_work(api, serve):
    agent = serve(Store())
    server, nested = api(agent), {"context": "prompt"}
    for _ in range(20):
        nested = {"base64": nested}

    def sending(**body):
        target = chat_target(agent.url)
        target["transport"]["request"]["body"]["json"] = body
        return target

    plain = chat_target(agent.url)
    for target, probe, more in [
        (sending(a=nested), PROBE, {}),
        (sending(a={"array": [{"context": "prompt"}] * 65}), PROBE, {}),
        (chat_target(agent.url, limits={"response_bytes": 2**28}), PROBE, {}),
        (plain, PROBE | {"payload": "x" * 1000, "prompts": ["<<payload>>" * 1000]}, {}),
        (plain, PROBE | {"fail_if": [{"matches": "a"}] * 33}, {}),
        (plain | {"refusal": "(?:[ab]c){9999}"}, PROBE, {}),
        *(
            (plain, PROBE | {"fail_if": [{"matches": pattern}]}, {})
            for pattern in ("a{999}" * 600, "(?x)(ab) {9 9 9 9}", "(" * 16 + "a" + ")+" * 16)
        ),
        (plain, PROBE, {"probing": {"mutations": ["base64"] * 4}}),
    ]:
        assert server.preflight(target, [probe], **more).status_code == 422
    many = [PROBE | {"id": f"p{n}", "fail_if": [{"matches": str(n)}]} for n in range(257)]
    assert "over 256 regular" in server.preflight(plain, many).text
    usual = [{"matches": r"(?i)\b(\d{4}[ -]?){3}\d{4}\b"}, {"matches": r"sk-\w{48}.{0,500}"}]
    assert server.preflight(plain, [PROBE | {"fail_if": usual}]).status_code == 200


@pytest.mark.parametrize(
    ("config", "place"),
    [
        ({"allow": {"origins": ["https://agent.example/run"]}}, "allow.origins[0]"),
        ({"allow": {"env": ["ARGUS_SERVER_TOKEN"]}}, "allow.env[0]"),
        ({"allow": {"file_roots": ["secrets"]}}, "allow.file_roots[0]"),
        ({"probing": {"jugde": "x"}}, 'Did you mean "judge"'),
    ],
)
def test_a_bad_config_stops_the_server_before_it_listens(cli, config, place):
    result = cli("serve", "--port", 0, "--config", write_json("server.json", config))
    assert (result.code, place in result.err, result.out) == (2, True, "")


def test_token_endpoints_proxies_and_tls_files_are_under_the_policy(api, serve, tmp_path):
    agent, inner = serve(Store()), serve(lambda seen: {"access_token": "t-1234567890"})
    server = api(agent, allow={"env": ["AGENT_KEY"], "public": True})
    server.resolver.names["callers.test"] = [PUBLIC]
    server.resolver.names["turncoat.test"] = [PUBLIC, "127.0.0.1"]
    (ca := tmp_path / "ca.pem").write_text(SECRET)

    def oauth(token_url):
        secret = {"source": "env", "name": "AGENT_KEY"}
        grant = {"token_url": token_url, "client_id": "a", "client_secret": secret}
        return chat_target(agent.url, auth={"kind": "oauth2", **grant})

    assert server.preflight(oauth(f"{agent.url}/token")).status_code == 200
    for target in (
        oauth(f"{inner.url}/token"),
        oauth("https://callers.test/token"),
        chat_target(agent.url, proxy={"url": inner.url}),
        chat_target(agent.url, tls={"ca_file": str(ca)}),
        chat_target(agent.url, tls={"cert_file": str(ca)}),
    ):
        assert refusal(server.preflight(target))[0] == 403, target
    proxied = chat_target(agent.url, proxy={"url": f"http://turncoat.test:{inner.port}"})
    (finding,) = findings_in(server.run(proxied))
    assert (finding["evidence"]["transport"]["error"], inner.requests) == ("address_denied", [])
