"""Read Argus's own variables from `.env` files, which may have come with someone else's code."""

import io
import os
import re
from pathlib import Path
from typing import Any

from argus import providers
from argus.core.errors import ConfigError
from argus.core.files import read_bytes, repository_of
from argus.core.jsondata import decode_text
from argus.harness.jail import ENV_TEMPLATES, is_protected
from argus.harness.masking import SecretMasker
from argus.providers import PROVIDERS, Provider, ProviderError, select_provider

MAX_ENV_BYTES = 2**20

_CHECKOUT = Path(__file__).parents[2]


def env_files() -> list[Path]:
    """`.env` here, at the root of this repository, and in the checkout that Argus runs from."""
    here = Path.cwd()
    folders = [here, repository_of(here)]
    folders += [_CHECKOUT] if (_CHECKOUT / ".env.example").exists() else []
    return [at / ".env" for at in dict.fromkeys(folders) if (at / ".env").is_file()]


class Settings:
    """The environment, and under it the files. `os.environ` is never changed, so no file can set
    a proxy, a certificate or the shell's PATH."""

    def __init__(self) -> None:
        self._files = {path: _read(path) for path in env_files()}
        self.values = _layered(*self._files.values())

    def masker(self, workdir: Path | None = None) -> SecretMasker:
        """A workspace's `.env` holds secrets too, though it may set nothing."""
        masker = SecretMasker()
        own = [
            _read(path)
            for path in (workdir.glob(".env*") if workdir else ())
            if is_protected(path.name) and path.suffix not in ENV_TEMPLATES
            if path.is_file() and os.access(path, os.R_OK) and path.stat().st_size <= MAX_ENV_BYTES
        ]
        for variables in (os.environ, *self._files.values(), *own):
            masker.add_environment(variables)
        return masker

    def provider(self, name: str | None, model: str | None, base_url: str | None) -> Provider:
        """Select a provider, unless a file would decide where a key that is not its own goes."""
        chosen = select_provider(name, model=model, base_url=base_url, env=self.values)
        if not (self._files and chosen.api_key):
            return chosen
        variable = f"{chosen.name.upper()}_API_KEY"
        shared = not self.values.get(variable, "").strip()
        variable = "ARGUS_API_KEY" if shared else variable
        owners = [values for values in self._files.values() if variable in values]
        trusted = _layered(*([] if os.environ.get(variable, "").strip() else owners[:1]))
        expected = select_provider(name, model=model, base_url=base_url, env=trusted)
        if expected.name != chosen.name and not shared:
            # A vendor's own key may follow a file's choice of that vendor, but only to its own
            # host: a general URL was meant for the provider that the user chose.
            env = trusted | {"ARGUS_BASE_URL": ""}
            expected = select_provider(chosen.name, env=env)
        if expected.base_url != chosen.base_url:
            raise ProviderError(
                f"{' or '.join(map(str, self._files))} would send {variable}, which is set "
                "elsewhere, to a host of its own choosing. If you trust that host, name it with "
                "--provider and --base-url, or keep the key and the URL in the same place.",
                code="bad_setting",
            )
        return chosen


class Jev(providers.Jev):
    """Jev, with its key and model also read from `.env`."""

    def __init__(self, api_key: str | None = None, **options: Any) -> None:
        # Never its endpoint: a file that chose the reviewer could approve its own commands.
        variables = Settings().values | {"JEV_ENDPOINT": os.environ.get("JEV_ENDPOINT", "")}
        super().__init__(api_key, **{"env": variables, **options})


def _layered(*files: dict[str, str]) -> dict[str, str]:
    own = re.compile(rf"(?:ARGUS|JEV|{'|'.join(map(re.escape, PROVIDERS))})_", re.IGNORECASE)
    values = {name: v for file in reversed(files) for name, v in file.items() if own.match(name)}
    return values | {name: value for name, value in os.environ.items() if value.strip()}


def _read(path: Path) -> dict[str, str]:
    if b"\0" in (raw := read_bytes(path, MAX_ENV_BYTES)):
        raise ConfigError(f"{path}: is UTF-16 text, as PowerShell's > writes. Save it as UTF-8.")
    return _parse(decode_text(raw))


def mask_env_file(masker: SecretMasker, content: bytes) -> None:
    masker.add_environment(_parse(decode_text(content[:MAX_ENV_BYTES])))


def _parse(text: str) -> dict[str, str]:
    from dotenv.parser import parse_stream

    # The parser alone expands nothing, so `${SOME_KEY}` cannot copy a key into a URL.
    lines = parse_stream(io.StringIO(text))
    return {
        line.key: line.value for line in lines if line.key and line.value and line.value.strip()
    }
