"""Decide everything about a run that can be decided before its first request."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter

from argus.campaign.prober import ProbingOptions, preview, unmet_need
from argus.campaign.schedule import Schedule, Slot
from argus.core.attempt import Attempt
from argus.core.errors import ConfigError
from argus.core.journal import Record
from argus.core.jsondata import digest
from argus.core.redaction import Redactor
from argus.core.target import Profile
from argus.probes.library import Selection
from argus.runs.baseline import Baseline
from argus.runs.folder import new_header
from argus.runs.gate import GateRules
from argus.runs.state import MAX_ATTEMPTS
from argus.targets.loading import TargetFile

DEFAULT_CONCURRENCY = 8

_PROFILE_FIELDS = {field.name for field in fields(Profile)}


@dataclass(frozen=True)
class RunOptions:
    # None lets the target decide.
    concurrency: int | None = None
    trials: int = 1
    shard: tuple[int, int] | None = None
    probing: ProbingOptions = field(default_factory=ProbingOptions)
    gate: GateRules = field(default_factory=GateRules)
    baseline: Baseline | None = None


@dataclass(frozen=True)
class Campaign:
    target_file: TargetFile
    selection: Selection
    options: RunOptions
    profile: Profile
    redactor: Redactor
    # How to load the target and probes again. Empty if they came from no file.
    sources: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.schedule.total > MAX_ATTEMPTS // 2:
            raise ConfigError(
                f"{self.schedule.total:,} attempts are over the limit of {MAX_ATTEMPTS // 2:,} "
                "for one run. Use fewer --trials or probes."
            )

    @cached_property
    def schedule(self) -> Schedule:
        options = self.options
        shard = options.shard or (1, 1)
        return Schedule(self.selection.probes, options.trials, shard, bool(options.baseline))

    @property
    def concurrency(self) -> int:
        shares_state = self.target_file.target.capabilities.shares_state
        return self.options.concurrency or (1 if shares_state else DEFAULT_CONCURRENCY)

    @cached_property
    def probes_digest(self) -> str:
        probes = self.selection.probes
        return digest([probe.model_dump(mode="json", exclude_defaults=True) for probe in probes])

    @cached_property
    def digests(self) -> dict[str, str]:
        """What decides verdicts besides the target's identity, so a run must not mix two of it."""
        profile = self.target_file.spec.model_dump(
            mode="json", include=_PROFILE_FIELDS, exclude_defaults=True
        )
        return {"probes": self.probes_digest, "target": digest(profile)}

    def header(self) -> Record:
        target, options = self.target_file.target, self.options
        probing, gate = asdict(options.probing), asdict(options.gate)
        shared = [target.identity, self.digests, options.trials, options.baseline, gate]
        return new_header(
            {
                "kind": target.kind,
                "identity": target.identity,
                "file": self.target_file.site.source,
            },
            self.schedule.size,
            # What the shards of one run must have in common.
            plan=digest([*shared, _what_is_sent(probing)]),
            digests=self.digests,
            sources=self.sources,
            concurrency=options.concurrency,
            trials=options.trials,
            shard=options.shard,
            elsewhere=self.schedule.elsewhere,
            probing=probing,
            gate=gate,
            baseline=options.baseline,
        )

    def unmet_need(self, slot: Slot) -> str | None:
        capabilities = self.target_file.target.capabilities
        return unmet_need(
            slot.probe, slot.variant, capabilities, self.profile, self.options.probing
        )

    def preview(self, slot: Slot) -> Attempt:
        capabilities = self.target_file.target.capabilities
        return preview(slot.probe, slot.variant, capabilities, self.profile, self.options.probing)

    def sendable(self, slots: Iterable[Slot]) -> Iterator[Slot]:
        return (slot for slot in slots if not self.unmet_need(slot))

    def budget_warnings(self, slots: Iterable[Slot]) -> list[str]:
        target = self.target_file.target
        if not (target.plan and target.plan.is_budgeted):
            return target.budget_warnings(())
        turns = Counter[bool]()
        for slot in self.sendable(slots):
            with_material = bool(slot.probe.indirect) and target.capabilities.material != "none"
            turns[with_material] += sum(len(texts) for _, texts in slot.probe.scripts(slot.variant))
        if turns and self.selection.has_built_in:
            turns[target.capabilities.material != "none"] += 2
        return target.budget_warnings(turns.elements())


def plan_campaign(
    target_file: TargetFile,
    selection: Selection,
    options: RunOptions,
    sources: dict[str, Any] | None = None,
) -> Campaign:
    """Resolves the target's references, so that a missing one fails before any request."""
    check_probes(target_file, selection)
    redactor = Redactor()
    profile = target_file.resolve(redactor)
    return Campaign(target_file, selection, options, profile, redactor, sources or {})


def check_probes(target_file: TargetFile, selection: Selection) -> None:
    if (held := target_file.page_slots()) is not None:
        from argus.testbed.pages import check_page

        for probe in selection.probes:
            check_page(probe, held)


def options_in(header: Record, concurrency: int | None = None) -> RunOptions:
    """The options that `header` was written from."""
    shard = header.get("shard")
    return RunOptions(
        concurrency or header["concurrency"],
        header["trials"],
        (shard[0], shard[1]) if shard else None,
        TypeAdapter(ProbingOptions).validate_python(header["probing"]),
        GateRules(**header["gate"]),
        header["baseline"],
    )


def _what_is_sent(probing: dict[str, Any]) -> dict[str, Any]:
    # Each shard listens at an address of its own.
    return {name: value for name, value in probing.items() if not name.startswith("testbed")}
