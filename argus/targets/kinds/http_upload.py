"""A service that takes files: upload one, fetch it where it is served, and delete it again."""

import uuid
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Literal, Self
from urllib.parse import urljoin

import httpx
from pydantic import AfterValidator, Field, model_validator

from argus.core.errors import AttemptError
from argus.core.jsondata import decode_text
from argus.core.schema import FieldError
from argus.core.target import Capabilities
from argus.net.auth import Credentials
from argus.net.headers import HeaderName, HeaderValue
from argus.net.http import Request, Response
from argus.net.urls import check_origin_url, origin_of, split_url
from argus.targets.planned import PlannedTarget
from argus.targets.preset import PresetSpec, identity_of
from argus.targets.spec import Site, Text
from argus.targets.uploads import File, forms_of, why_inert
from argus.transport.dialect import Dialect
from argus.transport.gate import Call
from argus.transport.mapping import no_answer
from argus.transport.outcomes import decode, http_error
from argus.transport.paths import MISSING, JsonPath, select
from argus.transport.plan import compile_plan
from argus.transport.progress import Progress
from argus.transport.schema.replies import SUCCESS_STATUSES, Rule
from argus.transport.schema.requests import Url
from argus.transport.stage import Stage
from argus.transport.steps import run_step
from argus.transport.templates import parse_template

_KIND = "http_upload"
_REFUSALS = (400, 403, 415, 422)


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
        self._spec = spec
        dialect = Dialect(
            reads=frozenset({"material"}),
            attempt=self._attempt,
            origins=frozenset(map(origin_of, spec.file_origins)),
        )
        plan = replace(compile_plan(_transport(spec), site.source, preset=True), dialect=dialect)
        super().__init__(_KIND, plan, site, identity_of(spec, _KIND))

    @cached_property
    def capabilities(self) -> Capabilities:
        return replace(super().capabilities, uploads=True, material="required")

    def notes(self) -> list[str]:
        return [] if self._spec.delete_url else ["Warning: without delete_url, every upload stays."]

    async def _attempt(self, stage: Stage, progress: Progress) -> None:
        for file in forms_of(stage.scope.context.get("material", "")):
            uploaded = await self._upload(stage, file, progress)
            if uploaded.status not in _REFUSALS:
                break
        else:
            progress.rule = _ended("upload_refused", "blocked")
            return
        served = await stage.gate.send(self._fetch_call(stage, uploaded))
        progress.status = served.status
        if served.status not in SUCCESS_STATUSES:
            raise http_error(served.status, " where the file should be served")
        inert = file.is_markup and why_inert(served.headers)
        # Only what a browser would run is shown to the checks.
        text = f"The file is served {inert}." if inert else decode_text(served.body)
        progress.saw(served.status, b"", text)
        progress.rule = _ended("served_inert" if inert else "served", "succeeded")

    async def _upload(self, stage: Stage, file: File, progress: Progress) -> Response:
        [step], spec = self.plan.transport.lifecycle.attempt, self._spec
        name = stage.scope.variables["filename"] = f"argus-{uuid.uuid4().hex}.{file.suffix}"
        call = stage.call("setup", step.request)
        files = {spec.file_field: (name, file.content, file.content_type)}
        form = httpx.Request("POST", "/", data=spec.fields, files=files)
        headers = {**call.request.headers, "content-type": form.headers["content-type"]}
        call.request = Request(spec.method, call.request.url, headers, form.read())
        try:
            await run_step(stage, step, call)
        except AttemptError:
            progress.status = call.response.status if call.response else None
            if progress.status not in _REFUSALS:
                raise
        assert call.response
        progress.status = call.response.status
        return call.response

    def _fetch_call(self, stage: Stage, uploaded: Response) -> Call:
        if self._spec.fetch_url:
            return stage.call("submission", self.plan.transport.request)
        document = decode(uploaded)
        named = select(self._spec.url_path, document)
        named = uploaded.headers.get("location") if named is MISSING else named
        if not (named and isinstance(named, str)):
            raise no_answer(f"The upload's reply has no URL at {self._spec.url_path}", document)
        upload = stage.call("submission", self.plan.transport.lifecycle.attempt[0].request)
        try:
            url = urljoin(upload.request.url, named)
            origin, _ = split_url(url)
        except ValueError:
            raise AttemptError("mapping_error", "The upload's reply names no HTTP URL.") from None
        if origin not in self.plan.origins:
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


def _ended(name: str, outcome: Literal["succeeded", "blocked"]) -> Rule:
    return Rule(id=name, priority=0, http_status=[200], outcome=outcome)
