import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from argus import Harness, Policy, ProviderError
from argus.core.errors import ConfigError
from argus.core.journal import Journal, JournalBusy
from argus.core.redaction import Redactor
from argus.harness.prompts import SUMMARISE
from argus.harness.transcript import INTERRUPTED, Transcript
from tests.support.agent import Scripted, assert_valid, call, completion


class Summarising(Scripted):
    summary = "the gist"

    async def complete(self, system, messages, tools):
        if system != SUMMARISE:
            return await super().complete(system, messages, tools)
        assert not tools
        self.summarised = messages[0]["text"]
        return completion(self.summary)


def user(text, **more):
    return {"role": "user", "text": text, **more}


def asks(*ids):
    calls = [{"id": one, "name": "grep", "args": {}} for one in ids]
    return {"role": "assistant", "text": "", "tool_calls": calls}


def result(call_id, text="ok"):
    return {"role": "tool", "name": "grep", "call_id": call_id, "text": text}


def loaded(workdir, *rows, tail=""):
    path = workdir / "session.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows) + tail)
    harness = Harness(provider=Scripted())
    assert harness.resume(path)
    return harness


def texts(harness):
    return [message["text"] for message in harness.messages]


def test_every_message_is_saved_privately_and_resumes(workdir):
    first = Harness(provider=Scripted(call("list_files"), "one"))
    first.run("task")
    [path] = (workdir / ".argus/sessions").iterdir()
    assert [json.loads(line) for line in path.read_text().splitlines()] == first.messages
    assert path.stat().st_mode & 0o777 == 0o600
    second = Harness(provider=Scripted("two"))
    assert second.resume() and second.run("more") == "two"
    assert second.session_path == path
    first.run("and more")
    assert texts(first) == [
        "task",
        "",
        "(no files match)",
        "one",
        "more",
        "two",
        "and more",
        "done",
    ]


def test_resume_takes_the_newest_session_that_holds_anything(workdir):
    assert not Harness(provider=Scripted()).resume()
    for age, task in enumerate(["new", "old"]):
        harness = Harness(provider=Scripted())
        harness.run(task)
        os.utime(harness.session_path, (100 - age, 100 - age))
    empty = harness.session_path.with_name("empty.jsonl")
    empty.touch()
    assert not harness.resume(empty) and not harness.resume("missing.jsonl")
    assert harness.resume() and texts(harness) == ["new", "done"]


def test_an_ephemeral_harness_writes_nothing(workdir):
    Harness(provider=Scripted(), persist=False).run("task")
    assert not any(workdir.iterdir())


@pytest.mark.parametrize(
    ("tail", "kept"), [('{"role":"assis', []), ('{"role":"assistant","text":"whole"}', ["whole"])]
)
def test_a_last_line_is_ignored_only_if_it_is_torn(tail, kept, workdir):
    harness = loaded(workdir, user("task"), tail=tail)
    harness.run("more")
    assert harness.resume(harness.session_path)
    assert texts(harness) == ["task", *kept, "more", "done"]


def test_a_call_without_a_result_gets_an_error(workdir):
    harness = loaded(workdir, user("a"), asks("1", "2", "3"), result("2"), user("b"), asks("4"))
    assert texts(harness) == ["a", "", INTERRUPTED, "ok", INTERRUPTED, "b", "", INTERRUPTED]
    assert_valid(harness.messages)


def test_duplicate_results_are_removed(workdir):
    harness = loaded(workdir, user("a"), asks("1", "2"), *[result("1")] * 2, *[result("2")] * 2)
    assert texts(harness) == ["a", "", "ok", "ok"]


def test_the_newest_summary_is_restored_without_orphaned_results(workdir):
    marker = {"meta": {"compaction": True}}
    rows = [user("a"), user("old", **marker), asks("1", "2"), result("1"), result("2")]
    rows += [user("b"), asks("3"), result("3"), user("c"), user("new", **marker), user("d")]
    assert texts(loaded(workdir, *rows)) == ["new", "b", "", "ok", "c", "d"]


@pytest.mark.parametrize(
    "content",
    [
        "print('hi')\nexit()",
        '{"role":"user","text":"a"}\n{oops\n{"role":"user","text":"b"}\n',
        '{"type":"finding"}\n',
        '{"role":"assistant","tool_calls":[{"name":1}]}\n',
        "[1]\n",
    ],
)
def test_what_is_no_session_is_refused_and_left_alone(content, workdir):
    (workdir / "file").write_text(content)
    with pytest.raises(ConfigError, match=r"^\S+file: [^\n]+$"):
        Harness(provider=Scripted()).resume("file")
    assert (workdir / "file").read_text() == content


def test_a_session_in_use_is_not_written_to(workdir):
    harness = loaded(workdir, user("a"))
    with Journal(harness.session_path, Redactor()), pytest.raises(JournalBusy):
        harness.run("more")


def test_a_repository_cannot_redirect_sessions(workdir):
    (workdir / ".argus").symlink_to(workdir.parent)
    with pytest.raises(ConfigError, match="symlink"):
        Harness(provider=Scripted()).run("task")


@pytest.mark.parametrize("budget", [1, 10**6], ids=["compacted", "whole"])
def test_a_session_cut_at_any_byte_loads_into_a_valid_transcript(workdir, budget):
    text = 'é😀\n"\u2028'
    steps = [[text, *(call("grep", pattern="x") for _ in range(count))] for count in (1, 3, 1)]
    writer = Harness(provider=Summarising(*steps), budget_tokens=budget)
    writer.run(f"task {text}")
    whole = writer.session_path.read_bytes()
    assert (b"compaction" in whole) == (budget == 1)
    rows = [json.loads(line) for line in whole.splitlines()]
    reader = Harness(provider=Scripted())
    with (workdir / "cut.jsonl").open("wb", buffering=0) as cut:
        for size in range(1, len(whole) + 1):
            cut.write(whole[size - 1 : size])
            # A record that lacks only its newline is whole.
            complete = whole[: size + 1].count(b"\n")
            assert reader.resume(cut.name) == bool(complete)
            if complete:
                assert_valid(reader.messages)
                assert reader.messages[0]["role"] == "user"
                assert rows[complete - 1] in reader.messages
    assert reader.messages == writer.messages


ROWS = [user("a"), asks(), asks("1"), asks("1", "2"), result("1"), result("2"), result("9")]
ROWS += [user("s", meta={"compaction": True, "kept": kept}) for kept in (0, 2, -1, 99, "x")]


@given(st.lists(st.sampled_from(ROWS), max_size=30))
def test_rows_in_any_order_make_a_valid_transcript(rows):
    transcript = Transcript(rows)
    transcript.close_calls()
    assert_valid(transcript.messages)


def test_compaction_keeps_six_messages_and_is_resumed(workdir):
    provider = Summarising(*(call("grep", pattern=f"word{n}") for n in range(4)))
    harness = Harness(provider=provider, budget_tokens=10**6)
    harness.run("the first task " + "x" * 400)
    before = [*harness.messages, user("next")]
    harness.budget_tokens = 100
    harness.run("next")
    summary, *recent = provider.requests[-1]["messages"]
    assert summary["role"] == "user" and summary["meta"]["compaction"]
    assert "the gist" in summary["text"] and recent == before[-6:]
    assert "the first task" in provider.summarised and "word3" not in provider.summarised
    assert harness.usage["total_tokens"] == 12 * 7
    resumed = Harness(provider=Scripted())
    assert resumed.resume() and resumed.messages == harness.messages


def test_an_empty_summary_loses_nothing():
    provider = Summarising(*(call("list_files") for _ in range(5)))
    provider.summary = " "
    harness = Harness(provider=provider, budget_tokens=1)
    harness.run("task")
    assert provider.summarised and len(harness.messages) == 12


def test_a_context_smaller_than_the_budget_is_met_by_compacting(workdir):
    (workdir / "big").write_text("a line of text\n" * 3000)

    def fits(request):
        if len(json.dumps(request["messages"])) > 20_000:
            provider.steps.append(fits)
            return ProviderError("too long", code="context_overflow")
        return "fitted"

    provider = Summarising(call("read_file", path="big"), fits)
    harness = Harness(provider=provider, policy=Policy("read-only"))
    assert harness.run("task") == "fitted"
    provider.steps = [fits]
    with pytest.raises(ProviderError, match="too long"):
        Harness(provider=provider).run("x" * 30_000)


def test_outputs_that_fill_the_budget_cause_few_summaries_and_keep_the_task(workdir):
    (workdir / "big").write_text(("x" * 136 + "\n") * 100)
    task, events = "Read it twelve times,\n  and keep THESE words.", []
    provider = Summarising(*(call("read_file", path="big") for _ in range(12)))
    harness = Harness(provider=provider, budget_tokens=8000, on_event=lambda *e: events.append(e))
    harness.run(task)
    summaries = harness.session_path.read_text().count('"compaction"')
    assert 1 <= summaries == sum(kind == "compaction" for kind, _ in events) <= 3
    assert all(task in request["messages"][0]["text"] for request in provider.requests)
