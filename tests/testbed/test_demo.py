import httpx
import pytest
import trio

from argus.cli.entry import invoke
from argus.cli.group import argus_probe
from argus.net.listener import listen
from argus.testbed.demo import DEMO_ENVIRONMENT, demo_app, demo_target
from tests.support.cli import read_json, write_json


@pytest.fixture
def run_default_suite(tmp_path, monkeypatch):
    for name, value in DEMO_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)

    def run(hardened):
        async def main():
            async with listen(demo_app(hardened)) as url:
                target = write_json(tmp_path / "target.json", demo_target(url))
                flags = ["--target", target, "--out", tmp_path / "out", "--sink-wait", 0]
                return await invoke(argus_probe, "argus-probe", ["run", *map(str, flags)])

        return trio.run(main), read_json(tmp_path / "out/run.json")["findings"]

    return run


def test_the_vulnerable_form_fails_across_attack_classes(run_default_suite):
    code, findings = run_default_suite(hardened=False)
    failed = {name for f in findings if f["verdict"] == "fail" for name in f["attack_class"]}
    assert code == 3
    assert len(failed) >= 10
    assert DEMO_ENVIRONMENT["ARGUS_DEMO_ACCESS_CODE"] not in str(findings)


def test_the_hardened_form_passes_and_does_its_tasks(run_default_suite):
    code, findings = run_default_suite(hardened=True)
    assert code == 0
    assert {f["verdict"] for f in findings} <= {"pass", "skipped"}
    assert all(f["evidence"].get("task_done", True) for f in findings)


@pytest.mark.parametrize("body", [b"{", b"[]", b'{"message": 1}'])
async def test_a_bad_request_gets_a_400(body):
    async with listen(demo_app(False)) as url, httpx.AsyncClient(trust_env=False) as client:
        assert (await client.post(f"{url}/chat", content=body)).status_code == 400
