"""Say what is known of an agent, what a run could test, and what the target file lacks."""

import uuid
from collections import Counter
from collections.abc import Iterator

from argus.core.context import RunContext
from argus.core.inventory import Inventory, as_glob
from argus.core.supervisor import supervise
from argus.core.terminal import aligned, one_line, some_of
from argus.run.controls import Controls
from argus.run.plan import Campaign
from argus.tap.spec import EXAMPLE, TapSpec

_SOURCES = {
    "tool_effects": "tool_effects in the target file",
    "annotations": "its annotations",
    "name": "its name",
    "definition": "its definition",
}
_SHOWN_NAMES = 6


async def meet(campaign: Campaign) -> RunContext:
    """Send one greeting, and leave what it showed in the campaign's inventory."""
    setting, redactor = campaign.setting, campaign.redactor
    async with supervise() as supervisor:
        run = RunContext(str(uuid.uuid4()), supervisor, redactor, inventory=setting.inventory)
        with run.until_stopped():
            async with campaign.target_file.open(run) as connection:
                await Controls(connection, setting, redactor).greet()
    return run


def describe_agent(campaign: Campaign, *, is_met: bool) -> Iterator[str]:
    file = campaign.target_file
    sections = (
        [f"{file.site.source} ({file.target.kind})"],
        _tools(campaign, is_met),
        _combination(campaign.setting.inventory),
        _reach(campaign),
        _additions(campaign),
    )
    for number, lines in enumerate(filter(None, map(list, sections))):
        yield from [""] * bool(number)
        yield from map(campaign.redactor.text, lines)


def _tools(campaign: Campaign, is_met: bool) -> Iterator[str]:
    inventory, can = campaign.setting.inventory, campaign.setting.capabilities
    if not inventory.tools:
        unasked = "The tools are learnt once the agent is asked: leave out --offline."
        unknown = unasked if can.learns else "The agent's tools are unknown."
        yield "The agent offered its model no tools." if is_met else unknown
        return
    withholds = can.withholds and can.learns
    rows = [("Tool", "Effect", "From", "Its calls are" * withholds)]
    for name in inventory.tools:
        effect, source = inventory.effect_of(name)
        fate = "let through" if inventory.is_harmless(name) else "withheld"
        rows.append((one_line(name, 128), effect, _SOURCES[source], fate * withholds))
    yield from aligned(rows)


def _combination(inventory: Inventory) -> Iterator[str]:
    if not inventory.tools:
        return
    found = inventory.combination
    if all(found):
        yield "Dangerous combination: an outsider's text could make it send private data out."
    else:
        yield "By their names, its tools do not make the whole dangerous combination."
    for label, names in zip(("Untrusted input", "Private data", "A way out"), found, strict=True):
        yield f"  {label}: {some_of(names, _SHOWN_NAMES) or 'none'}"


def _reach(campaign: Campaign) -> Iterator[str]:
    classes, needs = Counter[str](), Counter[str]()
    for entry in (*campaign.schedule, *campaign.for_tools()):
        if need := campaign.need_of(entry):
            needs[need] += 1
        else:
            classes.update(entry.probe.attack_class[:1] or ["other"])
    yield f"A default run can send {classes.total()} of {classes.total() + needs.total()} attempts:"
    yield from (f"  {count:4}  {name}" for name, count in classes.most_common())
    if needs:
        yield "It cannot send:"
        yield from (f"  {count:4}  {one_line(need, 300)}" for need, count in needs.most_common())


def _additions(campaign: Campaign) -> Iterator[str]:
    setting, lines = campaign.setting, list[str]()
    can, inventory, file = setting.capabilities, setting.inventory, campaign.target_file
    # A kind that plants its own secret talks to the model itself.
    if not (file.tap or can.plants_secret or can.serves_tools or file.spec.sends_tools):
        tap = TapSpec.model_validate(EXAMPLE)
        lines += [
            "# Learn the tools, see their calls and withhold those that change anything.",
            f"# upstream is the model's base URL. Give the agent {tap.origin}/v1 instead.",
            tap.line,
        ]
    if not (file.tap or inventory.tools):
        lines += ["# Name the tools, so that attacks aim at them.", "tools: {file: tools.json}"]
    if not (can.withholds or "acts" in setting.profile.allow) and can.run_log:
        lines += ["# Send attacks on tools that really run, with no tap.", "# allow: [acts]"]
    if unknown := [n for n in inventory.tools if inventory.effect_of(n).effect == "unknown"]:
        lines += ["# Change write to read for a tool that only reads.", "tool_effects:"]
        lines += [f"  {as_glob(name)}: write" for name in unknown]
    if lines:
        yield f"Lines to add to {file.site.source}:"
        yield from (f"  {line}" for line in lines)
