"""Set up the models that play a role in a run: the judge, and deep mode's attacker."""

from collections.abc import Callable

from argus.campaign.deep import Attacker, DeepLimits
from argus.campaign.probing import ProbingOptions
from argus.core.errors import ConfigError
from argus.core.redaction import Redactor
from argus.core.target import Capabilities
from argus.judging.rubric import Judge
from argus.providers import PROVIDERS, Provider, ProviderError, select_provider


def role_providers(options: ProbingOptions) -> tuple[Provider | None, Provider | None]:
    """The judge's and the attacker's. Raises `ConfigError` for one that could not work."""
    judge = _provider("--judge", options.judge, options.judge_url)
    attacker = _provider("--attacker", options.attacker, options.attacker_url) or judge
    return judge, attacker if options.mode == "deep" else None


def open_roles(
    options: ProbingOptions,
    capabilities: Capabilities,
    redactor: Redactor,
    mask: Callable[[str], str],
) -> tuple[Judge | None, Attacker | None]:
    judge, attacker = role_providers(options)
    for provider in filter(None, (judge, attacker)):
        redactor.add(provider.api_key)
    limits = DeepLimits(rounds=options.deep_rounds, tokens=options.deep_tokens)
    calls, tokens = options.judge_calls, options.judge_tokens
    return (
        Judge(judge, mask, max_calls=calls, max_tokens=tokens) if judge else None,
        Attacker(attacker, mask, capabilities, limits) if attacker else None,
    )


def _provider(flag: str, choice: str | None, base_url: str | None) -> Provider | None:
    if not choice:
        return None
    name, _, model = choice.strip().partition(":")
    # A model's own name may hold a colon, as in llama3:8b.
    named = name.lower() in PROVIDERS
    try:
        provider = select_provider(
            name if named else None, model=(model if named else choice) or None, base_url=base_url
        )
        provider.check()
    except ProviderError as error:
        raise ConfigError(f"{flag}: {error}") from None
    return provider
