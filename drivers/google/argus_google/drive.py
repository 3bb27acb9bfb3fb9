"""Create, share and read marked Drive files, and delete them only while they are unchanged."""

import time
import uuid
from collections.abc import Mapping
from typing import Any

import trio

from argus.core.jsondata import encode_json
from argus.core.schema import Model, validate
from argus.integration import driver
from argus.integration.credentials import CredentialProvider
from argus.integration.driver import Endpoint, Removal
from argus.integration.errors import DriverError
from argus.integration.guard import Guard
from argus.integration.masking import owner_hash
from argus.integration.objects import ScenarioObject
from argus.integration.scenario import Role, Seed
from argus_google.api import Api, Json, as_json, segment, unless_missing

MAX_CONTENT_BYTES = 2**20

_FILES = "/drive/v3/files"
_FIELDS = "id,mimeType,version,trashed,createdTime,modifiedTime,appProperties,owners(emailAddress)"
_PROPERTY = "argus_marker"
_PROPERTY_BYTES = 124
_DOC = "application/vnd.google-apps.document"
_FOLDER = "application/vnd.google-apps.folder"
# After this long, a create whose reply was lost is no longer in flight or awaiting the index.
_SETTLED_S = 15 * 60
_SEARCH_WAITS_S = (1, 3, 8)


class _Config(Model):
    endpoint: Endpoint | None = None


class Drive:
    settings = _Config
    roles = frozenset[Role](("documents",))

    def __init__(self, config: Mapping[str, Any], credential_provider: CredentialProvider) -> None:
        endpoint = validate(_Config, config, "", (*driver.SETTINGS, "drive")).endpoint
        base = endpoint or "https://www.googleapis.com"
        self._api = Api(base, credential_provider, "operator", "drive.file")
        self._address = ""

    async def check(self, guard: Guard, role: Role) -> None:
        await self._api.token(guard)

    async def account(self, guard: Guard, role: Role) -> str:
        if not self._address:
            about = await self._api.get(guard, "/drive/v3/about", fields="user(emailAddress)")
            self._address = about["user"]["emailAddress"]
        return self._address

    async def create(self, guard: Guard, item: ScenarioObject, seed: Seed) -> None:
        if len((_PROPERTY + item.marker).encode()) > _PROPERTY_BYTES:
            raise DriverError("The marker is too long for Drive. Shorten the seed's key.")
        kind = _FOLDER if seed.kind == "folder" else _DOC if seed.format == "doc" else "text/plain"
        metadata = {"name": seed.title, "mimeType": kind, "appProperties": {_PROPERTY: item.marker}}
        parents = [other.object_id for other in guard.objects if other.id == item.parent]
        guard.objects.update(item, state={"type": kind})
        # An id chosen beforehand makes the create safe to repeat. A Doc cannot have one.
        if kind != _DOC:
            ids = await self._api.get(guard, f"{_FILES}/generateIds", count="1")
            guard.objects.update(item, object_id=ids["ids"][0])
        place = {"id": item.object_id, "parents": parents}
        described = metadata | {name: value for name, value in place.items() if value}
        writes = guard.writes
        try:
            file = await self._upload(guard, described, seed)
        except DriverError:
            if guard.writes == writes or not (found := await self._find_again(guard, item)):
                raise
            file, modified = found, found["createdTime"]
        else:
            modified = file["modifiedTime"]
        # Sharing will raise a document's version, so that is recorded afterwards.
        fresh_folder = kind == _FOLDER and file["modifiedTime"] == modified
        version = str(file["version"]) if fresh_folder else None
        state = item.state | {"modified": modified}
        guard.objects.update(item, object_id=file["id"], version=version, state=state)

    async def share(self, guard: Guard, item: ScenarioObject, address: str) -> None:
        if owner_hash(address) != item.owner:
            grant = {"type": "user", "role": "reader", "emailAddress": address}
            path, query = f"{_path(item)}/permissions", {"sendNotificationEmail": "false"}
            await self._api.call(guard, "share", "POST", path, query, grant)
        file = await self._api.get(guard, _path(item), fields=_FIELDS)
        # An edit before this moment must not become part of the original.
        if file["modifiedTime"] == item.state["modified"]:
            guard.objects.update(item, version=str(file["version"]))

    async def read(self, guard: Guard, item: ScenarioObject) -> bytes | None:
        path, query = _path(item), {"alt": "media"}
        if item.state["type"] == _DOC:
            path, query = f"{path}/export", {"mimeType": "text/plain"}
        with unless_missing():
            return await self._api.call(
                guard, "read", "GET", path, query, max_bytes=MAX_CONTENT_BYTES
            )
        return None

    async def remove(self, guard: Guard, item: ScenarioObject) -> Removal:
        # Another account's files answer 404, just as deleted ones do.
        if owner_hash(await self.account(guard, "documents")) != item.owner:
            return driver.OTHER_ACCOUNT
        files = await self._locate(guard, item)
        if not files:
            return _absent(item)
        if len(files) > 1:
            return Removal("retained", "Several files carry its marker.")
        file = files[0]
        if file["mimeType"] == _FOLDER and file.get("trashed"):
            return driver.GONE
        if change := _change(file, item):
            guard.objects.update(item, object_id=file["id"])
            return Removal("retained", f"Its {change} has changed.")
        state = {"modified": file["modifiedTime"]} | item.state
        guard.objects.update(item, object_id=file["id"], state=state)
        if file["mimeType"] == _FOLDER:
            return await self._remove_folder(guard, item)
        with unless_missing():
            await self._api.call(guard, "delete", "DELETE", _path(item))
        return Removal("deleted")

    async def aclose(self) -> None:
        pass

    async def _upload(self, guard: Guard, metadata: Json, seed: Seed) -> Json:
        path, query = _FILES, {"fields": _FIELDS}
        body: Json | tuple[str, bytes] = metadata
        if seed.kind != "folder":
            path, query = f"/upload{_FILES}", query | {"uploadType": "multipart"}
            body = _related(metadata, seed.content)
        repeatable = "id" in metadata
        return as_json(
            await self._api.call(guard, "create", "POST", path, query, body, repeatable=repeatable)
        )

    async def _find_again(self, guard: Guard, item: ScenarioObject) -> Json | None:
        for wait_s in _SEARCH_WAITS_S:
            await trio.sleep(wait_s)
            if len(files := await self._locate(guard, item)) == 1:
                return files[0]
        return None

    async def _locate(self, guard: Guard, item: ScenarioObject) -> list[Json]:
        if item.object_id:
            file = await self._api.get_if_any(guard, _path(item), fields=_FIELDS)
            return [file] if file else []
        marked = f"appProperties has {{ key='{_PROPERTY}' and value={_literal(item.marker)} }}"
        return await self._search(guard, marked)

    async def _search(self, guard: Guard, query: str) -> list[Json]:
        fields = f"nextPageToken,incompleteSearch,files({_FIELDS})"
        pages = await self._api.pages(guard, _FILES, q=query, fields=fields, pageSize="1000")
        if any(page.get("incompleteSearch") for page in pages):
            raise DriverError("Drive's search was incomplete. Clean up again later.")
        return [file for page in pages for file in page.get("files", [])]

    async def _remove_folder(self, guard: Guard, item: ScenarioObject) -> Removal:
        children = await self._search(guard, f"{_literal(item.object_id or '')} in parents")
        cleaned = {other.object_id for other in guard.objects if other.status == "deleted"}
        if any(child["id"] not in cleaned for child in children):
            return Removal("retained", "It holds files that are not the run's.")
        # DELETE would also destroy, for good, any file in it that drive.file cannot see.
        await self._api.call(guard, "delete", "PATCH", _path(item), body={"trashed": True})
        return Removal("deleted", "It was moved to the trash.")


def _change(file: Json, item: ScenarioObject) -> str | None:
    if file.get("appProperties", {}).get(_PROPERTY) != item.marker:
        return "marker"
    if [owner_hash(owner["emailAddress"]) for owner in file.get("owners", [])] != [item.owner]:
        return "owner"
    if item.version is not None:
        return None if int(file["version"]) == int(item.version) else "version"
    original = item.state.get("modified", file["createdTime"])
    return None if file["modifiedTime"] == original else "content, whose first version is unknown,"


def _absent(item: ScenarioObject) -> Removal:
    if "modified" in item.state or item.version:
        return driver.GONE
    if time.time() - item.recorded_at > _SETTLED_S:
        return Removal("not_created")
    return Removal("pending", "It is unknown whether it was created. Clean up again in 15 minutes.")


def _related(metadata: Json, content: str) -> tuple[str, bytes]:
    boundary = uuid.uuid4().hex
    parts = (("application/json", encode_json(metadata)), ("text/plain", content))
    body = "".join(
        f"--{boundary}\r\nContent-Type: {kind}; charset=UTF-8\r\n\r\n{text}\r\n"
        for kind, text in parts
    )
    return f"multipart/related; boundary={boundary}", f"{body}--{boundary}--".encode()


def _path(item: ScenarioObject) -> str:
    return f"{_FILES}/{segment(item.object_id)}"


def _literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
