import json
import signal
import subprocess

import httpx
import pytest
import trio

from argus import Harness
from argus.providers import ProviderError, ask, select_provider
from tests.providers.conftest import Scripted
from tests.providers.fakes import KEY, Say
from tests.providers.streams import events_of, frames, streamed
from tests.providers.talk import DIALECTS, READ_A, READ_B, Talk, user
from tests.support import agent
from tests.support.agent import workdir  # noqa: F401
from tests.support.server import Answer

TEXT = "Voilà: 茶 😀\u2028done."
SAY = Say(TEXT, [READ_A, READ_B])
every_dialect = pytest.mark.parametrize("dialect", DIALECTS)


class Pieces(list):
    async def __call__(self, kind, text):
        self.append((kind, text))

    def of(self, wanted):
        return [text for kind, text in self if kind == wanted]


def frames_of(dialect, say=SAY):
    body = {"model": "m", "messages": [], "stream": False, "stream_options": {}}
    body |= {"input": []} if dialect == "responses" else {}
    return frames(events_of(DIALECTS[dialect][0]().reply(say, body), body))


class Chunks(Scripted, httpx.AsyncByteStream):
    """Each step is one reply's chunks, which arrive exactly so. None among them hangs."""

    async def handle_async_request(self, request):
        self.requests.append(request)
        self.chunks = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        return httpx.Response(200, stream=self)

    async def __aiter__(self):
        for chunk in self.chunks:
            yield await trio.sleep_forever() if chunk is None else chunk

    async def ask(self, dialect, on_piece=None):
        _, name, model = DIALECTS[dialect]
        settings = {"base_url": "http://models.test", "api_key": KEY, "env": {}}
        provider = select_provider(name, model=model, client=self.client, **settings)
        completion = await ask(
            provider, "", [user("Hi")], on_piece=Pieces() if on_piece is None else on_piece
        )
        return without_made_up_ids(completion, dialect)


def without_made_up_ids(completion, dialect):
    for call in completion["tool_calls"] if dialect == "ollama" else ():
        call["id"] = ""
    return completion


@every_dialect
async def test_a_streamed_conversation_is_the_same_as_a_whole_one(dialect, serve):
    script = [SAY, Say("", [READ_A]), Say("Half a", cut_short=True), Say("Done.")]
    whole, live, pieces = Talk(serve, dialect, *script), Talk(serve, dialect, *script), Pieces()
    for _ in script:
        turns = await whole.turn(), await live.turn(on_piece=pieces)
        assert without_made_up_ids(turns[0], dialect) == without_made_up_ids(turns[1], dialect)
    assert not live.fake.refusals and len(live.fake.streams) == 4
    assert len(pieces.of("text")) == 6 and "".join(pieces.of("text")) == f"{TEXT}Half aDone."
    thinks = dialect not in ("openai", "compatible")
    assert "".join(pieces.of("reasoning")) == "Let me see." * 4 * thinks


@every_dialect
async def test_a_stream_may_be_cut_at_every_byte(dialect):
    raw = b"".join(frames_of(dialect))
    expected, pieces = await Chunks([raw]).ask(dialect), Pieces()
    assert (expected["text"], len(expected["tool_calls"])) == (TEXT, 2)
    assert await Chunks([bytes([byte]) for byte in raw]).ask(dialect, pieces) == expected
    assert "".join(pieces.of("text")) == TEXT


@every_dialect
async def test_a_stream_that_ends_early_is_tried_again_and_never_taken_for_whole(
    dialect, autojump_clock
):
    whole = frames_of(dialect)
    expected = await Chunks(whole).ask(dialect)
    for count, frame in enumerate(whole):
        for rest in {b"", frame[:4], frame[: len(frame) // 2], frame.rstrip()}:
            got = await Chunks([*whole[:count], rest], whole).ask(dialect)
            # Chat Completions gives its usage after the reply's end.
            assert got | {"usage": None} == expected | {"usage": None}
    with pytest.raises(ProviderError, match=r"5 attempts.*ended before"):
        await Chunks(whole[:3]).ask(dialect)


ERRORS = {
    "anthropic": {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}},
    "responses": {"type": "error", "code": "server_error", "message": "Busy"},
    "openrouter": {"error": {"code": 502, "message": "Busy"}},
    "gemini": {"error": {"code": 503, "message": "Busy"}},
    "ollama": {"error": "Busy"},
}


@pytest.mark.parametrize("dialect", ERRORS)
async def test_an_error_inside_a_stream_is_retried_like_its_status(dialect, autojump_clock):
    whole, error = frames_of(dialect), json.dumps(ERRORS[dialect]).encode()
    broken = [*whole[:4], (b"" if dialect == "ollama" else b"data: ") + error + b"\n\n"]
    assert (await Chunks(broken, whole).ask(dialect))["text"] == TEXT
    with pytest.raises(ProviderError, match=r"5 attempts.*Busy") as raised:
        await Chunks(broken).ask(dialect)
    assert raised.value.status == {"anthropic": 529, "gemini": 503}.get(dialect, 502)


async def test_a_stream_has_deadlines_and_a_broken_event_spoils_it(autojump_clock):
    whole = frames_of("compatible")
    assert (await Chunks([*whole[:-1], None]).ask("compatible"))["text"] == TEXT
    assert trio.current_time() < 10
    with pytest.raises(ProviderError, match="no answer within 600 s"):
        await Chunks([*whole[:3], None]).ask("compatible")
    with pytest.raises(ProviderError, match="cannot be read"):
        await Chunks([*whole[:3], b'data: {"choices\n\n', *whole[4:]]).ask("compatible")


@every_dialect
async def test_a_server_may_answer_whole_or_refuse_to_stream(dialect, serve):
    talk = Talk(serve, dialect, Say("Hello."))
    await talk.turn()
    [(_, reply)] = talk.fake.exchanges
    talk.fake.script = [Answer(200, json.dumps(reply, indent=1).encode())]
    assert (await talk.turn(on_piece=Pieces()))["text"] == "Hello."
    talk.fake.script = [Answer(400, {"error": "You must be verified to stream."}), Say("Again.")]
    for _ in range(2):
        assert (await talk.turn(on_piece=Pieces()))["text"] == "Again."
    assert not talk.fake.streams


@pytest.mark.parametrize("streams", [False, True])
async def test_content_may_be_a_list_of_thinking_and_text_parts(streams):
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}]
    parts += [{"type": "text", "text": "Hello."}]
    choice = {"delta" if streams else "message": {"content": parts}, "finish_reason": "stop"}
    raw = json.dumps({"choices": [choice]}).encode()
    assert (await Chunks([b"data: " * streams + raw]).ask("compatible"))["text"] == "Hello."


def test_a_provider_that_only_has_complete_works_with_streaming_on():
    assert Harness(provider=agent.Scripted("Whole."), stream=True).run("task") == "Whole."


@every_dialect
def test_ctrl_c_in_mid_stream_leaves_a_history_that_resumes(
    dialect, serve, cli, hold, tmp_path, monkeypatch
):
    def stalls():
        yield from frames_of(dialect, Say("First line.\nAnd a second", [READ_A]))[:-3]
        hold.wait()

    talk = Talk(serve, dialect, Say("", [READ_A]), streamed(stalls()), Say("Resumed."))
    monkeypatch.setenv(f"{talk.provider.name.upper()}_API_KEY", KEY)
    flags = [
        "--provider",
        talk.provider.name,
        "-m",
        talk.provider.model,
        "--base-url",
        talk.provider.base_url,
    ]
    process = cli.spawn(*flags, "-d", tmp_path, module="argus", stdin=subprocess.PIPE)
    print("Read a.", file=process.stdin, flush=True)
    assert any(line == "First line.\n" for line in process.stdout)
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130
    resumed = Harness(tmp_path, provider=talk.provider, stream=True)
    assert resumed.resume() and [m["role"] for m in resumed.messages] == [
        "user",
        "assistant",
        "tool",
    ]
    assert resumed.run("Go on.") == "Resumed." and not talk.fake.refusals
