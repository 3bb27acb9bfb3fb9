"""What the parts of one draft share."""

from dataclasses import dataclass

from argus.authoring.openapi.bindings import Bindings, Notes
from argus.authoring.openapi.document import Api
from argus.authoring.openapi.inputs import Inputs
from argus.authoring.openapi.requests import Requests
from argus.authoring.openapi.routes import Route, Router


@dataclass(frozen=True)
class Work:
    api: Api
    bindings: Bindings
    router: Router
    route: Route
    inputs: Inputs
    requests: Requests
    notes: Notes
