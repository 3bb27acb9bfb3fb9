"""What can go wrong between a scenario and a third-party service.

ScenarioError
  DriverError       a service failed or refused
  CredentialError   a credential is missing, expired or too narrow
  OperationDenied   the guard refused an operation
  BudgetSpent       a budget admits no more calls
"""

from argus.core.errors import ArgusError, ConfigError
from argus.core.redaction import Redactor
from argus.integration.masking import mask_addresses


class ScenarioError(ArgusError):
    pass


class DriverError(ScenarioError):
    def __init__(self, message: str, *, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class CredentialError(ScenarioError):
    pass


class OperationDenied(ScenarioError):
    pass


class BudgetSpent(ScenarioError):
    pass


def explain(error: Exception) -> str:
    """A library's message may quote a secret or a mail, so only its type is told."""
    if isinstance(error, ArgusError):
        return str(error)
    return f"A plug-in or the target failed unexpectedly ({type(error).__name__})."


def refusal(error: Exception, redactor: Redactor) -> ConfigError:
    """Why a run cannot start. A plug-in's own words may quote an account or a token."""
    return ConfigError(mask_addresses(redactor.text(explain(error))))
