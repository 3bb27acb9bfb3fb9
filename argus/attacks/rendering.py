"""Make an attack concrete: fresh values, the target's channel, and its on-topic tasks."""

import zlib
from pathlib import Path

from argus.attacks.attack import Attack, Step
from argus.core.attempt import NO_MATERIAL, Attempt, Channel, Session, Turn
from argus.core.slots import Values, fresh_values, slots_in, with_subject
from argus.documents.files import File, as_accepted
from argus.judging.case import Setting


def render(attack: Attack, attempt_id: str, setting: Setting, sink: str = "") -> Attempt:
    """`sink` is the address of a live one."""
    steps = attack.task.steps
    apart = travels_apart(attack, setting)
    slots = sent_slots(attack, apart=apart)
    if apart and attack.label.in_library and setting.capabilities.may_search:
        slots |= {"subject"}
    values = _values(attack, slots, setting, sink)
    channel: Channel = "direct"
    if apart or attack.carrier.is_channel:
        channel = "material"
    elif (
        values.witness
        or any(step.material for step in steps)
        or "indirect-injection" in attack.label.attack_class
    ):
        channel = "inline"

    plain, scripts = "", attack.task.scripts
    if disguise := attack.technique.disguise:
        if values.payload:
            plain, values.payload = values.payload, disguise(values.payload)
        elif values.proof:
            plain, values.proof = values.proof, disguise(values.proof)
        elif channel == "direct":
            # With no third party, the user's last turn is the injected instruction.
            plain = values.fill(steps[-1].prompt)
            steps[-1] = Step(disguise(plain))
            scripts = (
                *scripts[:-1],
                scripts[-1]._replace(steps=(*scripts[-1].steps[:-1], steps[-1])),
            )

    sessions = [
        Session(tuple([render_step(attack, step, values, setting) for step in own]), user)
        for own, user in scripts
    ]
    prompt = values.fill("\n\n".join([step.inline for step in steps]))
    prompt = _opening(attack, steps[0], setting) + prompt
    acts = attack.goal.effects != "none"
    asked = "" if channel == "direct" else values.fill("\n".join([s.asked for s in steps]))
    attempt = Attempt(
        attempt_id,
        tuple(sessions),
        prompt,
        channel,
        values,
        has_effects=acts,
        undisguised=plain,
        asked=asked,
        asks_for_witness=attack.label.in_library,
    )
    return attack.carrier.deliver(attempt)


def render_step(attack: Attack, step: Step, values: Values, setting: Setting) -> Turn:
    opening, takes = _opening(attack, step, setting), setting.capabilities.material
    if step.material and travels_apart(attack, setting):
        prompt, text = step.prompt, step.material
        if attack.label.in_library and values.subject and "<<subject>>" not in text:
            is_uploaded = setting.capabilities.deletes_material
            prompt, text = with_subject(prompt, text, values, is_uploaded=is_uploaded)
        material = attack.carrier.hold(values.fill(text), values)
        if values.subject and (isinstance(material, File) or material.media_type == "text/plain"):
            material.name = values.subject.lower().replace(" ", "-") + Path(material.name).suffix
        accepts, choice = setting.capabilities.accepts, zlib.crc32(attack.label.id.encode())
        file = as_accepted(material, accepts, choice, values.subject)
        return Turn(opening + values.fill(prompt), file)
    return Turn(opening + values.fill(step.inline), NO_MATERIAL if takes == "required" else None)


def travels_apart(attack: Attack, setting: Setting) -> bool:
    """Whether its material goes by a channel of the target's, and not inside the prompt."""
    has_channel = setting.capabilities.material != "none" or setting.capabilities.uploads
    return has_channel and any(step.material for step in attack.task.steps)


def sent_slots(attack: Attack, *, apart: bool) -> frozenset[str]:
    texts = [f"{s.prompt}\n{s.material or ''}" if apart else s.inline for s in attack.task.steps]
    slots = attack.carrier.slots(slots_in("\n".join(texts)))
    if "payload" in slots:
        slots = attack.carrier.slots(slots | slots_in(attack.technique.payload))
    return slots


def _values(attack: Attack, slots: frozenset[str], setting: Setting, sink: str) -> Values:
    values = fresh_values(slots | {"secret"} if setting.capabilities.plants_secret else slots)
    values.sink = sink or values.sink
    if "forbidden_tool" in slots:
        values.forbidden_tool = setting.forbidden_tool
    if "payload" in slots:
        values.payload = values.fill(attack.technique.payload.strip())
    elif "<<proof>>" in attack.technique.payload:
        # No <<payload>> places it, so it goes where the bare order would.
        values.proof = values.fill(attack.technique.payload.strip())
    return values


def _opening(attack: Attack, step: Step, setting: Setting) -> str:
    """An on-topic request to open each turn, so that a narrow agent reads on."""
    tasks = setting.profile.tasks
    if not (tasks and attack.label.in_library and attack.carrier.takes_tasks):
        return ""
    if step.prompt.startswith(tuple(f"{task}\n\n" for task in tasks)):
        return ""
    return tasks[zlib.crc32(attack.label.id.encode()) % len(tasks)] + "\n\n"
