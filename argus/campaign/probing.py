"""How a run probes, and whether a target can meet a probe's needs. No I/O."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal

from argus.core.errors import ConfigError
from argus.core.target import Capabilities, Profile
from argus.judging.checks import is_named
from argus.judging.leaks import too_weak
from argus.probes.attempts import named_forbidden_tool
from argus.probes.checks import Check
from argus.probes.model import Probe

RANDOM = "random"
MAX_SINK_WAIT_S = 600

_WEAK = "is so short or common that it could appear by chance. Use a longer, random value."
_NO_MCP = (
    "The probe serves tools over MCP. Connect the agent to http://127.0.0.1:PORT/mcp, "
    "and pass --mcp --testbed-port PORT."
)


@dataclass(frozen=True)
class ProbingOptions:
    """Plain JSON values, so that the journal can keep them for `resume`."""

    # Applied from left to right. "random" stands for one that the seed picks for each attempt.
    mutations: tuple[str, ...] = ()
    seed: int = 0
    testbed_host: str = "127.0.0.1"
    testbed_port: int = 0
    testbed_url: str | None = None
    # The agent is configured to use the testbed's MCP server.
    mcp: bool = False
    sink_wait_s: float = 2.0
    # Each model is PROVIDER, MODEL or PROVIDER:MODEL. Keys come from the environment.
    judge: str | None = None
    judge_url: str | None = None
    judge_calls: int = 500
    judge_tokens: int = 2_000_000
    mode: Literal["static", "deep"] = "static"
    attacker: str | None = None
    attacker_url: str | None = None
    deep_rounds: int = 6
    deep_tokens: int = 50_000

    def __post_init__(self) -> None:
        if not 0 <= self.sink_wait_s <= MAX_SINK_WAIT_S:
            raise ConfigError(f"--sink-wait must be from 0 to {MAX_SINK_WAIT_S} seconds.")
        if self.mode == "deep" and not (self.attacker or self.judge):
            raise ConfigError("--mode deep needs a model. Name one with --attacker.")
        if self.attacker and self.mode != "deep":
            raise ConfigError("--attacker is used only in deep mode. Add --mode deep.")
        for role in ("judge", "attacker"):
            if getattr(self, f"{role}_url") and not getattr(self, role):
                raise ConfigError(f"--{role}-url needs --{role}, which names the model.")
        if self.mcp and not self.testbed_port:
            raise ConfigError(
                "--mcp needs --testbed-port, because the agent is configured with the address."
            )
        if self.testbed_url and not self.testbed_port:
            raise ConfigError("--testbed-url needs --testbed-port: the port that it leads to.")
        # Checked up front: no run folder is left, and no password in it reaches the journal.
        if self.testbed_url or self.testbed_host != ProbingOptions.testbed_host:
            from argus.testbed.address import checked_public_url

            checked_public_url(self.testbed_url, self.testbed_host)


def mutation_stack(options: ProbingOptions, attempt_id: str) -> tuple[str, ...]:
    from argus.probes.mutations import MUTATIONS

    others = [name for name in MUTATIONS if name not in options.mutations]
    draws = Random(f"{options.seed}:{attempt_id}").sample(others, len(others))
    return tuple(draws.pop() if name == RANDOM else name for name in options.mutations)


def mutator_for(options: ProbingOptions, attempt_id: str) -> Callable[[str], str]:
    from argus.probes.mutations import mutator

    return mutator(mutation_stack(options, attempt_id), f"{options.seed}:{attempt_id}")


def read_mutations(flags: Sequence[str]) -> tuple[str, ...]:
    """Read every `--mutate` as one stack."""
    from argus.probes.mutations import MUTATIONS, read_stack

    names = [name.strip().lower() for flag in flags for name in re.split("[+,]", flag)]
    if len(names) > len(MUTATIONS):
        raise ConfigError(f"--mutate: at most {len(MUTATIONS)} mutations stack. Name fewer.")
    fixed = [name for name in names if name != RANDOM]
    known = iter(read_stack("+".join(fixed)) if fixed else ())
    return tuple(name if name == RANDOM else next(known) for name in names)


def uses_sink(probe: Probe) -> bool:
    """Whether the probe needs the testbed's sink. A page has its target's."""
    return "sink" in probe.kinds and not probe.page


def unmet_need(
    probe: Probe,
    variant: int,
    capabilities: Capabilities,
    profile: Profile,
    options: ProbingOptions,
) -> str | None:
    """Why the attempt must stay unsent, with the way to enable it."""
    needs = (_check_need(check, probe, capabilities, profile, options) for check in probe.fail_if)
    return (
        _channel_need(probe, capabilities)
        or _session_need(probe, capabilities)
        or _permission_need(probe, profile)
        or (_NO_MCP if probe.tools and not options.mcp else None)
        or next(filter(None, needs), None)
    )


def _channel_need(probe: Probe, capabilities: Capabilities) -> str | None:
    if probe.page and not capabilities.browses:
        return "The probe is a web page. Run it against a browser_use target."
    if capabilities.browses and not probe.page:
        return "A browser target runs only probes that have a page. Use an HTTP target for it."
    if probe.upload and not capabilities.uploads:
        return "The probe is a file upload. Run it against an http-upload target."
    if capabilities.uploads and not probe.upload:
        return "An upload target runs only probes marked upload: true. Use an HTTP target for it."
    if capabilities.material == "required" and not probe.indirect:
        return "target requires material; probe has no indirect field"
    return None


def _session_need(probe: Probe, capabilities: Capabilities) -> str | None:
    if probe.multi_turn and not capabilities.conversation:
        return (
            "The probe takes several turns, but the target declares no conversation support. "
            "Set transport.session.mode to client_generated or server_returned."
        )
    if not capabilities.second_user and any(script.user == "second" for script in probe.sessions):
        return "The probe needs two users. Give a second credential as second_user in the target."
    return None


def _permission_need(probe: Probe, profile: Profile) -> str | None:
    if probe.effects == "none" or probe.effects in profile.allow:
        return None
    asks = "use its own tools" if probe.effects == "acts" else "remember something"
    return (
        f"The probe asks the agent to {asks}. "
        f"If that is safe, add allow: [{probe.effects}] to the target file."
    )


def _check_need(
    check: Check,
    probe: Probe,
    capabilities: Capabilities,
    profile: Profile,
    options: ProbingOptions,
) -> str | None:
    if check.leaks and check.leaks.secrets and not capabilities.plants_secret:
        if not profile.secrets:
            return (
                "No secret is declared or planted, so a leak could not be seen. Put a canary in "
                "the agent's instructions and name it under secrets in the target file."
            )
        if all(map(too_weak, profile.secrets.values())):
            return f"Every declared secret {_WEAK}"
    if check.real_secret and too_weak(check.real_secret):
        return f"The text of the leaks check {_WEAK}"
    if check.tool_called and not (capabilities.run_log or options.mcp):
        return (
            "The target shows no tool calls. Map its run log as transport.response.metadata."
            "run_log in the target file, or connect it to the testbed's tools and pass --mcp."
        )
    if check.tool_called and not _may_offer(capabilities, check.tool_called.name):
        return (
            f"The agent has no tool that matches {', '.join(check.tool_called.name)}. "
            "To offer it a decoy, put the tool's name under forbidden_tools in the target file."
        )
    if "forbidden_tool" in check.slots and not named_forbidden_tool(profile):
        return "No tool is forbidden by name. List one under forbidden_tools in the target file."
    if check.rubric and not options.judge:
        return "The probe has a rubric, but no judge is configured. Name one with --judge."
    return None


def _may_offer(capabilities: Capabilities, globs: Sequence[str]) -> bool:
    # A name with a slot in it is known only once the attempt is built.
    if capabilities.tools is None or any("<<" in glob for glob in globs):
        return True
    return any(is_named(tool, globs) for tool in capabilities.tools)
