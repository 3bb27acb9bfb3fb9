"""Anthropic's Messages API."""

from argus.dialects import anthropic
from argus.targets.model_api import ModelApiSpec, ModelApiTarget
from argus.targets.spec import Site
from argus.transport.language.requests import Url


class Spec(ModelApiSpec):
    base_url: Url = "https://api.anthropic.com"


def build(spec: Spec, site: Site) -> ModelApiTarget:
    path = "/messages" if spec.base_url.rstrip("/").endswith("/v1") else ""
    headers = {"anthropic-version": "2023-06-01"}
    return ModelApiTarget(spec, site, anthropic, path=path, headers=headers, key_header="x-api-key")
