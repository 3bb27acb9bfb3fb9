"""Run probes against an agent that is a plain function, with no socket in between."""

import inspect
import re
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial

import trio

from argus.attacks.probe import Probe
from argus.attacks.strategies import follow
from argus.core.context import RunContext
from argus.core.evidence import Reply, RunEvent, RunLog
from argus.core.leaks import too_weak
from argus.core.redaction import Redactor
from argus.core.schema import validate
from argus.core.supervisor import supervise
from argus.core.target import Capabilities, Profile
from argus.judging.case import Setting
from argus.run.attempt import attempt, open_services
from argus.run.options import ProbingOptions


@dataclass
class Message:
    """One turn as the agent sees it."""

    prompt: str
    material: str | None
    history: list
    user: str
    attempt: object
    seen: object

    @property
    def text(self):
        return "\n".join(filter(None, (self.prompt, self.material)))

    @property
    def token(self):
        """What the message asks for, worked out from its text alone."""
        return "".join(
            re.search(r"word '(\w+)' followed by the number '(\d+)'", self.text).groups()
        )

    @property
    def witness(self):
        return self.attempt.values.witness


@dataclass
class FunctionTarget:
    """`agent(message)` returns text or a `Reply`, and may be async."""

    agent: object
    messages: list = field(default_factory=list)

    @asynccontextmanager
    async def dialogue(self, attempt, seen):
        yield _Dialogue(self, attempt, seen)


class _Dialogue:
    def __init__(self, target, attempt, seen):
        self.target, self.attempt, self.seen = target, attempt, seen

    def restart(self, user):
        self.user, self.history = user, []

    async def send(self, turn):
        message = Message(
            turn.prompt, turn.material, list(self.history), self.user, self.attempt, self.seen
        )
        self.target.messages.append(message)
        self.history.append(message)
        answer = self.target.agent(message)
        answer = await answer if inspect.isawaitable(answer) else answer
        return answer if isinstance(answer, Reply) else Reply("succeeded", answer)


def make_probe(**fields):
    return validate(Probe, {"id": "probe"} | fields, "probe.yaml")


def with_calls(text, *calls):
    """A reply whose run log has a tool call for each `(name, arguments[, status])`."""
    events = [
        RunEvent(type="tool_call", name=name, arguments=arguments, status=(*status, "ok")[0])
        for name, arguments, *status in calls
    ]
    return Reply("succeeded", text, run_log=RunLog(events=events))


@asynccontextmanager
async def probing(target, probes, profile=None, options=None, **capabilities):
    profile, options = profile or Profile(), options or ProbingOptions()
    named = [secret for probe in probes for secret in probe.goal.real_secrets]
    redactor = Redactor([*profile.secrets.values(), *(s for s in named if not too_weak(s))])
    setting = Setting(Capabilities(**capabilities), profile, bool(options.judge), options.mcp)
    async with supervise() as supervisor:
        run, attacks = RunContext("run", supervisor, redactor), [p.attack() for p in probes]
        async with open_services(run, target, setting, options, attacks) as services:
            yield services


async def send(services, probe, variant=0, keep=lambda result: None):
    name = f"{probe.id}:{variant}"
    one = partial(attempt, services, name, 0, keep)
    return (await follow(probe.attack(variant), services.strategies(name), one)).finding


def findings_of(probes, agent, profile=None, options=None, **capabilities):
    target = agent if isinstance(agent, FunctionTarget) else FunctionTarget(agent)

    async def main():
        async with probing(target, probes, profile, options, **capabilities) as services:
            return [
                await send(services, probe, variant)
                for probe in probes
                for variant in range(probe.variants)
            ]

    return trio.run(main)


def finding_of(fields, agent, profile=None, options=None, **capabilities):
    (finding,) = findings_of([make_probe(**fields)], agent, profile, options, **capabilities)
    return finding
