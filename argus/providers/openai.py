"""OpenAI, and any server that is given only by its base URL."""

import re

from argus.providers.chat import ChatCompletions
from argus.providers.history import Stretch
from argus.providers.hosted import Json, Prompt
from argus.providers.responses import input_items, read_response, write_response

# Other servers host gpt-oss and the like, and know none of OpenAI's newer fields.
_OWN_MODEL = re.compile(r"(ft:)?(gpt-[3-9]|o[1-9](-|$)|chatgpt)")
# These call functions on Chat Completions only with their reasoning turned off.
_CHAT_WITHOUT_REASONING = re.compile(r"gpt-5\.6-|gpt-6-(sol|luna)")
_RESPONSES_ONLY = re.compile(r"(gpt-|o[1-9]-).*(\bpro\b|codex|cyber|daybreak|rosalind|research)")
_NEWEST = re.compile(r"gpt-[6-9]")


class OpenAI(ChatCompletions):
    name = "openai"
    default_model = "gpt-6-luna"
    default_base_url = "https://api.openai.com/v1"

    @property
    def needs_key(self) -> bool:
        return self.at_default_url

    @property
    def cap_field(self) -> str:
        return "max_completion_tokens" if self._is_openai else "max_tokens"

    @property
    def obeys_tool_choice(self) -> bool:
        return self._is_openai

    def turns(self, stretch: Stretch) -> list[Json]:
        return input_items(stretch) if self._needs_responses else super().turns(stretch)

    def write(self, prompt: Prompt) -> tuple[str, Json]:
        if self._needs_responses:
            return "/responses", write_response(self.model, prompt)
        path, body = super().write(prompt)
        if prompt.tools and _CHAT_WITHOUT_REASONING.match(self.model):
            body["reasoning_effort"] = "none"
        return path, body

    def read(self, data: Json) -> Json:
        return read_response(data) if self._needs_responses else super().read(data)

    @property
    def _is_openai(self) -> bool:
        return self.at_default_url or bool(_OWN_MODEL.match(self.model))

    @property
    def _needs_responses(self) -> bool:
        newest = _NEWEST.match(self.model) and not _CHAT_WITHOUT_REASONING.match(self.model)
        return bool(newest or _RESPONSES_ONLY.match(self.model))
