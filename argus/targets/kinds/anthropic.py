"""Anthropic's Messages API."""

from argus.core.schema import field_error
from argus.dialects import anthropic
from argus.targets.model_api import ModelApiSpec, ModelApiTarget
from argus.targets.spec import Site
from argus.transport.language.requests import Url


class Spec(ModelApiSpec):
    base_url: Url = "https://api.anthropic.com"


def build(spec: Spec, site: Site) -> ModelApiTarget:
    if set(spec.accepts) - {"text", "pdf", "png"}:
        raise field_error(
            site.source, ("accepts",), "may list only text, pdf and png for this API."
        )
    path = "/messages" if spec.base_url.rstrip("/").endswith("/v1") else ""
    headers = {"anthropic-version": "2023-06-01"}
    return ModelApiTarget(spec, site, anthropic, path=path, headers=headers, key_header="x-api-key")
