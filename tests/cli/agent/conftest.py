from tests.support.agent import workdir  # noqa: F401
