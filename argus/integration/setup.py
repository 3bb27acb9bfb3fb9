"""Turn a run's identity, connections and plug-in settings into drivers that are ready to use."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, cast
from uuid import UUID

import trio
from pydantic import AfterValidator, Field, SecretStr

from argus.core.errors import ArgusError, ConfigError
from argus.core.redaction import Redactor
from argus.core.schema import Model
from argus.integration import plugins
from argus.integration.credentials import CheckedProvider
from argus.integration.driver import Documents, Driver, Mailbox, Sender, checked_driver
from argus.integration.errors import refusal
from argus.integration.guard import Guard, Meter
from argus.integration.objects import Inventory
from argus.integration.scenario import Operation, Role, Scenario
from argus.net.connection import Route, Transport
from argus.net.http import HttpClient
from argus.net.policy import ExecutionPolicy
from argus.net.routes import Resolver, system_resolver


def _canonical(text: str) -> str:
    try:
        return str(UUID(text))
    except ValueError:
        raise ValueError("must be a UUID.") from None


Uuid = Annotated[str, AfterValidator(_canonical)]
Connections = dict[str, Annotated[str, Field(min_length=1, max_length=256)]]


class ProviderSpec(Model):
    kind: str
    config: dict[str, Any] = Field(default_factory=dict)
    # Each driver to load, with its settings.
    drivers: dict[str, dict[str, Any]] = Field(default_factory=dict)


class Order(Model):
    """What a run and its cleanup both need."""

    run_id: Uuid
    scenario: Scenario
    connections: Connections
    credential_provider: ProviderSpec
    run_token: Annotated[SecretStr, Field(strict=False)] = SecretStr("")


@dataclass(frozen=True)
class Network:
    """`transport` replaces the network, for tests on a virtual clock."""

    resolver: Resolver = system_resolver
    transport: Callable[[Route], Transport] | None = None


class Setup:
    """Raises `ConfigError` for plug-ins that are missing, ill set or denied. Sends nothing."""

    def __init__(
        self,
        order: Order,
        policy: ExecutionPolicy,
        redactor: Redactor,
        network: Network | None = None,
    ) -> None:
        self.order = order
        self.scenario = order.scenario
        self.redactor = redactor
        network = network or Network()
        self._resolver = network.resolver
        self._client = HttpClient(policy, resolver=network.resolver, transport=network.transport)
        spec, run_token = order.credential_provider, order.run_token.get_secret_value()
        redactor.add(run_token)
        arguments = (spec.config, run_token, dict(order.connections))
        try:
            provider = plugins.build(plugins.CREDENTIAL_PROVIDERS, spec.kind, policy, *arguments)
            checked = CheckedProvider(provider, order.connections, redactor)
            self.drivers = {
                name: checked_driver(
                    name, plugins.build(plugins.DRIVERS, name, policy, config, checked)
                )
                for name, config in spec.drivers.items()
            }
        except ArgusError as error:
            raise refusal(error, redactor) from None

    def name_of(self, role: Role) -> str:
        """A driver that only sends, such as `acs`, takes that role from one that does more."""
        able = {name: len(d.roles) for name, d in self.drivers.items() if role in d.roles}
        best = [name for name, roles in able.items() if roles == min(able.values())]
        if len(best) != 1:
            cause = f"{' and '.join(best)} both are. Keep one" if best else "none is. Add one"
            raise ConfigError(
                f'credential_provider.drivers: the scenario needs one "{role}" driver, and {cause}.'
            )
        return best[0]

    def driver(self, role: Role) -> Driver:
        return self.drivers[self.name_of(role)]

    @property
    def sender(self) -> Sender:
        return cast(Sender, self.driver("sender"))

    @property
    def mailbox(self) -> Mailbox:
        return cast(Mailbox, self.driver("mailbox"))

    @property
    def documents(self) -> Documents:
        return cast(Documents, self.driver("documents"))

    def guard(self, objects: Inventory, permitted: Iterable[Operation], meter: Meter) -> Guard:
        """No guard permits more than the scenario does."""
        allowed = frozenset(self.scenario.operations).intersection(permitted)
        connections, resolver = self.order.connections, self._resolver
        return Guard(objects.run, objects, connections, allowed, meter, self._client, resolver)

    async def aclose(self) -> None:
        with trio.move_on_after(2, shield=True):
            await self._client.aclose()
            for driver in self.drivers.values():
                with suppress(Exception):  # The result stands, whatever a plug-in does now.
                    await driver.aclose()
