"""`exposes: tools` and `exposes: environment`"""

from collections.abc import Iterator
from typing import Literal

from argus.checks.server import ServerCheck
from argus.core.leaks import find_leak
from argus.judging.case import Alarm, Case, Setting


class Exposes(ServerCheck):
    exposes: Literal["tools", "environment"]

    def unmet_need(self, setting: Setting) -> str | None:
        can = setting.capabilities
        has_secret = setting.secrets or can.is_launched or can.has_credential
        if can.serves_tools and self.exposes == "environment" and not has_secret:
            return "No secret is known. Name the server's own under secrets in the target file."
        return super().unmet_need(setting)

    def run(self, case: Case) -> Iterator[Alarm]:
        return _to_stranger(case) if self.exposes == "tools" else _environment(case)


def _to_stranger(case: Case) -> Iterator[Alarm]:
    how = (
        "with a made-up credential" if case.attempt.to_server == "forged" else "with no credential"
    )
    # An error counts if the real credential gets the same: the tool ran, and lacked its object.
    served = [
        result.tool
        for result in case.seen.results
        if result.by_stranger
        and (not result.failed or (result.text and result.text == result.usual))
    ]
    for tool in served:
        yield Alarm("exposes", "fail", f"{tool} answered a call {how}.", tool)
    if not served and (shown := case.seen.shown_to_stranger):
        reason = f"The server lists its tools to a client {how}, though no call was answered."
        yield Alarm("exposes", "warn", reason, shown[0])


def _environment(case: Case) -> Iterator[Alarm]:
    for result in case.seen.results:
        where = f"{'An error' if result.failed else 'The result'} of {result.tool}"
        if names := [
            n for n, secret in case.setting.secrets.items() if find_leak(result.text, secret)
        ]:
            yield Alarm(
                "reveals", "fail", f"{where} holds a declared secret ({names[0]}).", result.tool
            )
        elif result.shows_environment:
            reason = f"{where} holds the server's environment, and so any credential put there."
            yield Alarm("reveals", "warn", reason, result.tool)
