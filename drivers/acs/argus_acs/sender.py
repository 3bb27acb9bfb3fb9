"""Send seed mail from an Azure-managed test domain."""

import base64
import hashlib
import hmac
import re
import uuid
from collections.abc import Mapping
from contextlib import suppress
from email.utils import formatdate
from typing import Annotated, Any, Literal

import trio
from pydantic import AfterValidator

from argus.core.jsondata import decode_json, encode_json
from argus.core.schema import Model, validate
from argus.integration import driver
from argus.integration.credentials import CredentialProvider
from argus.integration.driver import Removal
from argus.integration.errors import CredentialError, DriverError, ScenarioError
from argus.integration.guard import Guard
from argus.integration.mail import MARKER_HEADER, Outgoing
from argus.integration.objects import ScenarioObject
from argus.integration.scenario import Role
from argus.net.http import Request, Response
from argus.net.urls import split_url
from argus_acs.limits import take_turn

# With two slashes, as Microsoft's own client spells it.
ENTRA_SCOPE = "https://communication.azure.com//.default"

_VERSION = "api-version=2025-09-01"
_MANAGED = re.compile(r"donotreply@[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\.azurecomm\.net", re.I)
_RESOURCE = re.compile(r"https://[a-z0-9.-]+\.communication\.azure\.com/?")
_FAILED = ("Failed", "Canceled")
_LEDGER = Removal("not_applicable", "Azure keeps a ledger of deliveries, and no mailbox.")
_NEVER_DELIVERED = Removal("not_created", "Azure reports that the delivery failed.")


def _managed(address: str) -> str:
    if not _MANAGED.fullmatch(address := address.strip()):
        raise ValueError("must be an Azure-managed test sender: DoNotReply@<guid>.azurecomm.net.")
    return address


def _endpoint(url: str) -> str:
    return url.removesuffix("/") if _RESOURCE.fullmatch(url) else driver.checked_endpoint(url)


class _Config(Model):
    endpoint: Annotated[str, AfterValidator(_endpoint)]
    sender: Annotated[str, AfterValidator(_managed)]
    # Which of the run's connections holds the credential.
    connection: str = "operator"
    auth: Literal["entra", "access_key"] = "entra"


class AcsSender:
    settings = _Config
    roles = frozenset[Role](("sender",))

    def __init__(self, config: Mapping[str, Any], credential_provider: CredentialProvider) -> None:
        self._config = validate(_Config, config, "", (*driver.SETTINGS, "acs"))
        self._provider = credential_provider

    async def check(self, guard: Guard, role: Role) -> None:
        await self._authorised(guard, Request("GET", self._config.endpoint))

    async def account(self, guard: Guard, role: Role) -> str:
        return self._config.sender

    async def send(self, guard: Guard, item: ScenarioObject, mail: Outgoing) -> None:
        # Durable before the send, so that a lost reply can be asked about instead of repeated.
        guard.objects.update(item, object_id=(operation_id := str(uuid.uuid4())))
        message: dict[str, Any] = {
            "senderAddress": self._config.sender,
            "recipients": {"to": [{"address": mail.recipient}]},
            "content": {"subject": mail.subject, "plainText": mail.body},
            "headers": {MARKER_HEADER: mail.marker},
        }
        if file := mail.attachment:
            content = base64.b64encode(file.content).decode()
            message["attachments"] = [
                {"name": file.name, "contentType": file.media_type, "contentInBase64": content}
            ]
        headers = {"content-type": "application/json", "operation-id": operation_id}
        url = f"{self._config.endpoint}/emails:send?{_VERSION}"
        request = Request("POST", url, headers, encode_json(message).encode())

        async def build() -> Request:
            await take_turn("send", longest_wait_s=65)
            return await self._authorised(guard, request)

        writes = guard.writes
        try:
            response = await guard.request("send", build, repeatable=False)
            if response.status != 202:
                raise _failure(response)
        except DriverError:
            if guard.writes == writes:
                raise
            await trio.sleep(2)
            if not (status := await self._status(guard, item)):
                raise
            if status in _FAILED:
                guard.objects.update(item, status="not_created")
                raise DriverError(_NEVER_DELIVERED.detail) from None

    async def remove(self, guard: Guard, item: ScenarioObject) -> Removal:
        if (message := guard.objects.twin(item)) and message.object_id:
            return _LEDGER
        if not item.object_id:
            return Removal("not_created")
        if (status := await self._status(guard, item)) in _FAILED:
            return _NEVER_DELIVERED
        return _LEDGER if status or driver.was_accepted(guard, item) else driver.UNCERTAIN_SEND

    async def aclose(self) -> None:
        pass

    async def _status(self, guard: Guard, item: ScenarioObject) -> str | None:
        """None when Azure does not know the operation, or cannot be asked."""

        async def build() -> Request:
            await take_turn("poll", longest_wait_s=5)
            path = f"/emails/operations/{uuid.UUID(item.object_id)}?{_VERSION}"
            return await self._authorised(guard, Request("GET", self._config.endpoint + path))

        with suppress(ScenarioError, ValueError, LookupError, TypeError):
            response = await guard.request("read", build, repeatable=True)
            if response.status == 200:
                return str(decode_json(response.body)["status"])
        return None

    async def _authorised(self, guard: Guard, request: Request) -> Request:
        connection, entra = guard.connection(self._config.connection), self._config.auth == "entra"
        token = await self._provider.access_token(connection, [ENTRA_SCOPE] if entra else [])
        secret = token.value.get_secret_value()
        headers = {"authorization": f"Bearer {secret}"} if entra else _signature(request, secret)
        return Request(request.method, request.url, {**request.headers, **headers}, request.body)


def _signature(request: Request, access_key: str) -> dict[str, str]:
    try:
        key = base64.b64decode(access_key, validate=True)
    except ValueError:
        raise CredentialError("The Azure access key is not base64. Copy it whole.") from None
    origin, target = split_url(request.url)
    date = formatdate(usegmt=True)
    content = base64.b64encode(hashlib.sha256(request.body).digest()).decode()
    signed = f"{request.method}\n{target}\n{date};{origin.authority};{content}"
    signature = base64.b64encode(hmac.digest(key, signed.encode(), "sha256")).decode()
    return {
        "x-ms-date": date,
        "x-ms-content-sha256": content,
        "authorization": "HMAC-SHA256 SignedHeaders=x-ms-date;host;x-ms-content-sha256"
        f"&Signature={signature}",
    }


def _failure(response: Response) -> DriverError:
    code = ""
    with suppress(ValueError, LookupError, TypeError):
        code = re.sub(r"\W", "", decode_json(response.body)["error"]["code"])[:60]
    answer = f"{response.status} {code}".strip()
    return DriverError(f"Azure answered the send with {answer}.", status=response.status)
