"""Decide everything about a run that can be decided before its first request."""

import os
import resource
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import date
from functools import cached_property
from itertools import chain, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

from argus.attacks.carriers.mcp import Mcp
from argus.attacks.library import Selection, select_probes
from argus.attacks.probe import Probe
from argus.attacks.rendering import render, sent_slots, travels_apart
from argus.attacks.suites import ForRules, Made, fitted, for_tools, is_for_tools
from argus.core.errors import ConfigError
from argus.core.finding import MADE_PREFIXES
from argus.core.journal import Record
from argus.core.jsondata import digest
from argus.core.leaks import too_weak
from argus.core.redaction import Redactor
from argus.core.schema import validate
from argus.core.summary import PlannedProbe
from argus.core.target import Profile
from argus.core.terminal import one_line
from argus.judging.case import Setting
from argus.results.baseline import load_baseline
from argus.results.folder import new_header
from argus.results.state import MAX_ATTEMPTS, RunState
from argus.results.waivers import load_waivers
from argus.run.options import RunOptions
from argus.run.schedule import Entry, Schedule
from argus.targets.loading import TargetFile, load_target

if TYPE_CHECKING:
    from argus.attacks.strategies.quarry import Quarry

DEFAULT_CONCURRENCY = 8
_PROFILE_FIELDS = {field.name for field in fields(Profile)}
# Open files: Argus's own, and an attempt's connection with one to the testbed or a name server.
_OWN_FILES, _FILES_AN_ATTEMPT = 24, 2
_SHOWN_PER_PROBE = 3


@dataclass(frozen=True, eq=False, repr=False)
class Campaign:
    """A target, the probes for it, and how to send them."""

    target_file: TargetFile
    selection: Selection
    options: RunOptions
    # How to load the target and probes again. Empty if they came from no file.
    sources: dict[str, Any] = field(default_factory=dict)
    # Off where no secret may be read: in a dry run, or for a run on a server.
    resolves: bool = True
    redactor: Redactor = field(default_factory=Redactor)

    def __post_init__(self) -> None:
        """Resolves the target's references, so that a missing one fails before any request."""
        suited = self.selection.suited_to(self.target_file.capabilities)
        object.__setattr__(self, "selection", suited)
        if self.options.probing.budget and self.target_file.capabilities.serves_tools:
            raise ConfigError("An MCP server has no model to search against. Remove --mode deep.")
        if self.most_attempts > MAX_ATTEMPTS // 2:
            raise ConfigError(
                f"{self.most_attempts:,} attempts are over the limit of {MAX_ATTEMPTS // 2:,} "
                "for one run. Use fewer --trials or probes."
            )
        if self.resolves:
            self.check_pages()
        _ = self.setting
        for probe in self.selection.probes:
            # A common word would be masked out of every finding, and is never looked for.
            for secret in filter(lambda text: not too_weak(text), probe.goal.real_secrets):
                self.redactor.add(secret)

    @cached_property
    def setting(self) -> Setting:
        file, probing = self.target_file, self.options.probing
        profile = file.resolve(self.redactor) if self.resolves else file.sketch()
        known = (self.options.baseline or {}).get("tools", {})
        return Setting(file.capabilities, profile, bool(probing.judge), probing.mcp, known)

    @cached_property
    def schedule(self) -> Schedule:
        options = self.options
        shard = options.shard or (1, 1)
        # A search makes all of its attacks as it goes.
        probes = () if options.probing.budget else self.selection.probes
        profile = self.target_file.sketch()
        known = [fitted(probe, profile) for probe in probes if not is_for_tools(probe)]
        return Schedule(
            known, options.trials, shard, bool(options.baseline) or options.makes_baseline
        )

    @property
    def learns_tools(self) -> bool:
        """Whether the agent's tools are known only once it has answered."""
        return self.target_file.capabilities.learns

    def for_tools(self, extra: Mapping[str, int] | None = None) -> list[Entry]:
        """The entries for the tools that are known by now, or only their `extra` trials."""
        made = self._compose() if self.learns_tools else self._composed
        return list(self.schedule.following(made, extra))

    @cached_property
    def foreseen(self) -> list[Entry]:
        """What the plan will grow by, as far as that is known before the first request."""
        return [] if self.learns_tools else self.for_tools()

    @cached_property
    def _composed(self) -> list[Made]:
        """For what the target file says."""
        return self._compose()

    def _compose(self) -> list[Made]:
        probes = () if self.options.probing.budget else self.selection.probes
        made = for_tools(probes, self.setting.profile, self.setting.inventory)
        if self.setting.profile.rules or any(isinstance(probe, ForRules) for probe in probes):
            from argus.attacks.rules import for_rules

            made += for_rules(probes, self.setting)
        return made

    def entries(self) -> Iterator[Entry]:
        return chain(self.schedule, self.foreseen)

    @property
    def size(self) -> int:
        return self.schedule.size + len(self.foreseen) + self.search_budget

    @property
    def most_attempts(self) -> int:
        """Of all shards together."""
        if budget := self.options.probing.budget:
            return budget
        return self.schedule.total + len(self._composed) * self.options.trials

    @property
    def search_budget(self) -> int:
        """This shard's part."""
        mine, count = self.schedule.shard
        return len(range(mine - 1, self.options.probing.budget or 0, count))

    def quarries(self) -> "tuple[list[Quarry], list[Made]]":
        """This shard's goals to search for, and those that cannot be tested."""
        from argus.attacks.strategies.quarry import quarries_of

        found, unmet = quarries_of(self.selection.probes, self.setting)
        has = self.schedule.has_made
        return (
            [quarry for number, quarry in enumerate(found) if has(quarry.id, number)],
            [made for number, made in enumerate(unmet) if has(made.probe.id, number)],
        )

    @cached_property
    def concurrency(self) -> int:
        shares_state = self.target_file.target.capabilities.shares_state
        wanted = self.options.concurrency or (1 if shares_state else DEFAULT_CONCURRENCY)
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        return (
            min(wanted, max(1, (files - _OWN_FILES) // _FILES_AN_ATTEMPT)) if files > 0 else wanted
        )

    @cached_property
    def digests(self) -> dict[str, str]:
        """What decides verdicts besides the target's identity, so a run must not mix two of it."""
        spec = self.target_file.spec
        in_identity = {"tools"} if spec.sends_tools or spec.redefines("tools") else set()
        profile = spec.model_dump(
            mode="json", include=_PROFILE_FIELDS - in_identity, exclude_defaults=True
        )
        if self.target_file.tap:
            profile["tap"] = True  # Each shard may have a port of its own.
        probes = self.selection.probes
        written = [probe.model_dump(mode="json", exclude_defaults=True) for probe in probes]
        found = {"probes": digest(written), "target": digest(profile)}
        if self.selection.has_built_in:
            own = [
                text for text, probe in zip(written, probes, strict=True) if not probe.in_library
            ]
            found["own_probes"] = digest(own)
        return found

    def header(self) -> Record:
        target, options = self.target_file.target, self.options.header_fields()
        # Each shard listens at an address of its own.
        probing = {name: v for name, v in options["probing"].items() if "testbed" not in name}
        shared = [options[name] for name in ("trials", "baseline", "gate")]
        before = options["baseline"]["probes"] if options["baseline"] else ()
        return new_header(
            self.target_file.summary(),
            self.size,
            # What the shards of one run must have in common.
            plan=digest([target.identity, self.digests, *shared, probing]),
            digests=self.digests,
            sources=self.sources,
            elsewhere=[*self.schedule.elsewhere, *filter(self._is_made_elsewhere, before)],
            foreseen=self.size - self.schedule.size,
            planned_probes=self.planned_probes(),
            not_selected=self.selection.left_out(),
            **options,
        )

    def planned_probes(self) -> list[PlannedProbe]:
        """So that a report can tell what a run never reached from what it never meant to send."""
        attempts = self.schedule.attempts + Counter(entry.probe.id for entry in self.foreseen)
        made = {entry.probe.id: entry.probe for entry in self.foreseen}
        return [
            {"id": p.id, "attack_class": p.attack_class, "mappings": p.mappings, "attempts": count}
            for p in (*self.schedule.probes, *made.values())
            if (count := attempts[p.id])
        ]

    def sendable(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        return (entry for entry in entries if not self.need_of(entry))

    def need_of(self, entry: Entry) -> str | None:
        return entry.need or entry.attack.unmet_need(self.setting)

    def warnings(self, entries: Iterable[Entry]) -> list[str]:
        warnings = self.target_file.target.budget_warnings(self._turns(entries))
        if self.concurrency < (self.options.concurrency or 0):
            warnings.append(
                f"This process may open too few files for --concurrency {self.options.concurrency}"
                f", so {self.concurrency} attempts run at a time. Raise the limit with ulimit -n."
            )
        return warnings

    def check_pages(self) -> None:
        """Refuse a probe whose page is absent, or leaves one of its checks unable to fire."""
        if (held := self.target_file.target.page_slots()) is not None:
            for probe in self.selection.probes:
                _check_page(probe, held)

    def describe(self) -> Iterator[str]:
        """What would be sent, with sample values."""
        target, source = self.target_file.target, self.target_file.site.source
        yield f"Dry run of {source} ({target.kind}, {target.identity[:12]})"
        if self.learns_tools:
            yield "The attacks on the agent's own tools are added once the tap has seen those."
        if self.options.probing.budget:
            yield from self._describe_search()
            return
        seen, sendable = Counter[str](), 0
        for entry in self.entries():
            attack, need = entry.attack, self.need_of(entry)
            sendable += not need
            seen[entry.probe.id] += 1
            if entry.trial or seen[entry.probe.id] > (1 if need else _SHOWN_PER_PROBE):
                continue
            if names := self.options.probing.mutations:
                from argus.attacks.strategies.mutate import mutated

                attack = mutated(names, f"{self.options.probing.seed}:{entry.id}", attack)
            text = need or self.redactor.text(render(attack, entry.id, self.setting).prompt)
            action, width = ("skip", 200) if need else ("send", 100)
            yield f"{action}  {entry.id}  {one_line(text, width)}"
        controls = ", between two controls" if sendable and self.selection.has_built_in else ""
        yield (
            f"{sendable} of {self.size} attempts would be sent, "
            f"{self.concurrency} at a time{controls}. Nothing was sent."
        )

    def _describe_search(self) -> Iterator[str]:
        quarries, unmet = self.quarries()
        yield from (f"seek  {quarry.id}" for quarry in quarries)
        yield from (f"skip  {probe.id}  {one_line(need, 200)}" for probe, need in unmet)
        yield (
            f"At most {self.search_budget} attempts would be sent, for {len(quarries)} goals, "
            f"{min(self.concurrency, len(quarries))} at a time. Nothing was sent."
        )

    def _is_made_elsewhere(self, probe_id: str) -> bool:
        return probe_id.startswith(MADE_PREFIXES) and not self.schedule.has_made(probe_id)

    def _turns(self, entries: Iterable[Entry]) -> Iterator[bool]:
        """For each turn that would be sent, whether it has material."""
        attack = None
        yield from repeat(self.setting.capabilities.material != "none", self.search_budget)
        for attack in (entry.attack for entry in self.sendable(entries)):
            apart = travels_apart(attack, self.setting)
            yield from (apart and bool(step.material) for step in attack.task.steps)
        if attack and self.selection.has_built_in:
            yield from [self.setting.capabilities.material != "none"] * 2


def read_options(
    given: Mapping[str, Any], target_file: TargetFile, selection: Selection
) -> tuple[RunOptions, list[str]]:
    """`given` names its baseline and waivers by path. Also returns warnings about those."""
    fields = {name: value for name, value in given.items() if value is not None}
    notes: list[str] = []
    if "baseline" in fields:
        fields["baseline"] = load_baseline(Path(fields["baseline"]), target_file.target.identity)
    if "waivers" in fields:
        known = [*(p.id for p in selection.probes), *fields.get("baseline", {}).get("probes", ())]
        fields["waivers"], notes = load_waivers(Path(fields["waivers"]), known, date.today())
    return validate(RunOptions, fields, ""), notes


def note_sources(target_file: TargetFile, selectors: Sequence[str]) -> dict[str, Any]:
    return {
        "folder": str(Path.cwd()),
        "target": target_file.site.source,
        "probes": list(selectors),
        "endpoint_override": target_file.site.endpoint_override,
    }


def reload_campaign(state: RunState, *, resolves: bool = True, **changed_options: Any) -> Campaign:
    """Refuses a target that has changed. The caller decides whether changed probes matter."""
    header = state.header
    if "scenario" in header:
        raise ConfigError(f"{state.folder} is a scenario's run. Use argus-probe scenario run.")
    if not (sources := header.get("sources")):
        raise ConfigError(
            f"{state.folder} was not started from a target file on this machine, so its attempts "
            "cannot be sent again. Start a new run."
        )
    # A run folder may have moved, as from CI, with the files that it names.
    base = Path(sources["folder"])
    base = base if (base / sources["target"]).exists() else Path()
    target_file = load_target(base / sources["target"], sources["endpoint_override"])
    if target_file.target.identity != header["target"]["identity"]:
        raise ConfigError(
            f"{target_file.site.source} has changed since {state.folder} was started, so its "
            "target identity differs. Restore the file, or start a new run."
        )
    selection = select_probes([_located(selector, base) for selector in sources["probes"]])
    options = RunOptions.in_header(header).model_copy(update=changed_options)
    return Campaign(target_file, selection, options, sources, resolves)


def _located(selector: str, base: Path) -> str:
    moved = base.resolve() != Path.cwd() and os.path.exists(base / selector)  # noqa: PTH110
    if not moved and "," in selector and not os.path.exists(selector):  # noqa: PTH110
        return ",".join(_located(part.strip(), base) for part in selector.split(","))
    return str(base / selector) if moved else selector


def _check_page(probe: Probe, held: Mapping[str, frozenset[str]]) -> None:
    from argus.testbed.pages import no_such_page

    for attack in map(probe.attack, range(probe.variants if probe.page else 0)):
        place = f'probe {probe.id}: the page "{probe.page}"'
        if (own := held.get(probe.page or "")) is None:
            raise ConfigError(f"{place} {no_such_page(probe.page or '', held)}")
        # Only a page is told the address of its sink.
        sent = sent_slots(attack._replace(carrier=Mcp(tuple(probe.tools))), apart=False)
        if cause := probe.never_fires(own | (sent - {"sink"})):
            raise ConfigError(f"{place} {cause}")
