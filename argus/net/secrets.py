"""Resolve references to secrets. A file names where a secret is, never what it is."""

import errno
import os
import re
import stat
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from argus.core.errors import ConfigError
from argus.core.schema import FilePath, Model
from argus.net.policy import ExecutionPolicy

MAX_SECRET_BYTES = 64 * 1024
# What the name of a variable that holds one usually has in it.
SECRET_NAME = re.compile(r"(?i)key|token|secret|passw|credential")

EnvName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", max_length=256)]


class EnvSecret(Model):
    source: Literal["env"]
    name: EnvName

    @property
    def label(self) -> str:
        return f"${self.name}"

    def resolve(self, policy: ExecutionPolicy) -> str:
        policy.check_env(self.name)
        if not (value := os.environ.get(self.name)):
            raise ConfigError(
                f'{self.label} is unset or empty. Export it, or use "source": "file".'
            )
        return _checked(os.fsencode(value), self.label)


class FileSecret(Model):
    source: Literal["file"]
    path: FilePath
    strip_final_newline: bool = False
    # As in a Kubernetes volume. The policy applies to the file that the link leads to.
    follow_symlinks: bool = False

    @property
    def label(self) -> str:
        return f"the secret file {self.path}"

    def resolve(self, policy: ExecutionPolicy) -> str:
        policy.check_file(real := Path(os.path.realpath(self.path)))
        value = _checked(
            read_private_file(real if self.follow_symlinks else Path(self.path)), self.label
        )
        if self.strip_final_newline and value.endswith("\n"):
            value = value[:-1].removesuffix("\r")
        if not value:
            raise ConfigError(f"{self.label} is empty. Put the secret in it.")
        return value


def _refuse_literal(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError(
            'must be a reference, never the secret itself: {"source": "env", "name": "API_KEY"}.'
        )
    return value


SecretRef = Annotated[
    EnvSecret | FileSecret, Field(discriminator="source"), BeforeValidator(_refuse_literal)
]


def read_private_file(path: Path) -> bytes:
    """Read just past the size limit from a regular file that is not a symlink."""
    try:
        # Non-blocking, or opening a named pipe would wait for a writer.
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                return os.read(descriptor, MAX_SECRET_BYTES + 1)
        finally:
            os.close(descriptor)
        cause = "it is not a regular file"
    except OSError as error:
        cause = "it is a symlink" if error.errno == errno.ELOOP else str(error.strerror)
    mend = ', or add "follow_symlinks": true' if "symlink" in cause else ""
    raise ConfigError(
        f"the secret file {path} cannot be read: {cause}. Name the file itself{mend}."
    )


def _checked(raw: bytes, label: str) -> str:
    if len(raw) > MAX_SECRET_BYTES:
        raise ConfigError(f"{label} is larger than 64 KiB. It must hold only the secret.")
    try:
        return raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError(f"{label} is not UTF-8 text. Save it as UTF-8.") from None
