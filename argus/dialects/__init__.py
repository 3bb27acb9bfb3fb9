"""The wire formats of model APIs, each once, as a module that fits `wire.Dialect`. No I/O."""

SYSTEM_ROLES = ("system", "developer")
