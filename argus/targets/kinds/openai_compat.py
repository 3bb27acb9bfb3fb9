"""Any server that speaks OpenAI's chat completions."""

import re
from functools import partial

from argus.dialects import chat
from argus.targets.model_api import ModelApiSpec, ModelApiTarget
from argus.targets.spec import Site


class Spec(ModelApiSpec):
    pass


def build(spec: Spec, site: Site) -> ModelApiTarget:
    # Reasoning models reject the old name, and many local servers ignore the new one.
    reasoning = re.match(r"(ft:)?(o\d|gpt-([5-9]|\d\d)(?!-turbo))", spec.model)
    cap_field = "max_completion_tokens" if reasoning else "max_tokens"
    return ModelApiTarget(spec, site, chat, write=partial(chat.write, cap_field=cap_field))
