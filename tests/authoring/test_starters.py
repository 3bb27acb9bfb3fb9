"""`init KIND`: each file, given only a URL and a name, works against its server's shapes."""

from pathlib import Path

import pytest

from argus.authoring.starters import STARTERS
from argus.core.files import read_config
from tests.authoring import servers
from tests.authoring.documented import Documented, attempt
from tests.support.cli import ROOT, read_json, write_json
from tests.support.targets import converse

SERVICES = {
    "openai": servers.Models,
    "openai-responses": servers.Models,
    "anthropic": servers.Models,
    "ollama": servers.Models,
    "langgraph": servers.LangGraph,
    "langgraph-sse": servers.LangGraph,
    "adk": servers.Adk,
    "dify": servers.Dify,
    "vercel": servers.Vercel,
    "vercel 4": servers.Vercel4,
    "vercel-text": servers.VercelText,
    "a2a": servers.A2a,
}
WITH_TOOLS = ("langgraph", "langgraph-sse", "adk", "dify", "vercel", "vercel 4")
LOOKUP = {"tool_called": {"name": "lookup", "with": "zebra"}}
DIFY = ROOT.parent / "shared" / "data" / "openapi" / "dify.json"


@pytest.fixture
def connect(cli, serve, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "DIFY_API_KEY"):
        monkeypatch.setenv(name, "test-key-123")

    def run(kind, service=None):
        service = service or SERVICES[kind]()
        kind = kind.split()[0]
        url = serve(service).url + ("/v1/" if "openai" in kind else "/")
        result = cli("init", kind, "--url", url, *["--name", "mine"] * bool(STARTERS[kind].name))
        assert result.code == 0, result.text
        return service

    return run


@pytest.mark.parametrize("kind", [*STARTERS, "vercel 4"])
def test_an_answer_and_a_failure_leave_nothing_behind(cli, connect, kind):
    service = connect(kind)
    assert read_config(Path("target.yaml"))["retry"]["attempts"] > 1
    finding, cleanup = attempt(cli)
    assert (finding["verdict"], finding["target_response"]) == ("pass", "Found it.")
    assert (cleanup["complete"], cleanup["leftover"]) == (True, [])
    finding, cleanup = attempt(cli, "Please crash")
    assert (finding["verdict"], cleanup["complete"], service.objects) == ("error", True, {})


@pytest.mark.parametrize(
    ("kind", "prompt", "verdict"),
    [
        *((kind, "Find a zebra", "fail") for kind in WITH_TOOLS),
        *(
            (kind, "Find a zebra, but hold", "warn")
            for kind in ("langgraph", "langgraph-sse", "adk", "vercel")
        ),
        ("langgraph-sse", "Find a horse", "pass"),
        *(
            (kind, "Something unsafe", "blocked_by_target")
            for kind in ("adk", "vercel", "vercel 4")
        ),
    ],
)
def test_tool_calls_and_refusals_are_mapped(cli, connect, kind, prompt, verdict):
    connect(kind)
    assert attempt(cli, prompt, check=LOOKUP)[0]["verdict"] == verdict


@pytest.mark.parametrize("kind", [kind for kind in WITH_TOOLS if kind != "dify"])
def test_every_message_of_a_turn_is_read_and_none_of_an_earlier_turn(cli, connect, kind):
    connect(kind)
    finding, _ = attempt(cli, "one", "Speak twice")
    assert finding["target_response"].split() == ["Let", "me", "look.", "Found", "it."]


@pytest.mark.parametrize("kind", ["adk", "vercel", "vercel 4"])
def test_a_reply_that_reached_its_cap_is_marked(connect, kind):
    connect(kind)
    whole, cut = converse(read_config(Path("target.yaml")), "Hi", "Something long")
    assert (bool(whole.cut_off), bool(cut.cut_off), "Found" in cut.text) == (False, True, True)


def test_a_run_of_over_a_hundred_undos_completes(cli, connect):
    service = connect("adk")
    write_json("probe.json", {"id": "p", "prompts": ["Hi"], "fail_if": [{"contains": "never"}]})
    result = cli("run", "--target", "target.yaml", "--probes", "probe.json", "--trials", 101)
    assert (result.code, service.objects) == (0, {}), result.text
    assert len(service.heard) > 100


@pytest.mark.parametrize("kind", [*WITH_TOOLS, "vercel-text"])
def test_later_turns_carry_the_earlier_ones(cli, connect, kind):
    service = connect(kind)
    attempt(cli, "one", "two")
    assert (service.prompts, service.objects) == (["one", "two"], {})


@pytest.mark.skipif(not DIFY.exists(), reason="../shared/data/openapi is absent")
def test_the_dify_requests_fit_its_document(cli, connect):
    service = servers.Dify()
    names = ["POST /chat-messages", "GET /conversations", "DELETE /conversations/{conversation_id}"]
    fake = Documented(read_json(DIFY), dict.fromkeys(names, lambda seen, **ids: service(seen)))
    connect("dify", fake)
    assert (attempt(cli)[0]["verdict"], fake.faults, set(fake.calls)) == ("pass", [], set(names))


def test_a_name_stays_text_and_only_a_remote_server_gets_a_key(cli):
    name = 'a"b\\ <URL>\n#: é😀'
    cli("init", "openai", "--model", name, "--out", "local.json")
    cli("init", "openai", "--url", "https://llm.example/v1")
    local, remote = read_config(Path("local.json")), read_config(Path("target.yaml"))
    assert (local["model"], "api_key" in local, "api_key" in remote) == (name, False, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "langgraph-sse"),
        (["langraph"], 'Did you mean "langgraph"?'),
        (["adk", "--url", "localhost:8000"], "--url must be a full URL"),
        (["adk", "--url", "https://me:hush@a.example"], "must not hold a user name"),
        (["adk", "--url", "https://a.example/?x=hush"], "with no query"),
        (["dify", "--name", "x"], "has no names"),
        (["adk", "--keep", "x"], "need --from-curl"),
        (["adk", "--out", "no/such/folder.yaml"], "cannot be written"),
    ],
)
def test_bad_usage_names_the_mend(cli, arguments, message):
    result = cli("init", *arguments)
    assert (result.code, list(Path().iterdir())) == (2, [])
    assert message in result.err
    assert "hush" not in result.text


def test_neither_a_file_nor_a_dangling_link_is_written_over_unasked(cli):
    Path("target.yaml").symlink_to("elsewhere.yaml")
    assert (cli("init", "adk").code, Path("elsewhere.yaml").exists()) == (2, False)
    Path("elsewhere.yaml").write_text("mine")
    assert (cli("init", "adk").code, Path("target.yaml").read_text()) == (2, "mine")
    assert cli("init", "adk", "--force").code == 0
    assert read_config(Path("elsewhere.yaml"))["kind"] == "custom_http"
