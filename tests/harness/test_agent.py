import asyncio
import subprocess
import sys
from typing import Literal

import pytest
import trio

from argus import Harness, Policy, Provider, ProviderError, arun_fleet, run_fleet, tool
from argus.core.errors import ConfigError
from argus.harness.language import LANGUAGES, Language, choose_language
from tests.support.agent import Scripted, call, completion, result_of
from tests.support.cli import ROOT


def offered(request):
    return [spec["name"] for spec in request["tools"]]


def system_prompt():
    provider = Scripted()
    Harness(provider=provider, persist=False).run("task")
    return provider.requests[0]["system"]


def test_importing_argus_loads_nothing_else():
    code = "import argus, sys; print([m for m in sys.modules if m.startswith(('argus.', 'trio'))])"
    assert (
        subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
        == "['argus.version']\n"
    )


def test_a_turn_step_by_step(workdir):
    events = []
    provider = Scripted(["Writing.", call("write_file", path="a", content="1")], "Finished.")
    harness = Harness(
        "new/folder", provider=provider, policy=Policy("yolo"), on_event=lambda *e: events.append(e)
    )
    assert harness.run("task") == "Finished."
    assert (workdir / "new/folder/a").read_text() == "1"
    kinds = "usage assistant tool_start tool_end usage assistant"
    assert [kind for kind, _ in events] == kinds.split()
    assert (events[3][1]["name"], events[3][1]["status"]) == ("write_file", "ok")
    assert harness.usage == {"input_tokens": 20, "output_tokens": 4, "total_tokens": 24}
    tools = "read_file write_file edit_file list_files grep bash read_process stop_process"
    assert offered(provider.requests[0]) == [*tools.split(), "remember", "spawn_agent"]


def test_the_turn_limit_asks_for_a_wrap_up_without_tools():
    events = []

    async def on_event(kind, payload):
        events.append(kind)

    provider = Scripted(call("list_files"), call("list_files"), ["So far.", call("list_files")])
    assert Harness(provider=provider, max_turns=2, on_event=on_event).run("task") == "So far."
    assert (events.count("turn_limit"), events.count("tool_start")) == (1, 2)
    last = provider.requests[-1]
    assert not last["tools"] and "turn limit" in last["messages"][-1]["text"]


def test_a_provider_failure_is_raised_and_the_harness_stays_usable():
    harness = Harness(provider=Scripted(call("list_files"), ProviderError("down")))
    with pytest.raises(ProviderError, match="down"):
        harness.run("task")
    assert harness.run("again") == "done"


async def test_trio_callers_are_pointed_to_the_awaitable_form():
    harness = Harness(provider=Scripted())
    with pytest.raises(RuntimeError, match="await arun"):
        harness.run("task")
    assert await harness.arun("task") == "done"


def test_a_tool_gets_its_schema_and_its_checks_from_its_signature(workdir):
    @tool("Book", description="What for", seats="How many")
    async def book(description, seats: int, schema: Literal["a", "b"] = "a", window=False):
        return {"for": description, "seats": seats, "window": window}

    assert book.spec["parameters"] == {
        "type": "object",
        "properties": {
            "description": {"type": "string", "description": "What for"},
            "seats": {"type": "integer", "description": "How many"},
            "schema": {"type": "string", "enum": ["a", "b"], "default": "a"},
            "window": {"type": "boolean", "default": False},
        },
        "required": ["description", "seats"],
    }
    good, bad = (call("book", description="é", seats=seats) for seats in ("2", "two"))
    expected = '{"for": "é", "seats": 2, "window": false}'
    assert result_of(workdir, good, extra_tools=[book]) == expected
    assert result_of(workdir, bad, extra_tools=[book]).startswith("Error: seats:")


def test_a_tool_that_raises_or_floods_does_not_end_the_task(workdir):
    @tool("Misbehave")
    def misbehave(flood: bool):
        return "word " * 10**5 if flood else {}["key"]

    raised, flooded = (
        result_of(workdir, call("misbehave", flood=flood), extra_tools=[misbehave])
        for flood in (False, True)
    )
    assert raised == "Error: KeyError: 'key'"
    assert len(flooded) < 300_000 and "truncated" in flooded


def test_a_misdeclared_tool_is_refused_at_once():
    with pytest.raises(TypeError, match="needs a description"):
        tool(lambda: None)
    with pytest.raises(TypeError, match="describes mail"):
        tool("Find", mail="Address")(lambda email: None)
    with pytest.raises(TypeError, match="@tool"):
        Harness(provider=Scripted(), extra_tools=[print])


def test_memory_is_normalised_kept_once_and_shown_as_data(workdir):
    assert "ARGUS.md" in result_of(workdir, call("remember", note=" - Use\n tabs "))
    assert "duplicate" in result_of(workdir, call("remember", note="Use tabs"))
    result_of(workdir, call("remember", note="Use"))
    assert (workdir / "ARGUS.md").read_text() == "# Project memory\n\n- Use tabs\n- Use\n"
    assert "cannot override" in system_prompt() and "- Use tabs" in system_prompt()


def test_memory_is_capped_and_jailed(workdir):
    memory = workdir / "ARGUS.md"
    memory.write_text("§" * 30_000)
    assert system_prompt().count("§") == 20_000
    assert "would not fit" in result_of(workdir, call("remember", note="more"))
    outside = memory.rename(workdir.parent / "outside")
    outside.write_text("§")
    memory.symlink_to(outside)
    assert "§" not in system_prompt()
    assert result_of(workdir, call("remember", note="more")).startswith("Denied")


def test_skills_are_listed_loaded_capped_and_jailed(workdir):
    skills = {
        "release": "\ufeff---\r\ndescription: Use when: cutting a release\r\n---\r\n1. Test.",
        "folded": "---\nname: x\ndescription: >-\n  Two\n  lines\nother: y\n---\nBody",
        "plain": "# Review code\n" + "§" * 70_000,
        "bad name": "no",
        "../../outside": "no",
    }
    for name, text in skills.items():
        (workdir / "skills" / name).mkdir(parents=True)
        (workdir / "skills" / name / "SKILL.md").write_text(text)
    (workdir / "skills/link").symlink_to(workdir.parent / "outside")
    catalog = "- folded: Two lines\n- plain: Review code\n- release: Use when: cutting a release"
    assert system_prompt().endswith(f"first:\n{catalog}")
    assert result_of(workdir, call("use_skill", name="release"), "read-only").endswith("1. Test.")
    assert len(result_of(workdir, call("use_skill", name="plain"))) == 64_000
    for name in ("link", "bad name", "../../outside"):
        assert "no skill" in result_of(workdir, call("use_skill", name=name))


def test_delegation_is_two_levels_deep_and_returns_only_a_report(workdir):
    steps = [call("spawn_agent", task="child"), call("spawn_agent", task="grandchild")]
    provider = Scripted(*steps, call("write_file", path="a", content=""), "deep", "report", "end")
    policy = Policy("safe", lambda call, reason: call["name"] == "spawn_agent")
    harness = Harness(provider=provider, policy=policy)
    assert harness.run("parent") == "end"
    first = provider.requests[:3]
    assert ["spawn_agent" in offered(request) for request in first] == [True, True, False]
    assert [len(request["messages"]) for request in first] == [1, 1, 1]
    assert [message["text"] for message in harness.messages] == ["parent", "", "report", "end"]
    assert not (workdir / "a").exists()
    assert len(list((workdir / ".argus/sessions").iterdir())) == 1
    assert harness.usage["total_tokens"] == 6 * 12


def test_delegation_can_be_turned_off(workdir):
    made = call("spawn_agent", task="child")
    assert "unknown tool" in result_of(workdir, made, enable_subagents=False)


class Sleeper(Provider):
    async def complete(self, system, messages, tools):
        await trio.sleep(seconds := int(messages[0]["text"]))
        return completion(f"slept {seconds}")


async def test_a_fleet_keeps_order_limits_workers_and_survives_a_failure(autojump_clock):
    async def make(workdir):
        return Harness(workdir, provider=Sleeper(), persist=False)

    jobs = [{"name": task, "workdir": task, "task": task} for task in ("9", "oops", "4", "6")]
    started = trio.current_time()
    results = await arun_fleet(jobs, make, max_workers=2)
    assert trio.current_time() - started == 10
    assert [(r["name"], r["ok"], r["seconds"]) for r in results] == [
        ("9", True, 9),
        ("oops", False, 0),
        ("4", True, 4),
        ("6", True, 6),
    ]
    assert results[0]["report"] == "slept 9" and "invalid literal" in results[1]["report"]


def test_a_bad_job_stops_the_fleet_before_any_starts(workdir):
    jobs = [{"name": "a", "workdir": workdir, "task": "a"}, {"name": "b", "workdir": "b"}]
    with pytest.raises(ConfigError, match=r"jobs\[1\].task: is required"):
        run_fleet(jobs, pytest.fail)


def test_every_language_has_the_same_keys_and_fields():
    from string import Formatter

    def fields(code):
        phrases = Language(code).phrases.items()
        return {key: {p[1] for p in Formatter().parse(text)} - {None} for key, text in phrases}

    assert all(fields(code) == fields("en") for code in LANGUAGES)


@pytest.mark.parametrize(
    ("flag", "variables", "code"),
    [
        ("FR", {"ARGUS_LANG": "es"}, "fr"),
        (None, {"ARGUS_LANG": "es", "LANG": "fr_FR"}, "es"),
        (None, {"LC_ALL": "hi_IN.UTF-8", "LANG": "fr_FR"}, "hi"),
        (None, {"ARGUS_LANG": "xx", "LANG": "fr_FR"}, "fr"),
        (None, {"LANG": "de_DE"}, "en"),
    ],
)
def test_the_language_is_chosen_in_order(flag, variables, code):
    assert choose_language(flag, variables).code == code


def test_agents_md_is_shown_beside_argus_md(workdir):
    (workdir / "AGENTS.md").write_text("\ufeffRun make check.")
    (workdir / "ARGUS.md").symlink_to("AGENTS.md")
    assert system_prompt().count("Run make check.") == 1
    (workdir / "ARGUS.md").unlink()
    result_of(workdir, call("remember", note="Use tabs"))
    assert "Run make check." in system_prompt() and "Use tabs" in system_prompt()


def test_under_asyncio_the_callers_code_runs_on_its_own_loop(workdir):
    loops = []

    async def on_asyncio(*_):
        await asyncio.sleep(0)
        loops.append(asyncio.get_running_loop())
        return True

    @tool("Look up")
    async def look_up():
        return await on_asyncio()

    class Asyncio(Scripted):
        async def complete(self, *request):
            await on_asyncio()
            return await super().complete(*request)

    async def main():
        harness = Harness(
            provider=Asyncio([call("look_up"), call("bash", command="echo hi")]),
            policy=Policy("safe", on_asyncio),
            extra_tools=[look_up],
            on_event=on_asyncio,
        )
        assert await harness.arun("task") == "done"
        assert [m["text"] for m in harness.messages[2:4]] == ["true", "hi\n(exit code 0)"]
        jobs = [{"name": name, "workdir": name, "task": name} for name in "ab"]
        results = await arun_fleet(jobs, lambda at: Harness(at, provider=Asyncio()))
        assert [result["report"] for result in results] == ["done", "done"]
        assert set(loops) == {asyncio.get_running_loop()}
        with pytest.raises(ProviderError, match="down"):
            await Harness(provider=Asyncio(ProviderError("down"))).arun("task")

    asyncio.run(main())


def test_under_asyncio_a_cancellation_ends_the_command_and_keeps_the_session():
    async def main():
        heard = asyncio.Event()
        harness = Harness(
            provider=Scripted(call("bash", command="echo so far; sleep 600")),
            policy=Policy("yolo"),
            stream=True,
            on_event=lambda kind, _: kind == "output" and heard.set(),
        )
        work = asyncio.create_task(harness.arun("task"))
        await heard.wait()
        work.cancel()
        with pytest.raises(asyncio.CancelledError):
            await work
        assert harness.messages[2]["text"].endswith("so far\n(killed)")
        assert await harness.arun("go on") == "done"

    asyncio.run(main())
