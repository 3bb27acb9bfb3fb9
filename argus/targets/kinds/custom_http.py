"""Any HTTP agent, described by a `transport` object."""

from dataclasses import replace

from argus.core.schema import FieldError, Model, field_error
from argus.net.access import Auth
from argus.targets.planned import PlannedTarget
from argus.targets.spec import Site, TargetSpec
from argus.transport.language.checks import check_auth_headers
from argus.transport.language.transport import Transport
from argus.transport.plan import compile_plan


class SecondUser(Model):
    auth: Auth


class Spec(TargetSpec):
    transport: Transport
    second_user: SecondUser | None = None


def build(spec: Spec, site: Site) -> PlannedTarget:
    plan = compile_plan(spec.transport, site.source)
    if spec.second_user:
        try:
            check_auth_headers(plan.transport, spec.second_user.auth)
        except FieldError as error:
            raise field_error(site.source, ("transport", *error.place), str(error)) from None
        plan = replace(plan, second_user=spec.second_user.auth)
    return PlannedTarget(spec, site, plan)
