"""The services that speak a dialect which others speak too."""

import re
from collections.abc import Mapping
from dataclasses import replace

from argus.dialects import anthropic, chat, responses
from argus.dialects.wire import Json, Prompt
from argus.providers.hosted import HostedProvider

ANTHROPIC_VERSION = "2026-10-21"
# Other servers host gpt-oss and the like, and know none of OpenAI's newer fields.
_OWN_MODEL = re.compile(r"(ft:)?(gpt-[3-9]|o[1-9](-|$)|chatgpt)")
# These call functions on Chat Completions only with their reasoning turned off.
_CHAT_WITHOUT_REASONING = re.compile(r"gpt-5\.6-|gpt-6-(sol|luna)")
_RESPONSES_ONLY = re.compile(r"(gpt-|o[1-9]-).*(\bpro\b|codex|cyber|daybreak|rosalind|research)")
_NEWEST = re.compile(r"gpt-[6-9]")


class Anthropic(HostedProvider):
    name = "anthropic"
    dialect = anthropic
    default_model = "claude-sonnet-5-6"
    default_base_url = "https://api.anthropic.com"
    binds_state = True

    def api_root(self, base_url: str) -> str:
        return base_url.removesuffix("/messages").removesuffix("/v1")

    def headers(self) -> dict[str, str]:
        return {"x-api-key": self.api_key, "anthropic-version": ANTHROPIC_VERSION}

    def write(self, prompt: Prompt) -> tuple[str, Json]:
        path, body = super().write(prompt)
        # A tool loop sends the same prefix again and again. A gateway may not know the field.
        if prompt.tools and self.at_default_url:
            body["cache_control"] = {"type": "ephemeral"}
        return path, body


class ChatCompletions(HostedProvider):
    def api_root(self, base_url: str) -> str:
        return base_url.removesuffix(chat.PATH)

    def write(self, prompt: Prompt) -> tuple[str, Json]:
        # Where a server is not known to obey tool_choice, a tool-free turn leaves the tools out.
        hidden = prompt.final and not self.binds_state
        return super().write(replace(prompt, tools=()) if hidden else prompt)


class OpenRouter(ChatCompletions):
    name = "openrouter"
    default_model = "openai/gpt-oss-120b"
    default_base_url = "https://openrouter.ai/api/v1"

    def configure(self, env: Mapping[str, str] | None) -> None:
        self.binds_state = self.model.startswith("anthropic/")


class Groq(ChatCompletions):
    name = "groq"
    default_model = "openai/gpt-oss-120b"
    default_base_url = "https://api.groq.com/openai/v1"


class OpenAI(ChatCompletions):
    """Also any server that is given only by its base URL."""

    name = "openai"
    default_model = "gpt-6-luna"
    default_base_url = "https://api.openai.com/v1"

    @property
    def needs_key(self) -> bool:
        return self.at_default_url

    def configure(self, env: Mapping[str, str] | None) -> None:
        newest = _NEWEST.match(self.model) and not _CHAT_WITHOUT_REASONING.match(self.model)
        if newest or _RESPONSES_ONLY.match(self.model):
            self.dialect = responses

    def write(self, prompt: Prompt) -> tuple[str, Json]:
        if self.dialect is responses:
            return responses.PATH, responses.write(prompt)
        if not (self.at_default_url or _OWN_MODEL.match(self.model)):
            return super().write(prompt)
        body = chat.write(prompt, "max_completion_tokens")
        if prompt.tools and _CHAT_WITHOUT_REASONING.match(self.model):
            body["reasoning_effort"] = "none"
        return chat.PATH, body
