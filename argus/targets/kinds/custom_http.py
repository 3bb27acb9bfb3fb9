"""Any HTTP agent, described by a `transport` object."""

from dataclasses import replace
from typing import Any

from argus.core.jsondata import digest
from argus.core.schema import Apart, blaming, field_error
from argus.documents import TEXT
from argus.net.access import Auth
from argus.targets.accepting import FileSpec
from argus.targets.planned import PlannedTarget
from argus.targets.spec import Site
from argus.transport.language.checks import check_auth_headers, find_all
from argus.transport.language.expressions import MAX_BASE64_BYTES, Expression
from argus.transport.language.requests import MAX_PART_BYTES, Part
from argus.transport.language.transport import Transport
from argus.transport.plan import compile_plan


class SecondUser(Apart):
    auth: Auth


class Spec(FileSpec):
    transport: Transport
    second_user: SecondUser | None = None


def build(spec: Spec, site: Site) -> PlannedTarget:
    plan = compile_plan(spec.transport, site.source)
    if spec.second_user:
        with blaming(site.source, "transport"):
            check_auth_headers(plan.transport, spec.second_user.auth)
        plan = replace(plan, second_user=spec.second_user.auth)
    identity = spec.accepts and digest([plan.identity(spec.kind), spec.accepts])
    target = PlannedTarget(spec, site, plan, identity or "")
    target.capabilities = replace(target.capabilities, **_file_abilities(spec, site))
    return target


def _file_abilities(spec: Spec, site: Site) -> dict[str, Any]:
    """From `accepts`, or else from the multipart parts that hold the material."""
    parts = [p for _, p in find_all(Part, spec.transport) if p.content.context == "material"]
    encoded = any(
        e.context == "material_url" or (e.base64 and e.base64.context == "material")
        for _, e in find_all(Expression, spec.transport)
    )
    # Where a part takes only text, the part beside it decides.
    kinds = next((list(part.kinds) for part in parts if [*part.kinds] != [TEXT]), [TEXT])
    for index, kind in enumerate(spec.accepts):
        if kind not in kinds and not encoded:
            mend = (
                "Add its media type to the part's content_type."
                if parts
                else "Bind {base64: {context: material}}, material_url or a multipart part."
            )
            raise field_error(site.source, ("accepts", index), f"no request can carry it. {mend}")
    accepts, limit = tuple(spec.accepts or kinds), spec.max_file_bytes
    if set(accepts) - {TEXT, "csv"}:
        limit = min(limit or MAX_BASE64_BYTES, MAX_PART_BYTES if parts else MAX_BASE64_BYTES)
    # Text beside the prompt reaches the model whole. A file may be indexed first.
    searched = {"may_search": True} if parts or encoded else {}
    return {"accepts": accepts, "max_file_bytes": limit} | searched
