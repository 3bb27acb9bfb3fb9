"""Check the address that agents are given for the testbed. No I/O."""

from argus.core.errors import ConfigError
from argus.net.urls import check_base_url


def checked_public_url(public_url: str | None, host: str) -> str | None:
    if not public_url:
        if host in ("", "0.0.0.0", "::"):
            raise ConfigError(
                "The testbed listens on every address, so it cannot tell which one the agent "
                "should use. Give its public URL too, with --testbed-url."
            )
        return None
    try:
        return check_base_url(public_url)
    except ValueError as error:
        raise ConfigError(f"--testbed-url {error}") from None
