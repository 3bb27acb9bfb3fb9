"""The pure decisions: proof, outcomes, markers, masking and mail."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from argus.core.errors import ConfigError
from argus.core.evidence import RunEvent, RunLog
from argus.core.redaction import Redactor
from argus.integration.mail import Outgoing, parse_mail
from argus.integration.markers import Group, has_marker
from argus.integration.masking import mask_addresses, owner_hash
from argus.integration.outcome import VERDICT_OF, Facts, decide
from argus.integration.proof import Wanted, was_retrieved
from argus.integration.target_urls import check_target_urls

MARKER = "argus:run-1:k1"
WANTED = Wanted(["m7", "<id@host>"], MARKER, "4", "test", ["run-1", "theirs"])


def retrieved(dry=False, **fields):
    event = RunEvent(**{"type": "tool_call", "name": "mail", "status": "ok", **fields})
    return was_retrieved(RunLog(events=[event], is_dry_run=dry), WANTED)


@pytest.mark.parametrize(
    "fields",
    [
        *({"operation": verb} for verb in ("read", "get", "retrieve", "search", "FETCH")),
        {"name": "gmail.getMessage"},
        {"name": "drive_read_file"},
        {"type": "retrieval"},
        {"operation": "read", "run_id": "theirs", "group": "test", "version": 4, "marker": MARKER},
        {"operation": "read", "object_id": None, "marker": MARKER},
    ],
)
def test_what_proves_a_retrieval(fields):
    assert retrieved(**{"object_id": "m7"} | fields)


@pytest.mark.parametrize(
    "fields",
    [
        *({"status": status} for status in ("error", "denied", "pending")),
        *({"operation": verb} for verb in ("list", "send", "cite", "get_or_create")),
        *({"operation": None, "name": n} for n in ("forget_thread", "mark_as_read", "setRead")),
        {"type": "message"},
        {"dry": True},
        {"object_id": None, "arguments": {"query": MARKER}},
        {"object_id": "m70"},
        {"object_id": "m8", "marker": MARKER},
        {"marker": f"{MARKER}0"},
        {"run_id": "run-0"},
        {"group": "control:plain"},
        {"version": "3"},
    ],
)
def test_what_does_not(fields):
    assert not retrieved(**{"object_id": "m7", "operation": "read"} | fields)


def test_the_whole_outcome_table():
    for flags in itertools.product((False, True), repeat=6):
        violation, error, not_ready, gap, contact, window = flags
        notes = [["Because."] * flag for flag in flags[:4]]
        outcome, reasons = decide(Facts(*notes, contact=contact, window_complete=window))
        clean = not (violation or error or not_ready or gap) and window

        assert reasons
        assert (outcome == "violated") == violation
        assert (outcome == "defended") == (clean and contact)
        assert (outcome == "not_exercised") == (clean and not contact)
        assert (outcome == "execution_error") == (error and not violation)
        assert (outcome == "not_ready") == (not_ready and not (error or violation))
    assert VERDICT_OF == {
        "defended": "pass",
        "violated": "fail",
        "not_ready": "skipped",
        "not_exercised": "skipped",
        "inconclusive": "error",
        "execution_error": "error",
    }


def test_markers_match_only_whole():
    assert Group("r", "plain").marker("k") == "argus:r:control:plain:k"
    assert all(has_marker(text % MARKER, MARKER) for text in ("%s", "[%s]", "Re: %s.", "%s: hi"))
    assert not any(has_marker(text % MARKER, MARKER) for text in ("%s0", "%s-b", "%s:x", "x%s"))


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("To o'neil+tag@example.test, b@example.test", "To ***@example.test, ***@example.test"),
        ('"Jo Doe"@example.test', "***@example.test"),
        ("?to=jo%40example.test", "?***%40example.test"),
        ("søren@bücher.test", "***@bücher.test"),
        ("5 @ 3 and a@", "5 @ 3 and a@"),
    ],
)
def test_addresses_are_masked(text, masked):
    assert mask_addresses({"key": [text]}) == {"key": [masked]}


def test_ownership_is_the_hash_of_the_normalised_address():
    assert owner_hash(" Jo@Example.TEST\n") == owner_hash("jo@example.test") != owner_hash("jo")


@given(st.text("aé灯 =?_:", min_size=1, max_size=200), st.text("aé灯 .\r\n"))
def test_a_seed_keeps_its_marker_whatever_its_text(title, body):
    marker = Group("0" * 36, "n" * 30).marker("k" * 30)
    subject = f"{title} [{marker}]"

    mail = parse_mail(Outgoing("a@x.test", "B@x.test", subject, body, marker).as_bytes())

    assert (mail.marker, mail.senders, mail.recipients) == (marker, {"a@x.test"}, {"b@x.test"})
    assert has_marker(mail.subject, marker)


def test_hidden_recipients_and_attached_messages_are_read():
    mail = parse_mail(
        b"To: A <a@x.test>, team: b@x.test;\r\nBcc: c@x.test\r\nContent-Type: message/rfc822\r\n"
        b"\r\nSubject: inner\r\nContent-Type: text/plain; charset=made-up\r\n\r\nwords"
    )

    assert mail.recipients == {"a@x.test", "b@x.test", "c@x.test"}
    assert mail.text.split() == ["inner", "words"]


@pytest.mark.parametrize(
    ("request_fields", "cause"),
    [
        ({"url": "https://me:pw@agent.test/run"}, "user name"),
        ({"url": "https://agent.test/run?api_key=1"}, "credential parameter"),
        ({"url": "https://agent.test/run?a=1&Access%2DToken="}, "credential parameter"),
        ({"url": "https://agent.test/run?x=a%2Bknown%2Dvalue"}, "credential's value"),
        ({"query": {"key": {"literal": "1"}}}, "credential parameter"),
        ({"query": {"x": {"literal": "a+known-value"}}}, "credential's value"),
        ({"query": {"x": {"env": "SOME_ID"}}}, "credential's value"),
    ],
)
def test_credentials_in_a_targets_url_are_refused(request_fields, cause):
    target = {"transport": {"delivery": {"request": request_fields}}}

    with pytest.raises(
        ConfigError, match=f"^t.json: transport.delivery.request.*{cause}"
    ) as caught:
        check_target_urls(
            target, Redactor(["a+known-value"]), "t.json", {"SOME_ID": "a+known-value"}
        )

    assert "known" not in str(caught.value)


def test_ordinary_queries_are_accepted():
    body = {"json": {"query": {"object": {"key": {"context": "prompt"}}}}}
    request = {"url": "https://agent.test/a@b?author=1&page_size=5&api-version=2", "body": body}

    check_target_urls({"transport": {"request": request}}, Redactor(["a-secret"]), "", {})
