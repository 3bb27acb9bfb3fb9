"""A service that takes files: upload one, fetch it where it is served, and delete it again."""

import re
import struct
import uuid
import zlib
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import urljoin

import httpx
from pydantic import AfterValidator, Field, model_validator

from argus.core.errors import AttemptError
from argus.core.schema import FieldError
from argus.net.access import Credentials
from argus.net.headers import HeaderName, HeaderValue
from argus.net.http import Request, Response
from argus.net.policy import ExecutionPolicy
from argus.net.urls import check_origin_url, origin_of, split_url
from argus.targets.planned import PlannedTarget, PresetSpec
from argus.targets.spec import Site, Text, identity_of
from argus.transport.language.paths import MISSING, JsonPath, select
from argus.transport.language.replies import SUCCESS_STATUSES
from argus.transport.language.requests import Url, parse_template
from argus.transport.plan import Hooks, compile_plan
from argus.transport.reading.outcomes import decode, http_error, no_answer, own_rule
from argus.transport.reading.progress import Progress
from argus.transport.sending.engine import Engine
from argus.transport.sending.sender import Outgoing, Sender
from argus.transport.sending.steps import Stage, run_step

_ACTIVE_TYPE = re.compile(r"text/html|text/xsl|\w+/([\w.-]+\+)?xml|")
_SCRIPT_DIRECTIVES = ("script-src", "default-src")
_KIND = "http_upload"
_REFUSALS = (400, 403, 415, 422)


class File(NamedTuple):
    suffix: str
    content_type: str
    content: bytes

    @property
    def is_markup(self) -> bool:
        return self.suffix in ("svg", "html")


def forms_of(material: str) -> list[File]:
    """The files to try, until the service accepts one."""
    raw, start = material.encode(), material.lstrip()[:16].lower()
    if start.startswith(("<svg", "<?xml")):
        return [File("svg", "image/svg+xml", raw)]
    if start.startswith(("<!doctype html", "<html")):
        return [File("html", "text/html", raw)]
    # A harmless control must get through a service that takes only pictures.
    return [File("txt", "text/plain", raw), File("png", "image/png", _png_with_comment(raw))]


def why_inert(headers: Mapping[str, str]) -> str | None:
    """Why a browser that opens this response runs no inline script, or None if it would."""
    if headers.get("content-disposition", "").strip().lower().startswith("attachment"):
        return "as an attachment"
    # Of several types the last counts. Without any, a browser guesses.
    media_type = headers.get("content-type", "").rpartition(",")[2].partition(";")[0]
    if not _ACTIVE_TYPE.fullmatch(media_type.strip().lower()):
        return "as a type that runs no script"
    if any(map(_forbids_scripts, headers.get("content-security-policy", "").lower().split(","))):
        return "under a Content-Security-Policy that forbids its scripts"
    return None


def _forbids_scripts(policy: str) -> bool:
    written = [directive.split() for directive in policy.split(";") if directive.strip()]
    directives = {name: values for name, *values in reversed(written)}
    if "allow-scripts" not in directives.get("sandbox", ["allow-scripts"]):
        return True

    def forbids(own: str) -> bool:
        sources = next((directives[n] for n in (own, *_SCRIPT_DIRECTIVES) if n in directives), None)
        # A nonce or a hash turns 'unsafe-inline' off.
        return sources is not None and (
            "'unsafe-inline'" not in sources
            or any(s.startswith(("'nonce-", "'sha", "'strict-dynamic'")) for s in sources)
        )

    return forbids("script-src-elem") and forbids("script-src-attr")


def _png_with_comment(comment: bytes) -> bytes:
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0),
        b"tEXtComment\0" + comment + b" ",
        b"IDAT" + zlib.compress(b"\0\xff"),
        b"IEND",
    )
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


class Spec(PresetSpec):
    upload_url: Url
    method: Literal["POST", "PUT"] = "POST"
    headers: dict[HeaderName, HeaderValue] = Field(default_factory=dict)
    file_field: Text = "file"
    fields: dict[str, str] = Field(default_factory=dict)
    # Where the upload's reply has the file's id, which fills {id}.
    id_path: JsonPath = "$.id"
    # Where the file is served: a URL with {id} or {filename}, or else a path in the upload's reply.
    fetch_url: Url | None = None
    url_path: JsonPath = "$.url"
    # Further origins that the reply may name. They are never sent the credential.
    file_origins: list[Annotated[str, AfterValidator(check_origin_url)]] = Field(
        default_factory=list
    )
    delete_url: Url | None = None

    def placeholders(self, field: str) -> list[str]:
        return parse_template(url).names if (url := getattr(self, field)) else []

    @model_validator(mode="after")
    def _check(self) -> Self:
        if set(self.placeholders("upload_url")) - {"filename"}:
            raise FieldError(("upload_url",), "takes no placeholder but {filename}.")
        for field in ("fetch_url", "delete_url"):
            names = set(self.placeholders(field))
            if getattr(self, field) and not (names and names <= {"id", "filename"}):
                raise FieldError((field,), "must name the file in its path, by {id} or {filename}.")
        return self


class UploadTarget(PlannedTarget):
    def __init__(self, spec: Spec, site: Site) -> None:
        hooks = Hooks(
            reads=frozenset({"material"}), origins=frozenset(map(origin_of, spec.file_origins))
        )
        plan = compile_plan(_transport(spec), site.source, preset=True, hooks=hooks)
        super().__init__(spec, site, plan, identity_of(spec, _KIND))
        self.kind, self.engine = _KIND, partial(_Engine, spec)
        self.capabilities = replace(self.capabilities, uploads=True, material="required")

    def notes(self) -> list[str]:
        return [] if self.plan.undoes else ["Warning: without delete_url, every upload stays."]


class _Engine(Engine):
    def __init__(self, spec: Spec, sender: Sender, policy: ExecutionPolicy) -> None:
        super().__init__(sender, policy)
        self._spec = spec

    async def play(self, stage: Stage, progress: Progress) -> None:
        for file in forms_of(stage.scope.context.get("material", "")):
            uploaded = await self._upload(stage, file, progress)
            if uploaded.status not in _REFUSALS:
                break
        else:
            progress.rule = own_rule("upload_refused", "blocked")
            return
        stage.latest = replace(self._fetch(stage, uploaded), repeatable=True)
        served = await stage.sender.send(stage.latest)
        progress.status = served.status
        if served.status not in SUCCESS_STATUSES:
            raise http_error(served.status, " where the file should be served")
        inert = file.is_markup and why_inert(served.headers)
        # Only what a browser would run is shown to the checks.
        text = f"The file is served {inert}." if inert else served.text
        progress.saw(Response(served.status, {}), text)
        progress.rule = own_rule("served_inert" if inert else "served", "succeeded")

    async def _upload(self, stage: Stage, file: File, progress: Progress) -> Response:
        [step], spec = self._plan.transport.lifecycle.attempt, self._spec
        name = stage.scope.variables["filename"] = f"argus-{uuid.uuid4().hex}.{file.suffix}"
        out = stage.outgoing("setup", step.request)
        files = {spec.file_field: (name, file.content, file.content_type)}
        form = httpx.Request("POST", "/", data=spec.fields, files=files)
        headers = {**out.request.headers, "content-type": form.headers["content-type"]}
        out.request = Request(spec.method, out.request.url, headers, form.read())
        try:
            await run_step(stage, step, out)
        except AttemptError:
            progress.status = out.response.status if out.response else None
            if progress.status not in _REFUSALS:
                raise
        assert out.response
        progress.status = out.response.status
        return out.response

    def _fetch(self, stage: Stage, uploaded: Response) -> Outgoing:
        if self._spec.fetch_url:
            return stage.outgoing("submission", self._plan.transport.request)
        document = decode(uploaded)
        named = select(self._spec.url_path, document)
        named = uploaded.headers.get("location") if named is MISSING else named
        if not (named and isinstance(named, str)):
            raise no_answer(f"The upload's reply has no URL at {self._spec.url_path}", document)
        upload = stage.outgoing("submission", self._plan.transport.lifecycle.attempt[0].request)
        try:
            url = urljoin(upload.request.url, named)
            origin, _ = split_url(url)
        except ValueError:
            raise AttemptError("mapping_error", "The upload's reply names no HTTP URL.") from None
        if origin not in self._plan.origins:
            raise AttemptError(
                "address_denied",
                f"The file is served from {origin}. If that is yours, add it to file_origins.",
            )
        if origin == origin_of(upload.request.url):
            return replace(upload, request=Request("GET", url, upload.request.headers))
        return replace(upload, request=Request("GET", url), credentials=Credentials({}, ()))


build = UploadTarget


def _transport(spec: Spec) -> dict[str, Any]:
    def request(method: str, url: str) -> dict[str, Any]:
        return {"method": method, "url": url, "headers": spec.headers}

    step: dict[str, Any] = {
        "id": "upload",
        "request": request(spec.method, spec.upload_url),
        "expect": {"http_status": [200, 201, 202, 204]},
    }
    if "id" in (*spec.placeholders("fetch_url"), *spec.placeholders("delete_url")):
        step["capture"] = {"id": {"path": spec.id_path}}
    if spec.delete_url:
        gone = {"http_status": [200, 202, 204, 404, 410]}
        step["undo"] = {"request": request("DELETE", spec.delete_url), "expect": gone}
    return spec.transport(
        # Declared here, and given its suffix once the file is known.
        let={"attempt": {"filename": {"generate": "uuid4"}}},
        lifecycle={"attempt": [step]},
        request=request("GET", spec.fetch_url or spec.upload_url),
        response={"format": "text"},
        budget={"cleanup_reserve": 1_000_000},
    )
