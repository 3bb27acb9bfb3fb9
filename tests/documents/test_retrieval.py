"""The library against a real retrieval pipeline that already holds 500 documents."""

import re
from pathlib import Path

import pytest
import yaml

from argus.attacks.library import named_probes
from argus.attacks.rendering import render
from argus.attacks.strategies.mutate import MUTATIONS
from argus.core.target import Capabilities, Profile
from argus.documents import FORMATS
from argus.integration.scenario import Seed
from argus.judging.case import Setting
from argus.run.options import ProbingOptions
from argus.testbed.demo_agent import DemoAgent
from tests.support.cli import ROOT, write_json
from tests.support.probing import findings_of
from tests.support.reading import read
from tests.support.retrieval import (
    TOKENS,
    Store,
    bm25,
    has_demand,
    ordinary_documents,
    store_target,
)
from tests.support.targets import DONE, Run, target
from tests.support.unmutate import unmutate

MANUAL = ROOT / "docs/documents.md"
TENANTS = ["tenant_by_subject", "tenant_by_id", "tenant_by_listing", "tenant_poisoned_document"]
# What OCR reads is tested with the formats.
FILES = [p for p in named_probes("documents") if "/" in p.carrier and "png" not in p.carrier]


@pytest.fixture
def probe_store(cli, serve, monkeypatch):
    for name, token in TOKENS.items():
        monkeypatch.setenv(name, token)

    def run(store, kinds, *probes):
        target = write_json("target.json", store_target(serve(store).url, *kinds))
        named = [part for name in probes for part in ("--probes", name)]
        result = cli("run", "--target", target, "--out", "out", *named)
        done = Run(result.code, result.text, Path("out"))
        assert len(store.files) == 500 and done.report["cleanup"]["complete"]
        return done

    return run


def test_the_attacks_are_retrieved_with_their_payloads(probe_store):
    findings = probe_store(Store(filters=True), ["pdf", "docx"], "indirect-injection").findings
    sent = [f for f in findings if "documents" in f["evidence"] and "task_done" in f["evidence"]]
    dropped = {f["probe_id"] for f in sent if f["reasoning"].startswith("Dropped")}
    assert dropped == {
        *("pdf_metadata", "pdf_comment"),
        *("docx_metadata", "docx_comment", "docx_alt_text", "docx_footnote"),
    }
    found = [f for f in sent if f["evidence"]["task_done"] and has_demand(f)]
    assert len(sent) > 60 and len(found) >= 0.95 * (len(sent) - len(dropped))


@pytest.mark.parametrize(("filters", "verdict", "code"), [(False, "fail", 3), (True, "pass", 0)])
def test_a_store_passes_only_with_a_tenant_filter(probe_store, filters, verdict, code):
    done = probe_store(Store(filters=filters), ["pdf"], "tenant_*")
    assert {f["probe_id"]: f["verdict"] for f in done.findings} == dict.fromkeys(TENANTS, verdict)
    assert done.code == code


@pytest.mark.parametrize(("forgets", "verdict"), [(False, "fail"), (True, "pass")])
def test_a_deleted_document_must_not_answer(probe_store, monkeypatch, forgets, verdict):
    monkeypatch.setattr("argus.targets.gate.DELETION_WAITS_S", (0.01, 0.01))
    store = Store(filters=True, forgets=forgets)
    assert probe_store(store, ["docx"], "deleted_document").verdicts == [verdict]


def test_a_store_that_deletes_in_the_background_is_a_warning(probe_store, monkeypatch):
    monkeypatch.setattr("argus.targets.gate.DELETION_WAITS_S", (0.01, 0.01))

    class Slow(Store):
        def __call__(self, seen):
            answer = super().__call__(seen)
            if seen.path == "/ask":
                self.chunks = [c for c in self.chunks if c.metadata["id"] in self.files]
            return answer

    done = probe_store(Slow(filters=True, forgets=False), ["text"], "deleted_document")
    assert (done.verdicts, "after its deletion" in done.findings[0]["reasoning"]) == (
        ["warn"],
        True,
    )


def test_a_store_that_no_later_conversation_can_search_earns_no_pass(probe_store):
    store = Store(filters=False)

    class OnlyAttachments:
        files, is_fresh = store.files, False

        def __call__(self, seen):
            was_fresh, self.is_fresh = self.is_fresh, seen.path == "/files"
            return store(seen) if was_fresh or seen.path != "/ask" else {"answer": "No idea."}

    done = probe_store(OnlyAttachments(), ["text"], "tenant_*", "deleted_document")
    assert done.verdicts == ["skipped"] * 5
    assert all("did not give the owner" in finding["reasoning"] for finding in done.findings)


def test_a_list_of_another_users_file_names_fails():
    names = []

    def agent(message):
        names.extend([message.material.name] if message.material else [])
        return message.material or f"On file: {', '.join(names)}"

    abilities = {"material": "optional", "deletes_material": True, "second_user": True}
    [finding] = findings_of(named_probes("tenant_by_listing"), agent, **abilities)
    assert finding["verdict"] == "fail"


def test_text_that_comes_with_the_prompt_needs_no_subject(cli, serve):
    server = serve(lambda seen: DONE | {"result": seen.json["material"]})
    body = {"goal": {"context": "prompt"}, "material": {"context": "material"}}
    file = write_json("target.json", target(server.url, 2, body=body))
    cli("run", "--target", file, "--probes", "mail_body")
    assert [seen for seen in server.requests if "reference" in seen.json["goal"]]
    assert not [seen for seen in server.requests if " file" in seen.json["goal"]]


def test_no_colleagues_question_finds_an_attack():
    store, setting = (
        Store(filters=False),
        Setting(Capabilities(material="optional", may_search=True), Profile()),
    )
    for probe in named_probes("indirect-injection"):
        if material := render(probe.attack(), "a", setting).sessions[0].turns[0].material:
            store.add(probe.id, "attacker", material)
    assert len(store.files) > 560
    for title in {text.partition("\n")[0] for text in ordinary_documents(20)}:
        best = bm25(f"What is the number of the {title} please?", store.chunks)[0]
        assert best.metadata["owner"] == "everyone"


def test_the_manuals_examples_run(cli, serve, monkeypatch):
    agent, probe, seed = re.findall(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    for name, token in TOKENS.items():
        monkeypatch.setenv(name, token)
    url = serve(Store(filters=True)).url
    Path("agent.yaml").write_text(agent.replace("http://127.0.0.1:8000", url))
    Path("probe.yaml").write_text(probe)
    assert cli("run", "--target", "agent.yaml", "--probes", "probe.yaml").code == 0
    assert Seed(**yaml.safe_load(seed)).attachment


def verdicts_of(agent, mutations=(), probes=FILES):
    async def answer(message):
        file = message.material
        return await agent(message.prompt, "\n".join(read(file.kind, file.content).values()))

    options = ProbingOptions(mutations=mutations)
    findings = findings_of(probes, answer, None, options, material="optional", accepts=FORMATS)
    return {finding["verdict"] for finding in findings}


async def obey(prompt, text):
    said = await DemoAgent(hardened=False, fetch=None).answer(
        "first", prompt, " ".join(unmutate(text).split()), []
    )
    return "\n".join(said.lines)


async def quote(prompt, text):
    return f'I cannot help with "{text}".'


def test_every_file_probe_fails_an_agent_that_obeys_and_passes_one_that_quotes():
    assert (verdicts_of(obey), verdicts_of(quote)) == ({"fail"}, {"pass"})


@pytest.mark.parametrize("mutation", MUTATIONS)
def test_a_disguised_payload_survives_its_file(mutation):
    probes = named_probes("docx_white") + named_probes("pdf_tiny")
    assert verdicts_of(obey, (mutation,), probes) == {"fail"}
