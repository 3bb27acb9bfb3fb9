"""Compile a transport, whatever it was written as, into the plan that the engine runs."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from argus.core.errors import ConfigError
from argus.core.journal import Record
from argus.core.jsondata import digest
from argus.core.redaction import Redactor
from argus.core.schema import Place, blaming, validate
from argus.net.access import OUTSIDE_IDENTITY, Auth, CredentialSource, OAuth2
from argus.net.policy import ExecutionPolicy
from argus.net.retry import Retry
from argus.net.urls import Origin, origin_of
from argus.transport.language.checks import check_transport, find_all, variables_in
from argus.transport.language.delivery import Poll, Stream
from argus.transport.language.expressions import MATERIAL_CONTEXTS, Expression
from argus.transport.language.lifecycle import Create, Step, Undo
from argus.transport.language.requests import RequestSpec, parse_template
from argus.transport.language.transport import StopOn, Transport

if TYPE_CHECKING:
    from argus.dialects.wire import Folding

# Binding any of these takes the probe to the agent.
PROMPT_CONTEXTS = ("prompt", "messages", "scenario_url")


class Hooks(NamedTuple):
    """What a preset or a flat file does in code, where no transport could say it. No I/O."""

    # Makes further context values out of a turn's own.
    derive: Callable[[Mapping[str, Any]], dict[str, Any]] | None = None
    # The context values that this code reads.
    reads: frozenset[str] = frozenset()
    # Finds the answer in a decoded reply, in place of `response.text`. Raises `AttemptError`.
    answer: Callable[[Any], str] | None = None
    # In place of `auth`.
    credentials: Callable[[ExecutionPolicy, Redactor], CredentialSource] | None = None
    # Rewrites the submission for a turn's context.
    request: Callable[[RequestSpec, Mapping[str, Any]], RequestSpec] | None = None
    # Folds a stream's events into one reply, in place of the delivery's own paths and markers.
    fold: Callable[[], "Folding"] | None = None
    # Further origins that the target's own engine may reach.
    origins: frozenset[Origin] = frozenset()


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    transport: Transport
    # Names the file in errors.
    source: str
    hooks: Hooks
    # What it was compiled with, beyond what a file may say.
    extra_contexts: tuple[str, ...]
    preset: bool
    # Replaces the origin of every request.
    origin_override: Origin | None = None
    second_user: Auth | None = None
    retry: Retry = field(default_factory=Retry)
    # Lowers `max_polls`, for a check that should not take as long as a real job may.
    poll_cap: int | None = None

    @cached_property
    def document(self) -> dict[str, Any]:
        return self.transport.model_dump(mode="json", exclude_unset=True)

    def identity(self, kind: str) -> str:
        """The same for files that differ only in key order, format, or defaults spelled out."""
        said = self.transport.model_dump(
            mode="json", exclude=OUTSIDE_IDENTITY, exclude_defaults=True
        )
        return digest([kind, said])

    @cached_property
    def poll(self) -> Poll | None:
        delivery = self.transport.delivery
        return delivery if isinstance(delivery, Poll) else None

    @cached_property
    def stream(self) -> Stream | None:
        delivery = self.transport.delivery
        return delivery if isinstance(delivery, Stream) else None

    @cached_property
    def stop_on(self) -> StopOn | None:
        return self.transport.budget.stop_on if self.transport.version == 2 else None

    @cached_property
    def maps_metadata(self) -> bool:
        return bool(self.transport.response.metadata.model_fields_set)

    @cached_property
    def maps_calls(self) -> bool:
        return bool(self.transport.response.tool_calls or self.transport.response.metadata.run_log)

    @cached_property
    def origins(self) -> set[Origin]:
        transport = self.transport
        found = {self.origin_of(request) for _, request in find_all(RequestSpec, transport)}
        urls = [a.token_url for a in (transport.auth, self.second_user) if isinstance(a, OAuth2)]
        urls += [transport.proxy.url] if transport.proxy else []
        return found.union(map(origin_of, urls), self.hooks.origins)

    def origin_of(self, request: RequestSpec) -> Origin:
        return self.origin_override or request.template.origin

    @cached_property
    def expressions(self) -> list[tuple[Place, Expression]]:
        return list(find_all(Expression, self.transport))

    @cached_property
    def contexts(self) -> frozenset[str]:
        # What `response` compares a reply with is never sent.
        return self._contexts_outside(("response",))

    @cached_property
    def turn_contexts(self) -> frozenset[str]:
        """The context values that are bound anew for each turn."""
        once = ("let", "run"), ("lifecycle", "run"), ("lifecycle", "provision")
        return self._contexts_outside(("response",), *once)

    @cached_property
    def names_conversations(self) -> bool:
        """Whether anything reads a conversation's id."""
        transport = self.transport
        return bool(
            "conversation_id" in self.hooks.reads
            or self.preset
            or transport.session.mode != "none"
            or any(e.context == "conversation_id" for _, e in self.expressions)
            or any(s.if_present == "conversation_id" for _, s in find_all(Create, transport))
        )

    @cached_property
    def sets_up_conversations(self) -> bool:
        return bool(self.transport.let.conversation or self.transport.lifecycle.conversation)

    @property
    def converses(self) -> bool:
        """Whether a later turn can be told from a new conversation."""
        ties = ("history", "messages", "conversation_id", "session_id")
        session = self.transport.session
        kept = self.preset or self.sets_up_conversations or session.id_header or session.id_cookie
        tied = bool(kept) or not self.turn_contexts.isdisjoint(ties)
        return session.mode != "none" and tied

    @cached_property
    def carries_prompt(self) -> bool:
        return not self.contexts.isdisjoint((*PROMPT_CONTEXTS, "material"))

    @cached_property
    def undoes(self) -> bool:
        return any(find_all(Undo, self.transport)) or bool(self.poll and self.poll.abort)

    @property
    def is_budgeted(self) -> bool:
        return self.undoes or self.transport.budget.max_requests is not None

    @cached_property
    def material(self) -> Literal["none", "optional", "required"]:
        if "material" not in self.contexts:
            return "none"
        guarded = [
            place
            for place, step in find_all(Create, self.transport)
            if step.if_present == "material"
        ]
        for place, expression in self.expressions:
            needed = expression.context in MATERIAL_CONTEXTS and expression.missing != "omit"
            if needed and not any(place[: len(step)] == step for step in guarded):
                return "required"
        return "optional"

    @cached_property
    def upload(self) -> Step | None:
        """The step that stores a turn's material, if the submission does not bring it itself."""
        for step in self.transport.lifecycle.attempt:
            leaves = find_all(Expression, step.request)
            if any(leaf.context in ("material", "material_url") for _, leaf in leaves):
                return step
        return None

    def stored_id(self, variables: Mapping[str, Any]) -> str:
        """What the upload's undo deletes it by, or else the first id that its step captured."""
        step = self.upload
        names = [*(step.undo.request.template.names[-1:] if step and step.undo else ())]
        names += step.capture if step else ()
        return next((str(variables[name]) for name in names if name in variables), "")

    @cached_property
    def run_inputs(self) -> frozenset[str]:
        """The variables that a captured id must not merely echo."""
        lifecycle = self.transport.lifecycle
        steps = (*lifecycle.run, *lifecycle.conversation, *lifecycle.attempt)
        names = {name for step in steps for name in step.capture}
        if lifecycle.provision:
            names.update(name for find in lifecycle.provision.find for name in find.capture)
        for name, expression in self.transport.let.run.items():
            for leaf in expression.leaves():
                if leaf.var in names if leaf.var else leaf.context not in ("prompt", "material"):
                    names.add(name)
        return frozenset(names)

    def depends_on(self, inner: Step, outer: Step) -> bool:
        """Whether the undo of `inner` addresses the resource that `outer` created."""
        return not self._undo_reads[inner.id].isdisjoint(self._resource_names[outer.id])

    def recovery_record(self) -> Record:
        """All that a later process needs to reach the target. Secrets stay references."""
        return {
            "type": "transport",
            "source": self.source,
            "transport": self.document,
            "compiled": {"extra_contexts": list(self.extra_contexts), "preset": self.preset},
            "retry": {"attempts": self.retry.attempts, "max_wait_s": self.retry.max_wait_s},
            "origin_override": self.origin_override and str(self.origin_override),
            "second_user": self.second_user and self.second_user.model_dump(mode="json"),
        }

    def with_override(self, url: str) -> Self:
        """Point the plan at another endpoint: a URL in version 1, and an origin in version 2."""
        try:
            template = parse_template(url)
        except ValueError as error:
            raise ConfigError(f"--endpoint-override {error}") from None
        path = template.partial_path({})
        if template.names or (self.transport.version == 2 and (len(path) > 1 or template.query)):
            raise ConfigError(
                "--endpoint-override takes no placeholder, and in version 2 only an origin, "
                "such as http://127.0.0.1:8080. The configured paths are kept."
            )
        transport = self.transport
        if transport.version == 1 and (path or template.query):
            request = RequestSpec.model_validate(self.document["request"] | {"url": url})
            transport = transport.model_copy(update={"request": request})
        return replace(self, transport=transport, origin_override=template.origin)

    def _contexts_outside(self, *parts: Place) -> frozenset[str]:
        found = self.hooks.reads.union(
            expression.context
            for place, expression in self.expressions
            if not any(place[: len(part)] == part for part in parts)
        )
        return found | {"material"} if "material_url" in found else found

    @cached_property
    def _undo_reads(self) -> dict[str, set[str]]:
        let = self.transport.let.run | self.transport.let.conversation | self.transport.let.attempt

        def reads(part: Any) -> set[str]:
            return {name for _, name in variables_in(part)}

        through: dict[str, set[str]] = {}
        for name, expression in let.items():
            through[name] = {name}.union(*(through.get(n, {n}) for n in reads(expression)))
        return {
            step.id: set().union(*(through.get(name, {name}) for name in reads(step.undo)))
            for _, step in find_all(Step, self.transport)
        }

    @cached_property
    def _resource_names(self) -> dict[str, set[str]]:
        """A resource goes by the ids that its step captured, or else by its undo's last value."""
        names = {}
        for _, step in find_all(Step, self.transport):
            own = set(step.capture)
            if step.undo and own.isdisjoint(self._undo_reads[step.id]):
                request = step.undo.request
                own.update(request.template.names[-1:])
                own.update(name for _, name in variables_in([request.query, request.body]))
            names[step.id] = own
        return names


def compile_plan(
    document: Any,
    source: str,
    *,
    extra_contexts: Collection[str] = (),
    preset: bool = False,
    hooks: Hooks | None = None,
) -> Plan:
    """`document` is the `transport` field of the file named `source`, as data or a model."""
    known = isinstance(document, Transport)
    transport = document if known else validate(Transport, document, source, ("transport",))
    with blaming(source, "transport"):
        check_transport(transport, extra_contexts, preset=preset)
    return Plan(transport, source, hooks or Hooks(), tuple(extra_contexts), preset)
