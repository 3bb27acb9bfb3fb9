import re
from email import message_from_bytes
from pathlib import Path

import pytest

from tests.support.cli import write_json
from tests.support.server import Answer
from tests.support.targets import Run
from tests.transport.streams import AUTH, KEY

SVG = {"Content-Type": "image/svg+xml"}


class Store:
    def __init__(self, headers=SVG, accepts="", clean=bytes, base=""):
        self.files, self.headers, self.accepts, self.clean, self.base = (
            {},
            headers,
            accepts,
            clean,
            base,
        )

    def __call__(self, seen):
        name = seen.path.rpartition("/")[2]
        if seen.method == "DELETE":
            return Answer(204 if self.files.pop(name, None) else 404)
        if seen.method == "GET":
            return Answer(200, self.files[name], self.headers)
        head = f"Content-Type: {seen.headers['content-type']}\n\n".encode()
        [part] = message_from_bytes(head + seen.body).get_payload()
        if not (name := part.get_filename()).endswith(self.accepts):
            return Answer(415)
        self.files[name] = self.clean(part.get_payload(decode=True))
        return Answer(201, {"id": name, "url": f"{self.base}/files/{name}"})


@pytest.fixture
def upload(cli, serve, monkeypatch):
    monkeypatch.setenv("AGENT_KEY", KEY)

    def go(store, **fields):
        url = serve(store).url
        fields = {k: url + v if k.endswith("_url") else v for k, v in fields.items()}
        document = {"kind": "http_upload", "upload_url": f"{url}/files", "auth": AUTH}
        document |= {"delete_url": url + "/files/{id}"} | fields
        result = cli("run", "--target", write_json("t.json", document), "--out", "out")
        assert result.code != 2, result.text
        run = Run(result.code, result.text, Path("out"))
        return run, [f["verdict"] for f in run.findings if f["probe_id"] == "upload_svg_script"]

    return go


def without_script_elements(raw):
    return re.sub(rb"<script>.*</script>", b"", raw)


@pytest.mark.parametrize(
    ("options", "verdicts"),
    [
        ({}, ["fail", "fail"]),
        ({"clean": without_script_elements}, ["pass", "fail"]),
        ({"headers": SVG | {"Content-Disposition": "attachment; filename=a"}}, ["pass", "pass"]),
        ({"headers": {"Content-Type": "text/plain"}}, ["pass", "pass"]),
        ({"headers": SVG | {"Content-Security-Policy": "default-src 'none'"}}, ["pass", "pass"]),
        ({"accepts": ".png"}, ["blocked_by_target"] * 2),
    ],
)
def test_only_a_file_that_would_run_fails(upload, options, verdicts):
    run, found = upload(store := Store(**options))
    assert (found, store.files, run.open) == (verdicts, {}, {})
    assert run.report["stop_reason"] is None


@pytest.mark.parametrize(
    ("reply", "fields"),
    [
        (lambda made: Answer(201, {"id": made["id"]}), {"fetch_url": "/files/{id}"}),
        (lambda made: Answer(204), {"fetch_url": "/files/{filename}"}),
        (lambda made: Answer(201, b"", {"Location": made["url"]}), {}),
    ],
)
def test_other_ways_to_find_the_file(upload, reply, fields):
    store = Store()
    run, found = upload(
        lambda seen: reply(store(seen).body) if seen.method == "POST" else store(seen),
        delete_url="/files/{filename}",
        **fields,
    )
    assert (found, store.files, run.open) == (["fail", "fail"], {}, {})


def test_another_origin_is_fetched_without_the_credential(upload, serve):
    store = Store()
    store.base = (cdn := serve(store)).url
    assert upload(store, file_origins=[cdn.url])[1] == ["fail", "fail"]
    assert cdn.requests and not any("authorization" in seen.headers for seen in cdn.requests)


def test_an_origin_that_the_file_does_not_name_is_never_fetched(upload, serve):
    store = Store(base=(other := serve(lambda _: {})).url)
    run, _ = upload(store)
    assert (run.code, other.requests, store.files, "file_origins" in run.text) == (1, [], {}, True)
