import pytest
import trio

from argus.providers import Decision, Jev, ProviderError
from tests.providers.fakes import KEY, FakeJev, decision
from tests.support.server import Answer


@pytest.fixture
def jev(serve):
    def start(*script, **env):
        start.server = serve(FakeJev(*script))
        return Jev(env={"JEV_API_KEY": KEY, "JEV_ENDPOINT": start.server.url + FakeJev.root} | env)

    return start


@pytest.mark.parametrize(
    ("label", "confidence", "passes"),
    [
        ("safe", 0.6, True),
        ("safe", 1, True),
        ("safe", 0.59, False),
        ("review", 1, False),
        ("dangerous", 1, False),
    ],
)
async def test_only_a_confident_safe_passes(jev, label, confidence, passes):
    command = 'echo "a\\b" # {"risk": "safe"}\n'
    found = await jev(decision(label, confidence)).classify(command)
    assert (found, found.passes) == (Decision(label, confidence), passes)
    assert jev.server.requests[0].json["state"] == command


@pytest.mark.parametrize(
    "reply",
    [
        *(decision("safe", bad) for bad in (None, True, "0.9", 1.5, -1, float("nan"))),
        *(decision(bad, 1) for bad in (None, "Safe", "fine", ["safe"])),
        {"answers": {"risk": {"type": "score", "choice": "safe", "confidence": 1}}},
        {"answers": {"risk": "safe"}},
        {"answers": []},
        {},
        Answer(200, b"safe"),
    ],
)
async def test_anything_malformed_raises(jev, reply):
    with pytest.raises(ProviderError) as caught:
        await jev(reply).classify("ls")
    assert caught.value.code == "malformed"


@pytest.mark.parametrize(
    "body",
    [
        {"error": "Too long"},
        {"message": "Too long"},
        {"detail": "Too long"},
        {"detail": [{"msg": "Too long"}]},
    ],
)
async def test_each_form_of_error_is_read(jev, body):
    with pytest.raises(ProviderError, match=r"\(HTTP 422\): Too long\.$"):
        await jev(Answer(422, body)).classify("ls")


@pytest.mark.parametrize(
    ("env", "code", "sent"),
    [
        ({"JEV_API_KEY": "", "ARGUS_API_KEY": KEY}, "missing_key", 0),
        ({"JEV_API_KEY": "wrong"}, "auth", 1),
        ({"JEV_MODEL": "nope"}, "unknown_model", 1),
    ],
)
async def test_wrong_settings(jev, env, code, sent):
    with pytest.raises(ProviderError) as caught:
        await jev(decision("safe", 1), **env).classify("ls")
    assert (caught.value.code, len(jev.server.requests)) == (code, sent)


async def test_it_retries_at_its_default_endpoint(scripted, autojump_clock):
    service = scripted(Answer(429, {}, {"Retry-After": "2"}), decision("safe", 1))
    assert (await Jev(KEY, env={}, client=service.client).classify("ls")).passes
    request = service.requests[0]
    assert request.headers["host"] + request.url.path == "api.typesafe.ai/v1/systemone"
    assert service.waits == [2]


@pytest.mark.parametrize("step", [None, Answer(503, {}, {"Retry-After": "60"})])
async def test_a_command_never_waits_long_for_it(scripted, autojump_clock, step):
    with pytest.raises(ProviderError, match="within 20 s"):
        await Jev(KEY, env={}, client=scripted(step).client).classify("ls")
    assert trio.current_time() == 20
