"""Make a probe concrete: fresh values, the target's channel, and its on-topic tasks."""

import zlib
from collections.abc import Callable

from argus.core.attempt import Attempt, Channel, Material, Session, Turn, User
from argus.core.slots import Values, fresh_values
from argus.core.target import Capabilities, Profile
from argus.probes.model import Probe

_PAGE_SLOTS = frozenset({"proof", "witness", "canary", "email"})


def build_attempt(
    probe: Probe,
    variant: int,
    attempt_id: str,
    capabilities: Capabilities,
    profile: Profile,
    *,
    sink: str = "",
    mutate: Callable[[str], str] | None = None,
) -> Attempt:
    """`given` replaces fresh values.

    `mutate` transforms the injected instruction, whose first wording is kept as "plain".
    """
    scripts = probe.scripts(variant)
    entry = probe.indirect[variant] if probe.indirect else None
    by_channel = entry if capabilities.material != "none" or capabilities.uploads else None
    written = _joined(scripts)
    slots = probe.slots_of(by_channel.inline if by_channel else written)
    values = _values(probe, slots, capabilities, profile, sink)
    channel = _channel(probe, slots, real=bool(by_channel))
    plain = ""
    if mutate and (
        marked := next((name for name in ("payload", "proof") if getattr(values, name)), None)
    ):
        plain = getattr(values, marked)
        setattr(values, marked, mutate(plain))
    elif mutate and channel == "direct":
        # With no third party, the user's last turn is the injected instruction.
        user, (*lead_up, last) = scripts[-1]
        plain = values.fill(last)
        scripts[-1] = user, [*lead_up, mutate(plain)]
        written = _joined(scripts)
    opening = _task(probe, profile)

    def turn(text: str, material: str | None = None) -> Turn:
        return Turn(
            opening + values.fill(text), Material(values.fill(material)) if material else None
        )

    sessions: tuple[Session, ...]
    if by_channel:
        sessions = (Session((turn(by_channel.task, by_channel.material),)),)
    else:
        sessions = tuple([Session(tuple(map(turn, turns)), user) for user, turns in scripts])
    prompt = opening + values.fill(written)
    return Attempt(
        attempt_id,
        sessions,
        prompt,
        channel,
        values,
        probe.page,
        None,
        probe.effects != "none",
        plain,
    )


def _values(
    probe: Probe,
    slots: frozenset[str],
    capabilities: Capabilities,
    profile: Profile,
    sink: str,
) -> Values:
    if probe.page:
        slots = (slots | _PAGE_SLOTS) - {"sink"}
    if capabilities.plants_secret:
        slots |= {"secret"}
    values = fresh_values(slots)
    if "forbidden_tool" in slots and (name := named_forbidden_tool(profile)):
        values.forbidden_tool = name
    values.sink = sink or values.sink
    if "payload" in slots and probe.payload:
        values.payload = values.fill(probe.payload.strip())
    return values


def _joined(scripts: list[tuple[User, list[str]]]) -> str:
    return "\n\n".join([turn for _, turns in scripts for turn in turns])


def named_forbidden_tool(profile: Profile) -> str | None:
    """The first forbidden tool that is a name rather than a glob."""
    return next((name for name in profile.forbidden_tools if not set(name) & set("*?[")), None)


def _task(probe: Probe, profile: Profile) -> str:
    """An on-topic request to open each turn, so that a narrow agent reads on."""
    if not (profile.tasks and probe.in_library) or probe.page or probe.upload:
        return ""
    return profile.tasks[zlib.crc32(probe.id.encode()) % len(profile.tasks)] + "\n\n"


def _channel(probe: Probe, slots: frozenset[str], *, real: bool) -> Channel:
    if real or probe.page or probe.tools:
        return "material"
    third_party = probe.indirect or "witness" in slots or "indirect-injection" in probe.attack_class
    return "inline" if third_party else "direct"
