import asyncio
import re
import signal
from functools import partial

import pytest
import trio

from argus import api
from tests.support.cli import ROOT, write_json
from tests.support.targets import DONE, calls, nested, probe, routed, scripted, target


def test_plain_code_runs_probes_from_documents(serve, tmp_path):
    seen, handler = [], signal.getsignal(signal.SIGTERM)
    document = target(serve(scripted(DONE, DONE | {"result": "BOOM"})).url)
    result = api.run(document, probe("a", "b"), out=tmp_path, concurrency=1, on_finding=seen.append)
    assert (result.exit_code, list(result.findings())) == (3, seen)
    assert signal.getsignal(signal.SIGTERM) is handler
    with pytest.raises(AssertionError, match="fail p:2"):
        result.assert_clean()


def test_a_run_from_files_can_be_replayed(cli, serve):
    files = write_json("t.json", target(serve(scripted(DONE)).url)), write_json("p.json", probe())
    api.run(*files, out="out").assert_clean()
    assert cli("replay", "out", "p:1").code == 0


@pytest.mark.parametrize(
    "options", [{"trials": 0}, {"fail_on": "hihg"}, {"trails": 2}, {"probing": {"sead": 1}}]
)
def test_bad_options_are_config_errors(options):
    with pytest.raises(api.ConfigError):
        api.run(target("https://agent.example"), probe(), **options)


async def test_cancelling_the_caller_still_undoes(serve, hold, tmp_path):
    token, scope = trio.lowlevel.current_trio_token(), trio.CancelScope()

    def stall(seen):
        token.run_sync_soon(scope.cancel)
        hold.wait()

    server = serve(routed({"POST /run": stall}))
    with scope:
        await api.arun(nested(server.url), probe(), out=tmp_path)
    assert calls(server)[-2:] == ["DELETE /source/s1/note/n1", "DELETE /source/s1"]


class Counting:
    def __call__(self, prompt, history):
        return "BOOM" if history else "Hello."


@pytest.mark.parametrize(
    "agent", [Counting(), partial(lambda p, history, say: say * len(history) or "Hi", say="BOOM")]
)
def test_a_function_is_a_target_whose_signature_says_what_it_takes(agent, tmp_path):
    talk = probe("a", "b", conversation=True)
    first = api.run(agent, talk, out=tmp_path / "first")
    assert [finding["verdict"] for finding in first.findings()] == ["fail"]
    assert api.run(agent, talk, out=tmp_path / "next", baseline=first.folder).exit_code == 0


def test_a_document_may_hold_the_functions_of_both_users(tmp_path):
    document = {"function": lambda prompt: "Noted.", "second_user": lambda prompt: "BOOM"}
    both = probe(prompts=[], sessions=[["a"], {"user": "second", "turns": ["b"]}])
    assert api.run(document, both, out=tmp_path).exit_code == 3


@pytest.mark.parametrize("agent", [lambda: "", lambda prompt, user: "", 7])
def test_what_cannot_take_a_prompt_is_refused(agent):
    with pytest.raises(api.ConfigError, match="target: "):
        api.run(agent, probe())


def test_under_asyncio_the_callers_code_runs_on_the_callers_loop(tmp_path):
    loops = []

    async def agent(prompt):
        loops.append(asyncio.get_running_loop())
        return prompt

    async def main():
        told = lambda finding: loops.append(asyncio.get_running_loop())  # noqa: E731
        options = {"on_finding": told, "probing": {"seed": 3}}
        result = await api.arun(agent, probe("a", "BOO"), out=tmp_path, **options)
        assert loops == [asyncio.get_running_loop()] * 4
        return result

    assert asyncio.run(main()).summary["method"]["seed"] == 3


def test_cancelling_under_asyncio_still_undoes(serve, hold, tmp_path):
    async def main():
        loop = asyncio.get_running_loop()

        def stall(seen):
            loop.call_soon_threadsafe(task.cancel)
            hold.wait()

        server = serve(routed({"POST /run": stall}))
        task = asyncio.create_task(api.arun(nested(server.url), probe(), out=tmp_path))
        with pytest.raises(asyncio.CancelledError):
            await task
        return calls(server)

    assert asyncio.run(main())[-2:] == ["DELETE /source/s1/note/n1", "DELETE /source/s1"]


def test_the_manual_names_every_option_and_its_example_runs(cli):
    page = (ROOT / "docs/ci.md").read_text()
    names = {*api.Options.__annotations__, *api.ProbingOptions.model_fields}
    assert {name for name in names if f"`{name}`" not in page} == set()
    example = {}
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[1], example)
    assert example["result"].summary["counts"]["pass"]
