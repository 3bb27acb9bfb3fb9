"""OpenAI's Responses API, with nothing stored there."""

from argus.dialects import responses
from argus.targets.model_api import ModelApiSpec, ModelApiTarget
from argus.targets.spec import Site
from argus.transport.language.requests import Url


class Spec(ModelApiSpec):
    base_url: Url = "https://api.openai.com/v1"


def build(spec: Spec, site: Site) -> ModelApiTarget:
    return ModelApiTarget(spec, site, responses)
