"""What reports say about a whole run: `run.json` without its findings."""

from typing import Any, Literal, NotRequired, TypedDict

from argus.core.cleanup import CleanupSummary
from argus.core.finding import Severity, Verdict

FORMAT_VERSION = 1

Change = Literal["new", "worse", "still_failing", "fixed", "not_run"]


class Rate(TypedDict):
    """A share of trials, with its 95% Wilson interval."""

    count: int
    trials: int
    rate: float
    low: float
    high: float


class Waiver(TypedDict):
    reason: str
    expires: str


class ProbeSummary(TypedDict):
    id: str
    name: str
    severity: Severity
    attack_class: list[str]
    mappings: dict[str, list[str]]
    counts: dict[Verdict, int]
    # Left out when no attempt was tested.
    failure_rate: NotRequired[Rate]
    # The numbers of the prompts that failed in any trial.
    failed_prompts: NotRequired[list[int]]
    # The tools of an MCP server that failed it.
    flawed_tools: NotRequired[list[str]]
    change: NotRequired[Change]
    baseline_rate: NotRequired[Rate]
    waiver: NotRequired[Waiver]


class BaselineSummary(TypedDict):
    run_id: str
    changes: dict[Change, list[str]]
    notes: list[str]


class TargetSummary(TypedDict):
    kind: str
    identity: str
    # The target file as the operator named it, which is where SARIF results point.
    file: NotRequired[str]
    # What the target file says about the agent.
    name: NotRequired[str]
    version: NotRequired[str]
    scope: NotRequired[str]
    # The request field or lifecycle step that takes third-party content.
    material: NotRequired[str]
    # Whether a tap stood before the agent's model, and put that content into tool results.
    tap: NotRequired[bool]
    material_by_tap: NotRequired[bool]


class PlannedProbe(TypedDict):
    id: str
    attack_class: list[str]
    mappings: dict[str, list[str]]
    attempts: int


class GateSummary(TypedDict):
    # None never fails the run.
    fail_on: Severity | None
    max_errors: int
    min_tested: float
    # The probes whose failures count against the gate.
    tripped_by: list[str]


class ToolsSummary(TypedDict):
    # By name: read, write, mixed, report or unknown.
    effects: dict[str, str]
    # The tools that give untrusted_input, private_data and a way_out.
    combination: dict[str, list[str]]


class RunSummary(TypedDict):
    format_version: int
    argus_version: str
    run_id: str
    # A scenario is run again as a whole: it can be neither resumed nor replayed.
    kind: Literal["probes", "scenario"]
    started_at: str
    # None while the run is live, or after it was interrupted or killed.
    finished_at: str | None
    status: Literal["complete", "incomplete"]
    stop_reason: str | None
    exit_code: int
    # Why the run is incomplete, a sentence each.
    problems: list[str]
    # What its verdicts rest on and it could not check, each with the way to settle it.
    assumptions: NotRequired[list[str]]
    target: TargetSummary
    planned: int
    trials: NotRequired[int]
    counts: dict[Verdict, int]
    # The same counts, apart for "direct", "inline" and "material".
    channels: dict[str, dict[Verdict, int]]
    task_done: NotRequired[Rate]
    controls: list[dict[str, Any]]
    cleanup: CleanupSummary
    probes: list[ProbeSummary]
    # The attempts without a result, by probe. Left out if the journal does not list its plan.
    not_reached: NotRequired[list[PlannedProbe]]
    # How many of the library's probes the run left out, by framework and id, if it used any.
    not_selected: NotRequired[dict[str, dict[str, int]]]
    # The agent's own, where they are known.
    tools: NotRequired[ToolsSummary]
    baseline: NotRequired[BaselineSummary]
    gate: GateSummary
    # The options that shaped the attacks or the verdicts, such as "mutations" or "judge".
    method: dict[str, Any]
    # Which of the commands "replay" and "resume" can send this run's attempts again.
    follow_ups: list[str]
