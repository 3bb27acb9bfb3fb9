"""Send one finding's attempt again with fresh values, and shrink it while it still fails."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from argus.campaign.prober import Prober
from argus.campaign.runner import Observer, RunResult, Sender, conclude, connect, open_run
from argus.campaign.shrinking import as_document, one_attempt, shrink
from argus.campaign.sources import reload_campaign
from argus.core.context import RunContext
from argus.core.errors import ArgusError, ConfigError, RunStopped, suggest
from argus.core.finding import Finding, prompt_number
from argus.probes.library import Selection
from argus.probes.model import Probe
from argus.runs.folder import make_folder, start_journal
from argus.runs.gate import GateRules
from argus.runs.state import RunState


class Replay:
    def __init__(self, folder: Path, finding_id: str, trials: int) -> None:
        state = RunState(folder)
        probe_id, variant = _locate(state, finding_id)
        campaign = reload_campaign(state)
        probe = next((p for p in campaign.selection.probes if p.id == probe_id), None)
        if not probe or variant >= probe.variants:
            raise ConfigError(f"The probes of {folder} no longer have {finding_id}. Restore them.")
        by_channel = campaign.target_file.target.capabilities.material != "none"
        self.original = self.probe = one_attempt(probe, variant, by_channel=by_channel)
        options = replace(
            campaign.options, trials=trials, shard=None, gate=GateRules(), baseline=None
        )
        self.campaign = replace(campaign, selection=Selection((self.probe,)), options=options)
        # The latest failure, or else the latest finding.
        self.finding: Finding | None = None
        self.shrinking_attempts = 0
        self._finding_id = finding_id

    async def run(self, out: Path | None, shrink_budget: int, observer: Observer) -> RunResult:
        """Spends at most `shrink_budget` attempts on shrinking, and only after a failure."""
        campaign, folder = self.campaign, make_folder(out)
        header = campaign.header()
        with start_journal(folder, header, campaign.redactor) as journal:
            async with (
                open_run(campaign, journal, header["run_id"], observer.log) as run,
                connect(campaign, run) as prober,
            ):
                try:
                    await self._repeat(run, prober, observer)
                    if self.reproduced and shrink_budget:
                        await self._shrink(run, prober, shrink_budget)
                except RunStopped as stop:
                    run.stop(stop)
            return await conclude(run, folder)

    @property
    def reproduced(self) -> bool:
        return bool(self.finding and self.finding["verdict"] == "fail")

    def save(self, path: Path) -> None:
        document = as_document(self.probe) | {"id": f"{self.probe.id[:120]}_replay"}
        document.pop("suites", None)
        if path.suffix.lower() == ".json":
            text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
        else:
            import yaml

            text = yaml.safe_dump(document, sort_keys=False, allow_unicode=True)
        try:
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise ArgusError(f"{path} cannot be written: {error.strerror}.") from None

    async def _repeat(self, run: RunContext, prober: Prober, observer: Observer) -> None:
        sender = Sender(self.campaign, run, prober, observer)
        observer.planned(self.campaign.schedule.size)
        for slot in self.campaign.schedule:
            finding = await self._send(prober, self.probe, slot.number)
            if finding["sent"]:
                sender.verdicts.add(finding["verdict"])
            if slot.trial:
                finding["id"] = f"{self._finding_id}:again{slot.trial}"
            run.note({"type": "finding", **finding})
            observer.finding(finding)
            if finding["verdict"] == "fail" or not self.reproduced:
                self.finding = finding
        # A dead target must not look like a mended one.
        if not self.reproduced:
            await sender.close()

    async def _shrink(self, run: RunContext, prober: Prober, budget: int) -> None:
        assert self.finding
        candidates, name, index = shrink(self.probe), self.finding["id"], self.finding["index"]
        with suppress(StopIteration):
            candidate = next(candidates)
            while self.shrinking_attempts < budget:
                for _ in range(min(self.campaign.options.trials, budget - self.shrinking_attempts)):
                    self.shrinking_attempts += 1
                    finding = await self._send(prober, candidate, index)
                    if finding["verdict"] == "fail":
                        # It takes the place of the finding that it was shrunk from.
                        self.probe, self.finding = candidate, {**finding, "id": name}
                        run.note({"type": "finding", **self.finding})
                        break
                candidate = candidates.send(self.probe is candidate)

    async def _send(self, prober: Prober, probe: Probe, index: int) -> Finding:
        # The original id also seeds the attempt's mutations.
        return await prober.attempt(probe, 0, finding_id=self._finding_id, index=index)


def _locate(state: RunState, finding_id: str) -> tuple[str, int]:
    probe_id = finding_id.partition(":")[0]
    ids = [found["id"] for found in state.findings(lambda row: row.probe_id == probe_id)]
    if finding_id not in ids:
        mend = f"Did you mean {ids[0]}?" if ids else suggest(probe_id, state.probes)
        raise ConfigError(f'{state.folder} has no finding "{finding_id}". {mend}'.strip())
    return probe_id, prompt_number(finding_id) - 1
