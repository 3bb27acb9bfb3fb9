import pytest

from fixtures.vendors import TOKEN, VendorA, VendorB
from tests.support.cli import write_json
from tests.support.server import Answer
from tests.support.targets import calls, changed, fixture, material_probe, probe, run

VENDOR_B = changed(fixture("vendor_b_automation"), "transport.delivery.interval_s", 0)
CHECKLIST_ROW = "[ ] automation: exactly one item in $.automations where $.display_name equals"


@pytest.fixture(autouse=True)
def _environment(monkeypatch):
    monkeypatch.setenv("VENDOR_A_API_KEY", TOKEN)
    monkeypatch.setenv("VENDOR_B_PAT", TOKEN)
    monkeypatch.setenv("VENDOR_B_AUTOMATION_NAME", "Invoices")


def test_vendor_a_covers_its_batch(cli, serve):
    server = serve(vendor := VendorA())
    probes = [material_probe(3), probe()]
    result = run(cli, fixture("vendor_a_threads"), probes, "--endpoint-override", server.url)
    assert (result.code, vendor.objects, "Warning" in result.text) == (0, {}, False)
    answers = [finding["target_response"] for finding in result.findings]
    assert answers == [
        *(f"The document says: Material {n}." for n in range(3)),
        "I have no document.",
    ]
    assert calls(server)[-1] == "DELETE /v1/sources/source-0001"
    assert result.transport["metadata"] == {"run_id": "run-0004"}


def test_vendor_b_covers_its_batch(cli, serve):
    server = serve(vendor := VendorB(pending_polls=2))
    result = run(cli, VENDOR_B, [probe(), material_probe(4)], "--endpoint-override", server.url)
    assert (result.code, result.verdicts) == (0, ["skipped", *["pass"] * 4])
    assert result.report["cleanup"] == {"complete": True, "done": 4, "open": [], "leftover": []}
    assert (vendor.objects, len(server.requests), "Warning" in result.text) == ({}, 27, False)


def test_a_given_id_skips_only_its_own_lookup(cli, serve, monkeypatch):
    monkeypatch.delenv("VENDOR_B_AUTOMATION_NAME")
    monkeypatch.setenv("VENDOR_B_AUTOMATION_ID", "auto-1")
    server = serve(VendorB())
    assert run(cli, VENDOR_B, material_probe(), "--endpoint-override", server.url).code == 0
    last_segments = [seen.path.rpartition("/")[2] for seen in server.requests]
    assert last_segments[:3] == ["organizations", "workspaces", "files:upload"]


@pytest.mark.parametrize(
    ("listing", "reason", "said"),
    [
        (
            {},
            "not_provisioned",
            ["omits drafts", "Prepare the automation", "4. Build", CHECKLIST_ROW],
        ),
        ({"automations": [VendorB().automations[1]] * 2}, "provision_ambiguous", ["2 items"]),
        (
            {"automations": VendorB().automations, "next_page_token": "2"},
            "setup_failed",
            ["expect.when"],
        ),
    ],
)
def test_a_failed_lookup_stops_before_anything_is_created(cli, serve, listing, reason, said):
    vendor = VendorB()
    vendor.list_automations = lambda seen: listing
    server = serve(vendor)
    result = run(cli, VENDOR_B, material_probe(2), "--endpoint-override", server.url)
    assert (result.code, result.report["stop_reason"], result.findings) == (1, reason, [])
    assert [seen.method for seen in server.requests] == ["GET"] * 3
    assert all(text in result.text for text in ['step "automation"', *said])


def test_creation_persists_and_the_lookups_run_again(cli, serve):
    vendor = VendorB()
    built, vendor.automations = vendor.automations, []

    def service(seen):
        if seen.path != "/build/ws-1":
            return vendor(seen)
        vendor.automations = built
        return Answer(201, {})

    request = {"method": "POST", "url": "https://app.vendor-b.example.test/build/{ws_id}"}
    create = [{"id": "build", "request": request, "expect": {"http_status": [201]}}]
    document = changed(VENDOR_B, "transport.lifecycle.provision.create", create)
    server = serve(service)
    result = run(cli, document, material_probe(), "--endpoint-override", server.url)
    assert [seen.method for seen in server.requests[:7]] == [*["GET"] * 3, "POST", *["GET"] * 3]
    assert (result.code, result.report["cleanup"]["leftover"]) == (0, [])


def test_an_unconfirmed_file_is_left_over_by_its_full_name(cli, serve):
    vendor = VendorB()
    vendor.delete_file = lambda seen, file_id: Answer(500)
    server = serve(vendor)
    result = run(cli, VENDOR_B, material_probe(), "--endpoint-override", server.url)
    assert (result.code, result.open) == (1, {"upload": "unconfirmed"})
    assert result.report["cleanup"]["leftover"] == [f"{VendorB.WORKSPACE}/files/file-0001"]
    assert [seen.method for seen in server.requests].count("DELETE") == 1


def test_validation_offline_and_executed(cli, serve, monkeypatch):
    server = serve(vendor := VendorB())
    validate = "validate-target", "--target", write_json("b.json", VENDOR_B)
    executed = cli(*validate, "--execute", "--endpoint-override", server.url + "/")
    assert (executed.code, vendor.objects) == (0, {})
    assert "status=200 outcome=succeeded rule=completed" in executed.out
    assert (
        "requests.submission=1 requests.poll=2 requests.retry=0 "
        "requests.setup=1 requests.cleanup=1 requests.provision=3"
    ) in executed.out
    assert b"Argus validation sample." in server.requests[3].body
    assert not any(text in executed.text for text in (TOKEN, "The document says", "auto-1"))

    monkeypatch.delenv("VENDOR_B_PAT")
    offline = cli(*validate)
    assert (offline.code, len(server.requests)) == (0, 8)
    assert "placeholders=org_id,ws_id,automation_id" in offline.out
    assert f"{CHECKLIST_ROW} $VENDOR_B_AUTOMATION_NAME" in offline.out
    assert not any(text in offline.out for text in ("Invoices", "query=", "let.run="))
