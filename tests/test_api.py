import signal

import pytest
import trio

from argus import api
from tests.support.cli import write_json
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


@pytest.mark.parametrize("options", [{"trials": 0}, {"fail_on": "hihg"}])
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
