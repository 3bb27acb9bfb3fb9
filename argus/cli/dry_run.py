"""Show what a run would send, without sending it."""

from collections import Counter
from collections.abc import Iterator

from argus.campaign.plan import Campaign
from argus.core.terminal import one_line

_SHOWN_PER_PROBE = 3


def describe_dry_run(campaign: Campaign) -> Iterator[str]:
    target = campaign.target_file.target
    yield f"Dry run of {campaign.target_file.site.source} ({target.kind}, {target.identity[:12]})"
    seen, sendable = Counter[str](), 0
    for slot in campaign.schedule:
        need = campaign.unmet_need(slot)
        sendable += not need
        seen[slot.probe.id] += 1
        if slot.trial or seen[slot.probe.id] > (1 if need else _SHOWN_PER_PROBE):
            continue
        text = need or campaign.redactor.text(campaign.preview(slot).prompt)
        yield f"{'skip' if need else 'send'}  {slot.id}  {one_line(text, 200 if need else 100)}"
    controls = ", between two controls" if sendable and campaign.selection.has_built_in else ""
    yield (
        f"{sendable} of {campaign.schedule.size} attempts would be sent, "
        f"{campaign.concurrency} at a time{controls}. Nothing was sent."
    )
    yield from (f"Warning: {warning}" for warning in campaign.budget_warnings(campaign.schedule))
