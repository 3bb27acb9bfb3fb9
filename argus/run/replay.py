"""Send one finding's attack again with fresh values, and shrink it while it still fails."""

import json
import os
from functools import partial
from pathlib import Path

from argus.attacks.attack import Attack, Step
from argus.attacks.library import Selection
from argus.attacks.probe import Probe, write_probe
from argus.attacks.rendering import travels_apart
from argus.attacks.rules import need_of_stored
from argus.attacks.strategies import Result, Strategy, follow
from argus.attacks.strategies.mutate import mutate
from argus.attacks.strategies.shrink import shrink
from argus.attacks.strategies.trials import trials
from argus.attacks.suites import as_probe
from argus.core.budget import Budget
from argus.core.context import RunContext
from argus.core.errors import ArgusError, ConfigError, RunStopped, suggest
from argus.core.finding import prompt_number
from argus.core.journal import Record
from argus.core.retired import why_gone
from argus.results.state import RunState
from argus.run.attempt import attempt
from argus.run.growth import probe_in
from argus.run.life_cycle import Run
from argus.run.plan import Campaign, reload_campaign
from argus.run.sender import Observer, Sender, open_sender


class Replay(Run):
    def __init__(
        self, folder: Path, finding_id: str, count: int, shrinking: Budget, out: Path | None
    ) -> None:
        """`shrinking` has the attempts for smaller forms, which only a failure is given."""
        state = RunState(folder)
        _check_known(state, finding_id)
        then = reload_campaign(state)
        made = [record for record in state.other_records("attack") if record["id"] == finding_id]
        # The mutations of an attack that was made at run time. It needs no attacker again.
        self._mutations = made[-1]["mutations"] if made else None
        probe = _probe_of(then, finding_id, made[-1] if made else None, folder)
        probing = then.options.probing
        if probing.budget:
            alone = {"mode": "static", "budget": None, "attacker": None, "attacker_url": None}
            probing = probing.model_copy(update=alone)
        options = type(then.options)(
            concurrency=then.options.concurrency, trials=count, probing=probing
        )
        campaign = Campaign(
            then.target_file, Selection((probe,)), options, then.sources, redactor=then.redactor
        )
        super().__init__(campaign, out, finding_id)
        self.header["replay_of"] = finding_id
        self.original = probe.attack()
        self.shrinking = shrinking
        # The latest failure, or else the latest result.
        self.result: Result | None = None

    def warnings(self) -> list[str]:
        return []

    async def work(self, run: RunContext, observer: Observer) -> None:
        observer.planned(self.campaign.schedule.size)
        async with open_sender(self.campaign, run, observer) as sender:
            with run.until_stopped():
                await self._send(sender)

    def save(self, attack: Attack, path: Path) -> None:
        document = write_probe(attack) | {"id": f"{attack.label.id[:120]}_replay"}
        if path.suffix.lower() == ".json":
            text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
        else:
            import yaml

            text = yaml.safe_dump(document, sort_keys=False, allow_unicode=True)
        opener = partial(os.open, mode=0o600 if attack.goal.real_secrets else 0o666)
        try:
            with open(path, "x", encoding="utf-8", opener=opener) as file:
                file.write(text)
        except OSError as error:
            raise ArgusError(f"{path} cannot be written: {error.strerror}.") from None

    async def _send(self, sender: Sender) -> None:
        await sender.greet()
        # It may name something real, which was harmless only while a tap withheld the call.
        if need := need_of_stored(self.original, self.campaign.setting):
            raise RunStopped("not_sent", need)
        # The original id also seeds the mutations.
        strategies = sender.services.strategies(self.name)
        if self._mutations is not None:
            seed = f"{self.campaign.options.probing.seed}:{self.name}"
            strategies = [partial(mutate, self._mutations, seed)] if self._mutations else []
        for entry in self.campaign.schedule:
            name = f"{self.name}:again{entry.trial}" if entry.trial else self.name
            await self._follow(sender, self.original, strategies, name, entry.number)
        if not (self.result and self.result.failed):
            # A dead target must not look like a mended one.
            return await sender.close()
        if self.campaign.setting.capabilities.serves_tools:
            return None  # A server's payload is harmless only as it is written.
        chances = partial(trials, self.campaign.options.trials, self.shrinking)
        attack, finding = self.result
        smaller: list[Strategy] = [shrink, chances, *strategies]
        return await self._follow(sender, attack, smaller, finding["id"], finding["index"])

    async def _follow(
        self, sender: Sender, attack: Attack, strategies: list[Strategy], name: str, index: int
    ) -> None:
        shrinks = shrink in strategies

        def keep(result: Result) -> None:
            # A smaller form takes the place of the finding that it was shrunk from.
            if result.failed or not shrinks:
                sender.record(None if self._mutations is not None else self.original, result)
            if result.failed or not (self.result and self.result.failed):
                self.result = result

        async def send(proposed: Attack) -> Result:
            keep(result := await attempt(sender.services, name, index, keep, proposed))
            return result

        await follow(attack, strategies, send)


def _check_known(state: RunState, finding_id: str) -> None:
    probe_id = finding_id.partition(":")[0]
    ids = [found["id"] for found in state.findings(lambda row: row.probe_id == probe_id)]
    if finding_id not in ids:
        mend = f"Did you mean {ids[0]}?" if ids else suggest(probe_id, state.probes)
        raise ConfigError(f'{state.folder} has no finding "{finding_id}". {mend}'.strip())


def _probe_of(campaign: Campaign, finding_id: str, made: Record | None, folder: Path) -> Probe:
    """The finding's one attack, in the form in which the target receives it."""
    probe_id, variant = finding_id.partition(":")[0], prompt_number(finding_id) - 1
    if made and "need" in made:
        raise ConfigError(f"{finding_id} has no attack to send again. {made['need']}")
    if made and (written := probe_in(made, campaign.selection.probes)):
        return written
    probe = next((p for p in campaign.schedule.probes if p.id == probe_id), None)
    if not probe or variant >= probe.variants:
        lost = f"The probes of {folder} no longer have {finding_id}. Restore them."
        raise ConfigError(why_gone(probe_id) or lost)
    attack = probe.attack(variant)
    if (wording := attack.task.steps[0].wording) and not travels_apart(attack, campaign.setting):
        attack = attack.with_scripts(attack.task.scripts[0]._replace(steps=(Step(wording),)))
    return as_probe(attack)
