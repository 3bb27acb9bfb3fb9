import json
import subprocess
import sys

import pytest

from argus.core.errors import ArgusError
from argus.providers import PROVIDERS, Provider, ProviderError, ask, select_provider
from tests.providers.talk import Talk, user

URL = "http://models.test/v1"
CLOUD = ["gemini", "anthropic", "openai", "openrouter", "groq"]


@pytest.mark.parametrize(
    ("given", "env", "name"),
    [
        ({}, {}, "gemini"),
        ({"provider": " Groq ", "base_url": URL}, {"ARGUS_PROVIDER": "ollama"}, "groq"),
        ({"model": "claude-x", "base_url": URL}, {"ARGUS_PROVIDER": "ollama"}, "ollama"),
        ({"model": "claude-x", "base_url": URL}, {}, "openai"),
        ({"model": "a/b"}, {"ARGUS_BASE_URL": URL}, "openai"),
        ({"model": "claude-x"}, {"ARGUS_PROVIDER": " ", "ARGUS_BASE_URL": ""}, "anthropic"),
        ({}, {"ARGUS_MODEL": "claude-x"}, "anthropic"),
        ({"model": "gpt-6-luna"}, {"ARGUS_MODEL": "claude-x"}, "openai"),
        *(({"model": m}, {}, "openai") for m in ("o1", "o3-pro", "o4-mini", "o5", "chatgpt-4o")),
        ({"model": "anthropic/claude-x"}, {}, "openrouter"),
        ({"model": "olmo"}, {"OPENAI_BASE_URL": URL}, "gemini"),
    ],
)
def test_selection_order(given, env, name):
    assert select_provider(**given, env=env).name == name


@pytest.mark.parametrize("name", PROVIDERS)
@pytest.mark.parametrize("setting", ["model", "base_url", "api_key"])
def test_the_argument_beats_the_providers_variable_which_beats_the_shared_one(name, setting):
    own, shared = f"{name}_{setting}".upper(), f"ARGUS_{setting.upper()}"
    env = {own: f" {URL}/own\r\n", shared: f"{URL}/shared"}

    def chosen(env, **given):
        return getattr(select_provider(name, env=env, **given), setting)

    assert chosen(env, **{setting: f"{URL}/given"}) == f"{URL}/given"
    assert chosen(env) == f"{URL}/own"
    assert chosen(env | {own: ""}) == ("" if own == "OLLAMA_API_KEY" else f"{URL}/shared")


def test_the_environment_is_read_only_without_a_mapping(monkeypatch):
    monkeypatch.setenv("ARGUS_PROVIDER", "groq")
    assert (select_provider().name, select_provider(env={}).name) == ("groq", "gemini")


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("gemini", "generativelanguage.googleapis.com/v1/models/gemini-3.8-flash:generateContent"),
        ("anthropic", "api.anthropic.com/v1/messages"),
        ("openai", "api.openai.com/v1/chat/completions"),
        ("openrouter", "openrouter.ai/api/v1/chat/completions"),
        ("groq", "api.groq.com/openai/v1/chat/completions"),
        ("ollama", "localhost:11434/api/chat"),
    ],
)
async def test_default_endpoints(scripted, name, url):
    service = scripted({})
    with pytest.raises(ProviderError, match="cannot be read"):
        await ask(
            select_provider(name, api_key="key", env={}, client=service.client), "", [user("Hi")]
        )
    [request] = service.requests
    assert request.headers["host"] + request.url.path == url
    assert request.url.scheme == ("http" if name == "ollama" else "https")
    assert "temperature" not in json.dumps(json.loads(b"".join(request.stream)))


@pytest.mark.parametrize("name", CLOUD)
async def test_a_missing_key_gets_one_line_and_nothing_is_sent(scripted, name):
    service = scripted({})
    provider = select_provider(name, env={}, client=service.client)
    with pytest.raises(ArgusError, match=f"^No API key for {name}. Set {name.upper()}_API_KEY.$"):
        provider.check()
    with pytest.raises(ProviderError) as caught:
        await ask(provider, "", [user("Hi")])
    assert (caught.value.code, service.requests) == ("missing_key", [])


async def test_a_cloud_key_never_reaches_ollama(serve):
    talk = Talk(serve, "ollama", api_key=None, env={"ARGUS_API_KEY": "a", "OPENAI_API_KEY": "b"})
    await talk.turn()
    assert "authorization" not in talk.server.requests[0].headers


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"ARGUS_PROVIDER": "antropic"}, 'not a known provider. Did you mean "anthropic"?'),
        ({"ARGUS_BASE_URL": "localhost:8080"}, "ARGUS_BASE_URL must be a full URL"),
        ({"GEMINI_BASE_URL": "https://me:secret@a.test"}, "GEMINI_BASE_URL must not hold a user"),
        ({"GEMINI_BASE_URL": "https://a.test/v1?key=secret"}, "with no query"),
        ({"GEMINI_API_KEY": "secret\nX-Other: 1"}, "Set GEMINI_API_KEY again"),
        ({"ARGUS_API_KEY": "\u201csecret\u201d"}, "Set ARGUS_API_KEY again"),
        ({"ARGUS_PROVIDER": "ollama", "OLLAMA_CONTEXT_LENGTH": "32k"}, "must be a whole number"),
    ],
)
def test_a_bad_setting(env, message):
    with pytest.raises(ProviderError) as caught:
        select_provider(env=env).check()
    assert message in str(caught.value)
    assert "secret" not in str(caught.value)
    assert caught.value.code == "bad_setting"


def test_a_custom_provider_by_instance_or_by_name(monkeypatch):
    class Echo(Provider):
        def complete(self, system, messages, tools):
            return {"text": messages[-1]["text"]}

    monkeypatch.setitem(PROVIDERS, "echo", Echo)
    provider = select_provider(env={"ARGUS_PROVIDER": "echo"})
    assert isinstance(provider, Echo)
    assert select_provider(provider, model="claude-x") is provider
    with pytest.raises(ProviderError, match="an instance of a Provider subclass"):
        select_provider(Echo)


def test_no_vendor_sdk_is_imported():
    code = "import sys, argus.providers; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "argus.providers.vendors" in loaded
    assert not {"anthropic", "openai", "google", "ollama"}.intersection(loaded)
