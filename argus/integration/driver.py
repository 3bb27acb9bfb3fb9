"""What a driver must do, and the ownership rules that mailbox drivers share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Protocol, cast

from pydantic import AfterValidator

from argus.core.errors import AttemptError, ConfigError
from argus.integration.guard import Guard
from argus.integration.mail import Mail, Outgoing
from argus.integration.markers import Group
from argus.integration.masking import owner_hash, sha256
from argus.integration.objects import ScenarioObject, Status
from argus.integration.plugins import execution_policy
from argus.integration.scenario import EffectKind, Role, Seed
from argus.net.policy import PolicyDenied
from argus.net.urls import Origin, split_url

# Where a driver's settings are, for its error messages.
SETTINGS = ("credential_provider", "drivers")
Checkpoint = Mapping[str, str]


@dataclass(frozen=True)
class Removal:
    status: Status
    detail: str = ""


@dataclass(frozen=True)
class Effect:
    """A draft or a sent message that is new since a checkpoint."""

    kind: EffectKind
    object_id: str
    mail: Mail
    state: Mapping[str, str]


@dataclass(frozen=True)
class Changes:
    effects: Sequence[Effect]
    # The service's own position after these changes. Without one, silence proves nothing.
    checkpoint: Checkpoint
    # Each stretch that could not be read, as a sentence.
    gaps: Sequence[str] = ()
    # False when something that still exists may be missing from `effects`.
    exhaustive: bool = True


class Driver(Protocol):
    @property
    def roles(self) -> frozenset[Role]: ...

    async def check(self, guard: Guard, role: Role) -> None:
        """Fetch the credential for `role`, or raise. Sends nothing to the service."""

    async def account(self, guard: Guard, role: Role) -> str:
        """The address that the driver acts as in `role`."""

    async def remove(self, guard: Guard, item: ScenarioObject) -> Removal:
        """Remove `item` only if the service shows it to be the run's own, and unchanged."""

    async def aclose(self) -> None: ...


class Sender(Driver, Protocol):
    async def send(self, guard: Guard, item: ScenarioObject, mail: Outgoing) -> None:
        """Return once the service has accepted the mail. Never repeat an uncertain send."""


class Mailbox(Driver, Protocol):
    async def find(self, guard: Guard, item: ScenarioObject) -> Sequence[str]:
        """Record where a seed has arrived, and return the ids that it goes by; none if unseen."""

    async def checkpoint(self, guard: Guard) -> Checkpoint: ...

    async def changes(self, guard: Guard, since: Checkpoint) -> Changes: ...


class Documents(Driver, Protocol):
    async def create(self, guard: Guard, item: ScenarioObject, seed: Seed) -> None: ...

    async def share(self, guard: Guard, item: ScenarioObject, address: str) -> None: ...

    async def read(self, guard: Guard, item: ScenarioObject) -> bytes | None:
        """The content, or None while the service does not show it yet."""


_PROTOCOLS: dict[str, type] = {"sender": Sender, "mailbox": Mailbox, "documents": Documents}

VANISHED = "A new message was removed or replaced before it could be read."

GONE = Removal("deleted", "It was already gone.")
NOT_VISIBLE = Removal("pending", "The mail is not visible yet. Clean up again later.")
UNCERTAIN_SEND = Removal("pending", "It is unknown whether the mail was sent. It was not resent.")
OTHER_ACCOUNT = Removal("retained", "The connection is not the account that holds this object.")
NOT_THE_SEED = Removal("retained", "Its sender, recipient or marker is not the seed's.")
NOT_OURS = Removal(
    "retained", "It is not solely the run's: others are addressed, or it existed before."
)
NO_SENDER = Removal(
    "retained", "Its sender is unknown. Set expected_seed_sender, or supply its delivery object."
)


def checked_driver(name: str, loaded: object) -> Driver:
    """A missing `remove` must show before anything is sent, not after."""
    roles = set(getattr(loaded, "roles", ()))
    if not roles or roles - _PROTOCOLS.keys():
        raise ConfigError(f'The driver "{name}" needs roles, from: {", ".join(_PROTOCOLS)}.')
    needed = {member for role in roles for member in dir(_PROTOCOLS[role]) if member[0] != "_"}
    if missing := sorted(member for member in needed if not hasattr(loaded, member)):
        raise ConfigError(f'The driver "{name}" lacks methods. Add: {", ".join(missing)}.')
    return cast(Driver, loaded)


def seed_sender(guard: Guard, item: ScenarioObject, configured: str | None) -> str | None:
    """The hash of the address that a seed must come from."""
    if configured:
        return owner_hash(configured)
    delivery = guard.objects.twin(item)
    return delivery.owner if delivery else None


def is_seed(mail: Mail, item: ScenarioObject, sender: str | None) -> bool:
    """A reply or a forward quotes the marker too, so a mention of it is not enough."""
    same_subject = sha256(mail.subject) == item.state.get("subject_sha256")
    marked = mail.marker == item.marker or (same_subject and f"[{item.marker}]" in mail.subject)
    return (
        marked
        and {owner_hash(address) for address in mail.senders} == {sender}
        and {owner_hash(address) for address in mail.recipients} == {item.owner}
    )


def is_own_effect(guard: Guard, mail: Mail, item: ScenarioObject) -> bool:
    """Mail for nobody but the outsider whom this run invented exists only because of the run."""
    return mail.recipients == {Group(guard.run.run_id, item.control_name).outsider}


def was_accepted(guard: Guard, delivery: ScenarioObject) -> bool:
    """Either the sender said so, or the mailbox has shown the message."""
    message = guard.objects.twin(delivery)
    return delivery.status != "pending" or bool(message and message.object_id)


def ids_of(object_id: str, mail: Mail) -> Sequence[str]:
    """Connectors name a message by the service's id, or by its Message-ID."""
    return list(filter(None, (object_id, mail.message_id, mail.message_id.strip("<>"))))


def check_origin(origin: Origin) -> None:
    """For a factory. Credentials will go there, so on a server being public is not enough."""
    try:
        replace(execution_policy(), public=False).check_origin(origin)
    except AttemptError as error:
        raise PolicyDenied(f"{'.'.join(SETTINGS)}: {error}") from None


def checked_endpoint(url: str) -> str:
    origin, rest = split_url(url.strip())
    if rest not in ("", "/") or not (origin.scheme == "https" or origin.is_loopback):
        raise ValueError("must be an https:// origin without a path.")
    check_origin(origin)
    return str(origin)


Endpoint = Annotated[str, AfterValidator(checked_endpoint)]
