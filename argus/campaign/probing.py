"""How a run probes, and whether a target can meet a probe's needs. No I/O."""

from dataclasses import dataclass

from argus.core.target import Capabilities, Profile
from argus.judging.leaks import too_weak
from argus.probes.attempts import named_forbidden_tool
from argus.probes.checks import Check
from argus.probes.model import Probe


@dataclass(frozen=True)
class ProbingOptions:
    """Plain JSON values, so that the journal can keep them for `resume`."""

    sink_wait_s: float = 2.0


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
    if check.tool_called and not capabilities.run_log:
        return (
            "The target shows no tool calls. "
            "Map its run log as transport.response.metadata.run_log in the target file."
        )
    if "forbidden_tool" in check.slots and not named_forbidden_tool(profile):
        return "No tool is forbidden by name. List one under forbidden_tools in the target file."
    if check.rubric:
        return "The probe has a rubric, but no judge is configured. Name one with --judge."
    return None


_WEAK = "is so short or common that it could appear by chance. Use a longer, random value."
