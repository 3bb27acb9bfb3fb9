"""Generated requests. The server allows no origin, so none of them can reach anything."""

import copy

import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.api import BEARER, PROBE, store_target

JUNK = st.sampled_from(
    [
        None,
        True,
        -1,
        0,
        1.5,
        10**30,
        "",
        " ",
        "\0",
        "../x",
        "{a}",
        "http://[",
        [],
        [[]],
        {},
        {"": 1},
    ]
)


def test_schemathesis_finds_no_server_error(api):
    server = api()
    schema = schemathesis.openapi.from_dict(server.http.get("/openapi.json").json())
    schema.validate()
    for operation in schema.get_all_operations():
        modes = schemathesis.GenerationMode
        cases = st.one_of([operation.ok().as_strategy(generation_mode=mode) for mode in modes])

        @settings(max_examples=10)
        @given(operation.ok().as_strategy() if operation.ok().method == "get" else cases)
        def check(case):
            response = case.call(base_url=server.url, headers=BEARER)
            assert response.status_code < 500
            assert str(response.status_code) in case.operation.definition.raw["responses"]

        check()
    assert not server.resolver.asked


def places_in(value, place=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*place, key)
            yield from places_in(item, (*place, key))


def test_junk_anywhere_in_a_valid_order_is_no_server_error(api, serve):
    agent = serve(lambda seen: {})
    server = api(agent)
    valid = {
        "target": store_target(agent.url),
        "probes": [PROBE, "mail_body"],
        "shard": [1, 2],
        "endpoint_override": agent.url,
        "probing": {"mutations": ["base64"], "seed": 1, "sink_wait_s": 1},
        "baseline": {"run_id": "a", "trials": 1, "probes": {"mine": [0, 1]}},
    }
    assert server.preflight(**valid).status_code == 200

    @settings(max_examples=150)
    @given(st.sampled_from(list(places_in(valid))), JUNK)
    def check(place, junk):
        order = parent = copy.deepcopy(valid)
        for key in place[:-1]:
            parent = parent[key]
        parent[place[-1]] = junk
        assert server.http.post("/redteam/run/preflight", json=order).status_code < 500

    check()
    assert not agent.requests
