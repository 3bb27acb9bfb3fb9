"""The body of `POST /redteam/run`."""

from bisect import bisect_right
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, model_validator

from argus.core.finding import Severity, Verdict
from argus.core.schema import FieldError, Model

RUN_ID = r"^[A-Za-z0-9-]{8,64}$"

ClientName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]
Count = Annotated[int, Field(ge=0, le=10**9)]


class BaselineOrder(Model):
    run_id: str
    trials: Annotated[Count, Field(ge=1)]
    probes: dict[str, Annotated[list[Count], Field(min_length=2, max_length=2)]] = Field(
        description="Failures and trials, by probe."
    )
    failed_prompts: dict[str, list[Count]] = Field(default={})
    tools: dict[str, str] = Field(default={}, description="A digest of each MCP tool.")
    flawed_tools: dict[str, list[str]] = Field(default={}, description="By probe.")
    flaky: Count = Field(0, description="How many probes failed only now and then.")
    elusive: Count = Field(0, description="Of those, the severe ones that failed at most half.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, (failures, tested) in self.probes.items():
            if failures > tested:
                raise FieldError(("probes", name), "has more failures than trials.")
        return self


class Rest(Model):
    """What is left of a run, by its caller's own journal."""

    attempts: list[Annotated[list[Count], Field(min_length=2, max_length=2)]] = Field(
        description="The first and last index of each stretch of the plan to send, in order."
    )
    extra: dict[str, Count] = Field(default={}, description="Extra trials so far, by probe.")
    unchecked: list[Verdict] = Field(default=[], description="Those that await a closing control.")
    open: list[str] = Field(default=[], description="The undo intents that seem to be open.")
    closed: list[str] = Field(default=[], description="Those that the caller saw to itself.")
    repeat_effects: bool = False
    added: dict[str, Count] = Field(default={}, description="Indexes of attacks made at run time.")
    grows: bool = Field(False, description="More attacks are still to be made.")

    def wants(self, index: int) -> bool:
        place = bisect_right(self.attempts, index, key=lambda stretch: stretch[0])
        return place > 0 and index <= self.attempts[place - 1][1]


_EXAMPLE: dict[str, Any] = {
    "target": {"kind": "openai_compat", "base_url": "https://agent.example/v1", "model": "support"},
    "probes": ["quick"],
}


class RunOrder(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    target: dict[str, Any] = Field(description="The content of a target file.")
    probes: list[Annotated[str, Field(max_length=256)] | dict[str, Any]] = Field(
        default=["default"],
        min_length=1,
        max_length=5000,
        description="Whole probes, or library ids, globs, attack classes and suites. No paths.",
    )
    probes_digest: str | None = Field(None, description="Refuse the run if the probes differ.")
    run_id: Annotated[str, Field(pattern=RUN_ID)] | None = None
    concurrency: Annotated[int, Field(ge=1)] | None = None
    trials: Annotated[int, Field(ge=1, le=1_000_000)] = 1
    shard: Annotated[list[Count], Field(min_length=2, max_length=2)] | None = None
    endpoint_override: str | None = None
    probing: dict[str, Any] = Field(
        default={}, description="mutations, seed, sink_wait_s, mcp, budget."
    )
    baseline: BaselineOrder | None = None
    makes_baseline: bool = Field(False, description="Spend the extra trials that one needs.")
    waived: list[str] = Field(default=[], description="Probes that get no extra trials.")
    fail_fast: Severity | None = Field(
        None, description="Stop at a failure this severe, unless it is waived or in the baseline."
    )
    client: ClientName | None = Field(None, description="The client that runs a browser target.")
    detach: bool = Field(False, description="The run goes on if its caller leaves.")
    resume: Rest | None = Field(None, description="Go on with the run that run_id names.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.shard and not 1 <= self.shard[0] <= self.shard[1]:
            raise FieldError(("shard",), "must be [I, N] with I from 1 to N.")
        if self.resume and not self.run_id:
            raise FieldError(("run_id",), "is required with resume. Add it.")
        return self
