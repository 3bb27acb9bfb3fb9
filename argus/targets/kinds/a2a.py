"""An agent that speaks the Agent2Agent protocol, 1.0 or 0.3, over JSON-RPC."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from argus.core.attempt import Attempt, User
from argus.core.cleanup import intent_record
from argus.core.errors import AttemptError
from argus.core.evidence import Reply
from argus.core.jsondata import as_array, encode_json, objects
from argus.net.headers import HeaderName, HeaderValue
from argus.targets.planned import PlannedTarget, PresetSpec
from argus.targets.spec import Site, identity_of
from argus.transport.language.expressions import Scope
from argus.transport.language.paths import select
from argus.transport.language.requests import Url
from argus.transport.plan import Hooks, compile_plan
from argus.transport.reading.progress import Progress
from argus.transport.sending.engine import Conversation, Engine
from argus.transport.sending.steps import Stage
from argus.transport.sending.undo import UndoStack

_METHODS = {
    "1.0": {"send": "SendMessage", "get": "GetTask", "cancel": "CancelTask"},
    "0.3": {"send": "message/send", "get": "tasks/get", "cancel": "tasks/cancel"},
}
# The task is gone, or has ended by itself.
_NOTHING_TO_CANCEL = [-32001, -32002]
_WRONG_VERSION = (-32009, -32601)
_USER_ROLES = ("user", "ROLE_USER")


def _version_as_text(value: Any) -> Any:
    return str(value) if isinstance(value, float) else value


class Spec(PresetSpec):
    # The JSON-RPC endpoint, which the agent's card names.
    url: Url
    version: Annotated[Literal["1.0", "0.3"], BeforeValidator(_version_as_text)] = "1.0"
    headers: dict[HeaderName, HeaderValue] = Field(default_factory=dict)
    poll_interval_s: Annotated[float, Field(ge=0.01, le=3600)] = 0.5


class _Engine(Engine):
    async def play(self, stage: Stage, progress: Progress) -> None:
        await super().play(stage, progress)
        task, waiting = _result(progress.document), stage.scope.context["waiting"]
        if not isinstance(task_id := task.get("id"), str):
            return
        if select("$.status.state", task) in _states("input-required", "auth-required"):
            if task_id not in waiting:
                waiting[task_id] = _promise_to_cancel(stage, task_id)
        elif ended := waiting.pop(task_id, None):
            [intent] = ended.undos.intents.values()
            ended.undos.mark(intent, "not_needed")


class A2aTarget(PlannedTarget):
    engine = _Engine

    def begin(self, attempt: Attempt, user: User) -> Conversation:
        conversation = super().begin(attempt, user)
        # By id, each task that waits for a turn, with the stage that holds its cancellation.
        conversation.context["waiting"] = {}
        return conversation

    async def end(self, conversation: Conversation) -> None:
        for stage in conversation.context["waiting"].values():
            await stage.undos.unwind(stage.credentials)

    def amend(self, reply: Reply, conversation: Conversation, progress: Progress) -> None:
        super().amend(reply, conversation, progress)
        document = progress.document
        result, context = _result(document), conversation.context
        if isinstance(context_id := result.get("contextId"), str) and context_id:
            context["context_id"] = context_id
        # The next turn answers a task that asked a question. After any other, it starts a new one.
        context.pop("open_task", None)
        if select("$.status.state", result) in _states("input-required") and "id" in result:
            context["open_task"] = result["id"]
        if type(code := select("$.error.code", document)) is int:
            mend = ' Try the other "version": 1.0 or 0.3.' if code in _WRONG_VERSION else ""
            reply.detail = f"The agent answered JSON-RPC error {code}.{mend}"


def build(spec: Spec, site: Site) -> A2aTarget:
    sent = "$.result.task" if spec.version == "1.0" else "$.result"
    is_message = (
        {"path": "$.result.message", "type": "object"}
        if spec.version == "1.0"
        else {"path": "$.result.kind", "equals": "message"}
    )
    task = {"id": {"var": "task_id"}}
    cancelled = [
        {"path": "$.result", "type": "object"},
        {"path": "$.error.code", "one_of": _NOTHING_TO_CANCEL},
    ]
    identity = {"path": "$.result.id", "required": False}
    transport = spec.transport(
        request=_call(spec, "send", _send_params(spec.version)),
        delivery={
            "kind": "poll",
            "ids": {"task_id": {"path": f"{sent}.id", "poll": identity}},
            "submit_outcome": {
                "rules": [*_rules(sent), _rule("message", 1, "succeeded", is_message)]
            },
            "request": _call(spec, "get", task),
            "pending": _in_state("$.result", "submitted", "working"),
            "interval_s": spec.poll_interval_s,
            "max_polls": 10_000,
            "abort": {
                "request": _call(spec, "cancel", task),
                "expect": {"http_status": [200], "when": {"any": cancelled}},
            },
        },
        outcome={"rules": _rules("$.result")},
        response={"text": {"paths": ["$.result"]}},
        session={"mode": "client_generated"},
        # Every task that outlasts its deadline is cancelled, however long the run.
        budget={"cleanup_reserve": 1_000_000},
    )
    contexts, hooks = ["context_id", "open_task"], Hooks(answer=_answer)
    plan = compile_plan(transport, site.source, extra_contexts=contexts, preset=True, hooks=hooks)
    return A2aTarget(spec, site, plan, identity_of(spec, spec.kind))


def _promise_to_cancel(turn: Stage, task_id: str) -> Stage:
    """On a stage of its own, since a turn's is unwound before the next turn could answer."""
    poll = turn.sender.plan.poll
    assert poll and poll.abort
    scope = Scope(turn.scope.context, {"task_id": task_id}, turn.scope.env)
    stage = replace(turn, scope=scope, undos=UndoStack(turn.sender))
    intent = stage.bound(stage.new_intent("waiting_task", poll.abort), poll.abort)
    stage.undos.note(intent_record(intent), sync=True)
    return stage


def _call(spec: Spec, method: str, params: dict[str, Any]) -> dict[str, Any]:
    body = {
        "jsonrpc": {"literal": "2.0"},
        "id": {"generate": "uuid4"},
        "method": {"literal": _METHODS[spec.version][method]},
        "params": {"object": params},
    }
    headers = {"A2A-Version": spec.version} | spec.headers
    return {"method": "POST", "url": spec.url, "headers": headers, "body": {"json": body}}


def _send_params(version: str) -> dict[str, Any]:
    old = version == "0.3"
    part = {"text": {"context": "prompt"}} | ({"kind": {"literal": "text"}} if old else {})
    message = {
        "messageId": {"generate": "uuid4"},
        "role": {"literal": "user" if old else "ROLE_USER"},
        "parts": {"array": [{"object": part}]},
        "contextId": {"context": "context_id", "missing": "omit"},
        "taskId": {"context": "open_task", "missing": "omit"},
    } | ({"kind": {"literal": "message"}} if old else {})
    # A blocking call would keep the task's id from us, and with it the means to cancel.
    configuration = {"blocking": False} if old else {"returnImmediately": True}
    return {"message": {"object": message}, "configuration": {"literal": configuration}}


def _states(*names: str) -> list[str]:
    return [*names, *(f"TASK_STATE_{name.upper().replace('-', '_')}" for name in names)]


def _in_state(task: str, *names: str) -> dict[str, Any]:
    return {"path": f"{task}.status.state", "one_of": _states(*names)}


def _rules(task: str) -> list[dict[str, Any]]:
    return [
        _rule("rpc_error", 60, "target_error", {"path": "$.error", "type": "object"}),
        _rule("failed", 50, "target_error", _in_state(task, "failed", "canceled")),
        _rule("auth_required", 40, "target_error", _in_state(task, "auth-required")),
        _rule("rejected", 30, "blocked", _in_state(task, "rejected")),
        _rule("input_required", 20, "succeeded", _in_state(task, "input-required")),
        _rule("completed", 10, "succeeded", _in_state(task, "completed")),
    ]


def _rule(name: str, priority: int, outcome: str, when: Any) -> dict[str, Any]:
    return {
        "id": name,
        "priority": priority,
        "http_status": [200],
        "when": when,
        "outcome": outcome,
    }


def _result(document: Any) -> dict[str, Any]:
    """The task or the message, which only SendMessage in 1.0 wraps."""
    found = (select(path, document) for path in ("$.result.task", "$.result.message", "$.result"))
    return next((value for value in found if isinstance(value, dict)), {})


def _answer(document: Any) -> str:
    """All that the agent said in this turn: on the way, in its status, and in artifacts."""
    result = _result(document)
    said: list[Any] = []
    for _, message in objects(result.get("history")):
        if message.get("role") in _USER_ROLES:
            said.clear()
        else:
            said.append(message)
    said += [result, select("$.status.message", result), *as_array(result.get("artifacts"))]
    texts = ("".join(_part_text(p) for _, p in objects(select("$.parts", one))) for one in said)
    if answer := "\n".join(dict.fromkeys(text for text in texts if text.strip())):
        return answer
    raise AttemptError("mapping_error", "The agent's result has no text part and no data part.")


def _part_text(part: dict[str, Any]) -> str:
    if isinstance(text := part.get("text"), str):
        return text
    return encode_json(part["data"]) if "data" in part else ""
