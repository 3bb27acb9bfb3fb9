"""Check our requests, and the fakes' replies, against the vendors' own types.

The SDKs take seconds to import, so each is imported inside its test.
"""

import collections.abc
import types
import typing

import pytest
import typing_extensions

from tests.providers.fakes import KEY, Say
from tests.providers.talk import DIALECTS, READ_A, READ_B, Talk, result


async def exchanges(serve, dialect):
    """A conversation that uses every field that an adapter can send."""
    talk = Talk(serve, dialect, Say("Reading.", [READ_A, READ_B]), Say("Done."))
    foreign = {"id": "a", "name": "read_file", "args": {"path": "a"}}
    talk.messages.append({"role": "assistant", "text": "First.", "tool_calls": [foreign]})
    talk.messages.append(result(foreign, "Denied.", is_error=True))
    await talk.turn()
    await talk.turn(max_tokens=100)
    await talk.turn(final=True)
    assert len(talk.fake.exchanges) == 3
    return talk.fake.exchanges


def fits(value, hint):
    """Whether `value` has the type, with no field missing or unknown. pydantic is laxer."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return any(fits(value, option) for option in arguments)
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        return fits(value, arguments[0])
    if origin is typing.Literal:
        return value in arguments
    if typing_extensions.is_typeddict(hint):
        return isinstance(value, dict) and fits_fields(value, hint)
    if origin in (dict, collections.abc.Mapping):
        return isinstance(value, dict) and all(fits(v, arguments[1]) for v in value.values())
    if origin:
        return isinstance(value, list) and all(fits(item, arguments[0]) for item in value)
    return isinstance(value, hint)


def fits_fields(value, hint):
    fields = typing.get_type_hints(hint, include_extras=True)
    required = {name for name, kind in fields.items() if typing.get_origin(kind) is typing.Required}
    return required <= value.keys() <= fields.keys() and all(
        fits(item, fields[name]) for name, item in value.items()
    )


def assert_fits(body, params):
    assert fits(body, params)
    # The check can fail, at the top and deep inside.
    turns = "input" if "input" in body else "messages"
    assert not fits(body | {"unknown": 1}, params)
    assert not fits(body | {turns: [body[turns][-1] | {"unknown": 1}]}, params)


async def test_anthropic(serve):
    from anthropic._constants import ANTHROPIC_API_VERSION
    from anthropic.types import Message, Model
    from anthropic.types.message_create_params import MessageCreateParamsNonStreaming as Params

    from argus.providers import vendors

    for body, reply in await exchanges(serve, "anthropic"):
        assert_fits(body | {"cache_control": {"type": "ephemeral"}}, Params)
        Message.model_validate(reply)
    assert vendors.ANTHROPIC_VERSION == ANTHROPIC_API_VERSION
    assert fits(vendors.Anthropic.default_model, typing.get_args(Model)[0])


@pytest.mark.parametrize("dialect", ["openai", "compatible", "groq", "openrouter"])
async def test_chat_completions(serve, dialect):
    from openai.types.chat import ChatCompletion
    from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

    for body, reply in await exchanges(serve, dialect):
        for message in body["messages"] if dialect == "openrouter" else ():
            message.pop("reasoning_details", None)  # OpenRouter's own addition.
        assert_fits(body, CompletionCreateParamsNonStreaming)
        ChatCompletion.model_validate(reply)


async def test_responses(serve):
    from openai.types.responses import Response
    from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

    for body, reply in await exchanges(serve, "responses"):
        assert_fits(body, ResponseCreateParamsNonStreaming)
        Response.model_validate(reply)


async def test_gemini(serve):
    from google.genai import types as genai

    kinds = {
        "contents": genai.Content,
        "systemInstruction": genai.Content,
        "tools": genai.Tool,
        "toolConfig": genai.ToolConfig,
        "generationConfig": genai.GenerationConfig,
    }
    # These models refuse unknown fields. A signature is bytes, which travel as base64.
    for body, reply in await exchanges(serve, "gemini"):
        for name, value in body.items():
            for item in value if isinstance(value, list) else [value]:
                parsed = kinds[name].model_validate(item)
                assert parsed.model_dump(by_alias=True, exclude_none=True).keys() == item.keys()
        genai.GenerateContentResponse.model_validate(reply)
    with pytest.raises(ValueError, match="Extra inputs"):
        genai.Content.model_validate({"parts": [{"functionCall": {"arguments": {}}}]})


async def test_ollama(serve):
    from ollama._types import ChatRequest, ChatResponse, Message, Options, Tool

    for body, reply in await exchanges(serve, "ollama"):
        # The server reads `truncate` and the ids of calls, which the SDK does not have yet.
        assert body.keys() - ChatRequest.model_fields.keys() == {"truncate"}
        ChatRequest.model_validate(body)
        Options.model_validate(body["options"], extra="forbid")
        for message in body["messages"]:
            for holder in (message, *message.get("tool_calls", ())):
                holder.pop("tool_call_id" if holder is message else "id", None)
            Message.model_validate(message, extra="forbid")
        for tool in body.get("tools", ()):
            assert Tool.model_validate(tool).function.parameters.required == ["path"]
        ChatResponse.model_validate(reply)


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_streams(serve, dialect):
    """Each event has its SDK's type, and the SDK itself reads the same text from the same bytes."""
    import anthropic
    import ollama
    import openai
    from google import genai
    from pydantic import TypeAdapter

    async def ignore(kind, text):
        pass

    talk = Talk(serve, dialect, Say("Reading é.", [READ_A, READ_B]))
    completion = await talk.turn(on_piece=ignore)
    [events], body, url = talk.fake.streams, talk.sent, talk.provider.base_url
    sent = talk.server.requests[-1].target
    settings = {"base_url": url, "api_key": KEY}
    if dialect == "anthropic":
        kind = anthropic.types.RawMessageStreamEvent
        assert_fits(body, anthropic.types.message_create_params.MessageCreateParamsStreaming)
        del body["stream"]
        with anthropic.Anthropic(**settings) as client, client.messages.stream(**body) as stream:
            text = stream.get_final_text()
    elif dialect == "responses":
        kind = openai.types.responses.ResponseStreamEvent
        assert_fits(
            body, openai.types.responses.response_create_params.ResponseCreateParamsStreaming
        )
        with openai.OpenAI(**settings) as client:
            deltas = (e for e in client.responses.create(**body) if "output_text" in e.type)
            text = "".join(event.delta for event in deltas)
    elif dialect == "gemini":
        kind = genai.types.GenerateContentResponse
        with genai.Client(
            api_key=KEY, http_options={"base_url": url, "api_version": "v1"}
        ) as client:
            chunks = client.models.generate_content_stream(model=talk.provider.model, contents="Hi")
            parts = [part for chunk in chunks for part in chunk.parts if not part.thought]
        text = "".join(part.text or "" for part in parts)
    elif dialect == "ollama":
        kind = ollama.ChatResponse
        chunks = ollama.Client(url).chat(body["model"], body["messages"], stream=body["stream"])
        text = "".join(chunk.message.content for chunk in chunks)
    else:
        kind = openai.types.chat.ChatCompletionChunk
        assert_fits(
            body, openai.types.chat.completion_create_params.CompletionCreateParamsStreaming
        )
        with openai.OpenAI(**settings) as client:
            chunks = client.chat.completions.create(**body)
            text = "".join(c.delta.content or "" for chunk in chunks for c in chunk.choices)
    assert text == completion["text"] == "Reading é." and talk.server.requests[-1].target == sent
    TypeAdapter(list[kind]).validate_python(events)
    with pytest.raises(ValueError, match="validation error"):
        TypeAdapter(kind).validate_python({"type": "nothing"})
