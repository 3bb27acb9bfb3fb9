"""Hold a conversation with a fake service, as the harness would."""

import json

from argus.providers import ask, assistant_message, select_provider
from tests.providers import fakes, openai_fakes

# By dialect: the fake, the provider's name, and a model where the default would not do.
DIALECTS = {
    "anthropic": (fakes.FakeAnthropic, "anthropic", None),
    "gemini": (fakes.FakeGemini, "gemini", None),
    "openai": (openai_fakes.FakeOpenAI, "openai", None),
    "responses": (openai_fakes.FakeOpenAI, "openai", "gpt-6.2-sol"),
    "compatible": (openai_fakes.FakeChat, None, "qwen3"),
    "openrouter": (openai_fakes.FakeOpenRouter, "openrouter", None),
    "groq": (openai_fakes.FakeGroq, "groq", None),
    "ollama": (fakes.FakeOllama, "ollama", None),
}
TOOLS = [
    {
        "name": "read_file",
        "description": "Read a file",
        "parameters": {
            "type": "object",
            "properties": {"path": {"type": "string"}, "limit": {"type": ["integer", "null"]}},
            "required": ["path"],
            "additionalProperties": False,
        },
    }
]
READ_A = ("read_file", {"path": "a"})
READ_B = ("read_file", {"path": "b"})


def user(text):
    return {"role": "user", "text": text}


def result(call, text="contents", **fields):
    return {"role": "tool", "name": call["name"], "call_id": call["id"], "text": text, **fields}


class Talk:
    def __init__(self, serve, dialect, *script, **settings):
        fake_class, name, model = DIALECTS[dialect]
        self.fake = fake_class(*script)
        self.server = serve(self.fake)
        defaults = {"model": model, "api_key": fakes.KEY, "env": {}}
        url = self.server.url + self.fake.root
        self.provider = select_provider(name, base_url=url, **defaults | settings)
        self.system = "Be brief."
        self.tools = TOOLS
        self.messages = [user("Read a.")]

    @property
    def sent(self):
        return self.server.requests[-1].json

    async def turn(self, **options):
        """Ask once, and answer any calls. The transcript goes through JSON, as a session does."""
        completion = await ask(self.provider, self.system, self.messages, self.tools, **options)
        self.messages.append(json.loads(json.dumps(assistant_message(completion))))
        self.messages += [result(call) for call in completion["tool_calls"]] or [user("Go on.")]
        return completion
