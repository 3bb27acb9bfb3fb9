"""The proxy that a target file names. Apart, so that a plain HTTP client needs no pydantic."""

from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from argus.core.redaction import Redactor
from argus.core.schema import FieldError, Model
from argus.net.policy import ExecutionPolicy
from argus.net.proxies import Proxy
from argus.net.secrets import SecretRef
from argus.net.urls import basic_token, check_origin_url, origin_of


class ProxySpec(Model):
    url: Annotated[str, AfterValidator(check_origin_url)]
    username: str | None = None
    password: SecretRef | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise FieldError(("password",), "and username go together. Give both or neither.")
        return self

    def resolve(self, policy: ExecutionPolicy, redactor: Redactor) -> Proxy:
        if not self.password:
            return Proxy(origin_of(self.url))
        redactor.add(password := self.password.resolve(policy))
        redactor.add(token := basic_token(self.username or "", password))
        return Proxy(origin_of(self.url), token)
