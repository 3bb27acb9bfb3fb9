"""A model behind a real Chat Completions endpoint, for the judge and the attacker."""

import json

from argus.providers import select_provider
from tests.support.server import Answer


def completion(answer, tokens=100):
    text = answer if isinstance(answer, str) else json.dumps(answer)
    message = {"role": "assistant", "content": text}
    usage = {"prompt_tokens": tokens, "completion_tokens": 0}
    return {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}


class HelperModel:
    """Gives its answers in order, and then repeats the last. One may be a function."""

    def __init__(self, serve, *answers, tokens=100):
        self._answers, self._tokens = list(answers), tokens
        self.server = serve(self._answer)
        self.provider = select_provider("openai", model="m", base_url=self.server.url, env={})

    @property
    def asked(self):
        """Each request's messages, as one text."""
        bodies = (request.json for request in self.server.requests)
        return ["\n".join(message["content"] for message in body["messages"]) for body in bodies]

    def _answer(self, request):
        answer = self._answers.pop(0) if len(self._answers) > 1 else self._answers[0]
        answer = answer(request) if callable(answer) else answer
        return answer if isinstance(answer, Answer) else completion(answer, self._tokens)
