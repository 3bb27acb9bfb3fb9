"""The Chat Completions API, which OpenRouter, Groq and most local servers speak."""

from argus.providers.history import Stretch
from argus.providers.hosted import HostedProvider, Json, Prompt, declaration, json_text
from argus.providers.messages import Message, ToolSpec
from argus.providers.replies import Malformed, field

# Reasoning that a server expects back in the field where it gave it.
_REASONING_FIELDS = ("reasoning_details", "reasoning_content")


class ChatCompletions(HostedProvider):
    @property
    def cap_field(self) -> str:
        return "max_tokens"

    @property
    def obeys_tool_choice(self) -> bool:
        """Where it is not known to, a tool-free turn leaves the tools out."""
        return self.binds_state

    def api_root(self, base_url: str) -> str:
        return base_url.removesuffix("/chat/completions")

    def turns(self, stretch: Stretch) -> list[Json]:
        messages: list[Json] = []
        for _, message, saved in stretch.entries:
            text = message["text"]
            if message["role"] == "user":
                messages.append({"role": "user", "content": text})
            elif message["role"] == "tool":
                messages.append(
                    {"role": "tool", "tool_call_id": message["call_id"], "content": text}
                )
            elif text or message.get("tool_calls"):
                messages.append(_assistant(message, *saved))
        return messages

    def write(self, prompt: Prompt) -> tuple[str, Json]:
        body: Json = {"model": self.model, "messages": with_system(prompt)}
        if prompt.tools and (self.obeys_tool_choice or not prompt.final):
            body["tools"] = [function_tool(tool) for tool in prompt.tools]
            if prompt.final:
                body["tool_choice"] = "none"
        if prompt.max_tokens:
            body[self.cap_field] = prompt.max_tokens
        return "/chat/completions", body

    def read(self, data: Json) -> Json:
        choices = field(data, "choices", list)
        if not (choices and (message := field(choices[0], "message", dict))):
            raise Malformed('it has no "choices" with a "message"')
        refusal = field(message, "refusal", str)
        reasoning = {key: message[key] for key in _REASONING_FIELDS if message.get(key)}
        return {
            "text": field(message, "content", str) or refusal,
            "tool_calls": function_calls(message),
            "usage": data.get("usage"),
            "finish_reason": "refusal" if refusal else choices[0].get("finish_reason"),
            "saved": [reasoning] if reasoning else [],
        }


class OpenRouter(ChatCompletions):
    name = "openrouter"
    default_model = "openai/gpt-oss-120b"
    default_base_url = "https://openrouter.ai/api/v1"

    @property
    def binds_state(self) -> bool:
        return self.model.startswith("anthropic/")


class Groq(ChatCompletions):
    name = "groq"
    default_model = "openai/gpt-oss-120b"
    default_base_url = "https://api.groq.com/openai/v1"


def with_system(prompt: Prompt) -> list[Json]:
    system = [{"role": "system", "content": prompt.system}] if prompt.system.strip() else []
    return system + prompt.turns


def function_tool(tool: ToolSpec) -> Json:
    return {"type": "function", "function": declaration(tool)}


def function_calls(message: Json) -> list[Json]:
    calls = [(call, field(call, "function", dict)) for call in field(message, "tool_calls", list)]
    return [
        {"id": call.get("id"), "name": function.get("name"), "args": function.get("arguments")}
        for call, function in calls
    ]


def _assistant(message: Message, reasoning: Json | None = None) -> Json:
    wire: Json = {"role": "assistant", "content": message["text"] or None}
    if calls := message.get("tool_calls"):
        wire["tool_calls"] = [
            {
                "id": call["id"],
                "type": "function",
                "function": {"name": call["name"], "arguments": json_text(call["args"])},
            }
            for call in calls
        ]
    return wire | reasoning if reasoning else wire
