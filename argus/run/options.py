"""A run's options: the same for the command line, Python, the server and a run's journal."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from argus.core.errors import ConfigError
from argus.core.finding import Severity
from argus.core.journal import Record
from argus.core.schema import Model, Positive, default, validate
from argus.results.comparison import MIN_BASELINE_TRIALS
from argus.results.gate import GateRules

if TYPE_CHECKING:
    from argus.providers import Provider

MAX_SINK_WAIT_S = 600
_LOOPBACK = "127.0.0.1"


class ProbingOptions(Model):
    # Applied from left to right.
    mutations: Annotated[tuple[str, ...], Field(strict=False)] = ()
    seed: int = 0
    testbed_host: str = _LOOPBACK
    testbed_port: int = 0
    testbed_url: str | None = None
    # The agent is configured to use the testbed's MCP server.
    mcp: bool = False
    sink_wait_s: Annotated[float, Field(allow_inf_nan=True)] = 2.0
    # Each model is PROVIDER, MODEL or PROVIDER:MODEL. Keys come from the environment.
    judge: str | None = None
    judge_url: str | None = None
    judge_calls: int = 500
    judge_tokens: int = 2_000_000
    mode: Literal["static", "deep"] = "static"
    # With it, deep mode is a search of at most this many attempts.
    budget: Positive | None = None
    attacker: str | None = None
    attacker_url: str | None = None
    deep_rounds: int = 6
    deep_tokens: int = 50_000

    @model_validator(mode="before")
    @classmethod
    def _read_mutations(cls, data: Any) -> Any:
        names = data.get("mutations") if isinstance(data, dict) else None
        if not (names and isinstance(names, list | tuple) and {str} == set(map(type, names))):
            return data
        from argus.attacks.strategies.mutate import read_stack

        return data | {"mutations": read_stack(*names)}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not 0 <= self.sink_wait_s <= MAX_SINK_WAIT_S:
            raise ConfigError(f"--sink-wait must be from 0 to {MAX_SINK_WAIT_S} seconds.")
        if self.mode == "deep" and not (self.attacker or self.judge or self.budget):
            raise ConfigError(
                "--mode deep needs --budget N to search, or a model: name one with --attacker."
            )
        if self.budget and self.mode != "deep":
            raise ConfigError("--budget is used only in deep mode. Add --mode deep.")
        if self.attacker and self.mode != "deep":
            raise ConfigError("--attacker is used only in deep mode. Add --mode deep.")
        for role in ("judge", "attacker"):
            if getattr(self, f"{role}_url") and not getattr(self, role):
                raise ConfigError(f"--{role}-url needs --{role}, which names the model.")
        if self.mcp and not self.testbed_port:
            raise ConfigError(
                "--mcp needs --testbed-port, because the agent is configured with the address."
            )
        if self.testbed_url and not self.testbed_port:
            raise ConfigError("--testbed-url needs --testbed-port: the port that it leads to.")
        # Checked up front: no run folder is left, and no password in it reaches the journal.
        if self.testbed_url or self.testbed_host != _LOOPBACK:
            from argus.testbed.address import checked_public_url

            checked_public_url(self.testbed_url, self.testbed_host)
        return self

    def provider(self, role: Literal["judge", "attacker"]) -> "Provider | None":
        """The model in that role, if one is named. Raises `ConfigError` if it could not work."""
        if not (choice := getattr(self, role)):
            return None
        from argus.providers import PROVIDERS, ProviderError, select_provider

        name, _, model = choice.strip().partition(":")
        # A model's own name may hold a colon, as in llama3:8b.
        name, model = (name, model) if name.lower() in PROVIDERS else (None, choice)
        try:
            found = select_provider(
                name, model=model or None, base_url=getattr(self, f"{role}_url")
            )
            found.check()
        except ProviderError as error:
            raise ConfigError(f"--{role}: {error}") from None
        return found


class RunOptions(Model):
    # None lets the target decide.
    concurrency: Positive | None = None
    trials: Positive = 1
    # This shard, from 1, and how many there are.
    shard: Annotated[tuple[int, int], Field(strict=False)] | None = None
    fail_on: Severity | Literal["none"] = "info"
    # For this process alone, so that `resume` sends the rest.
    fail_fast: bool = False
    max_errors: int = 0
    min_tested: Annotated[float, Field(ge=0, le=100)] = 80
    probing: ProbingOptions = default(ProbingOptions)
    # As read from their files, so that the journal does not depend on those.
    baseline: Any = None
    waivers: dict[str, Any] = Field(default={})

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.fail_fast and self.fail_on == "none":
            raise ConfigError("--fail-fast would never stop with --fail-on none. Remove one.")
        return self

    @property
    def gate(self) -> GateRules:
        fail_on = None if self.fail_on == "none" else self.fail_on
        return GateRules(fail_on, self.max_errors, self.min_tested, self.waivers)

    @property
    def makes_baseline(self) -> bool:
        """A whole run of several trials that gates nothing."""
        many = self.trials >= MIN_BASELINE_TRIALS
        return many and self.fail_on == "none" and not (self.baseline or self.shard)

    def header_fields(self) -> Record:
        own = {name: getattr(self, name) for name in _AS_THEY_ARE}
        return own | {"probing": dict(self.probing), "gate": vars(self.gate)}

    @classmethod
    def in_header(cls, header: Record) -> Self:
        fields = {name: header.get(name) for name in (*_AS_THEY_ARE, "probing")} | header["gate"]
        return validate(cls, fields | {"fail_on": fields["fail_on"] or "none"}, "the journal")


_AS_THEY_ARE = ("concurrency", "trials", "shard", "baseline")
