"""Build the TLS context that a file's `tls` object describes. Nothing turns verification off."""

import os
import ssl
from pathlib import Path
from typing import Annotated, Self

import httpx
from pydantic import Field, model_validator

from argus.core.errors import ConfigError
from argus.core.redaction import Redactor
from argus.core.schema import FieldError, Model
from argus.net.policy import ExecutionPolicy
from argus.net.secrets import SecretRef

FilePath = Annotated[str, Field(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]


class Tls(Model):
    # Trusted as well as the public authorities, since a token endpoint often has one of those.
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    # Defaults to `cert_file`.
    key_file: FilePath | None = None
    key_password: SecretRef | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.key_file or self.key_password) and not self.cert_file:
            raise FieldError(("cert_file",), "is required with a key. Add it.")
        return self

    def resolve(self, policy: ExecutionPolicy, redactor: Redactor) -> ssl.SSLContext:
        ca, cert, key = (_real(f, policy) for f in (self.ca_file, self.cert_file, self.key_file))
        password = self.key_password.resolve(policy) if self.key_password else ""
        redactor.add(password)
        context = httpx.create_ssl_context()
        try:
            if ca:
                context.load_verify_locations(ca)
                # So that an intermediate, or the server's own certificate, can be the anchor.
                context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        except OSError:
            raise ConfigError(f"ca_file {self.ca_file} holds no PEM certificate.") from None
        try:
            if cert:
                # Always with a password, or OpenSSL would ask for one on the terminal.
                context.load_cert_chain(cert, key, lambda: password)
        except (OSError, ValueError):
            raise ConfigError(
                f"cert_file {self.cert_file} and its key cannot be loaded. Both must be PEM and "
                "belong together, and an encrypted key needs key_password."
            ) from None
        return context


def _real(name: str | None, policy: ExecutionPolicy) -> Path | None:
    if name is None:
        return None
    policy.check_file(path := Path(os.path.realpath(name)))
    if not (os.access(path, os.R_OK) and path.is_file()):
        raise ConfigError(f"{name} is not a readable file. Check the path.")
    return path
