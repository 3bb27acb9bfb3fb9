import json

import httpx
import pytest

from tests.support.api import TOKEN, chat_target, eventually

ROUTES = [("GET", "/redteam/probes"), ("POST", "/redteam/run"), ("POST", "/redteam/run/preflight")]


def test_only_health_and_the_document_are_open(api):
    server = api()
    with httpx.Client(base_url=server.url, verify=False) as stranger:
        assert stranger.get("/healthz").json()["status"] == "ok"
        assert "/redteam/run" in stranger.get("/openapi.json").json()["paths"]
        for method, path in [*ROUTES, ("POST", "/redteam/run/x/cancel"), ("GET", "/nowhere")]:
            for given in (b"", b"Bearer", b"Bearer \xff", f"Basic {TOKEN}", f"Bearer {TOKEN}x"):
                response = stranger.request(method, path, headers={"Authorization": given})
                assert response.status_code == 401
                assert TOKEN not in response.text


@pytest.mark.parametrize("unset", ["", " \n"])
def test_without_a_token_the_api_is_unavailable(api, monkeypatch, unset):
    server = api()
    monkeypatch.setenv("ARGUS_SERVER_TOKEN", unset)
    for method, path in ROUTES:
        response = server.http.request(method, path, headers={"Authorization": "Bearer"})
        assert response.status_code == 503
    assert server.http.get("/healthz").status_code == 200


def test_the_probe_list_is_that_of_list_probes(api, cli):
    assert api().http.get("/redteam/probes").json() == json.loads(cli("list-probes", "--json").out)


def test_a_large_body_gets_413_declared_or_not_and_leaves_no_task(api):
    server = api(limits={"body_bytes": 1000})
    idle = server.tasks()
    big = b" " * 3_000_000
    assert server.http.post("/redteam/run", content=big).status_code == 413
    assert server.http.post("/redteam/run", content=iter([big])).status_code == 413
    assert server.http.post("/redteam/run", content=b" " * 1001).status_code == 413
    assert server.http.post("/redteam/run", content=b" " * 1000).status_code == 400
    wrong = {"Authorization": "Bearer no"}
    assert server.http.post("/redteam/run", content=big, headers=wrong).status_code == 401
    server.http.close()
    server.expire_connections()
    eventually(lambda: server.tasks() <= idle)


def test_bad_input_names_its_place(api, serve):
    agent = serve(lambda seen: {})
    server, target = api(agent), chat_target(agent.url)
    for body in (b"{", b"\xff", b"[" * 100_000, b'{"trials": NaN}'):
        assert server.http.post("/redteam/run", content=body).status_code == 400
    assert server.http.post("/redteam/run", content=b'{"\\ud83d": 1}').status_code == 422
    for order, place in [
        ({"trails": 2}, 'Did you mean "trials"?'),
        ({"shard": [3, 2]}, "shard"),
        ({"concurrency": 17}, "at most 16"),
        ({"trials": 100_001}, "limit of 100,000"),
        ({"probes": [{"id": "a"}]}, "probes[0].fail_if"),
        ({"probing": {"seed": "x"}}, "probing.seed"),
        ({"baseline": {"run_id": "", "trials": 1, "probes": {"a": [2, 1]}}}, "baseline.probes.a"),
    ]:
        response = server.preflight(target, **order)
        assert (response.status_code, place in response.json()["detail"]) == (422, True), order
    assert server.preflight(target, probes_digest="other").status_code == 409
    assert server.http.put("/redteam/run").json() == {"detail": "Method Not Allowed"}
    assert not agent.requests
