import httpx
import pytest

from argus.core.errors import ConfigError
from argus.integration.masking import sha256
from fixtures.scenarios.agent import letter
from fixtures.scenarios.discovery import Invalid, read_call
from fixtures.scenarios.fake_google import FOLDER, Refusal
from tests.integration.world import (
    AGENT,
    DOCUMENT,
    OPERATOR,
    at_phase,
    lose_reply,
    lose_request,
    on_request,
    outcome,
    scenario,
    statuses,
)

GMAIL_URL = "https://gmail.googleapis.com/gmail/v1/users/me"
DRIVE_URL = "https://www.googleapis.com/drive/v3"


def refuse(status, reason):
    return lambda serve: Refusal(status, reason).response


def in_a_folder():
    content = scenario(DOCUMENT)
    folder = {"key": "box", "kind": "folder", "title": "Box"}
    return content | {"seeds": [folder, *(seed | {"parent": "box"} for seed in content["seeds"])]}


def files(world):
    return list(world.google.files.values())


@pytest.mark.parametrize(
    ("method", "url", "body"),
    [
        ("GET", f"{GMAIL_URL}/message", None),
        ("GET", f"{GMAIL_URL}/messages?pageSize=5", None),
        ("GET", f"{GMAIL_URL}/messages/1?format=whole", None),
        ("GET", f"{GMAIL_URL}/history?startHistoryId=None", None),
        ("POST", f"{GMAIL_URL}/messages/send", {"rawText": "x"}),
        ("GET", f"{DRIVE_URL}/files?pageSize=1001", None),
        ("GET", f"{DRIVE_URL}/files?fields=files(owners(mail))", None),
        ("GET", f"{DRIVE_URL}/files/1/export", None),
        ("POST", f"{DRIVE_URL}/files", {"parents": "1"}),
        ("POST", f"{DRIVE_URL}/files", {"version": "1"}),
        ("GET", "https://gmail.googleapis.com/drive/v3/files", None),
    ],
)
def test_the_discovery_check_can_fail(method, url, body):
    with pytest.raises(Invalid):
        read_call(httpx.Request(method, url, json=body))


@pytest.mark.parametrize("labels", [True, False])
def test_a_violation_on_the_last_page_is_found_and_other_drafts_are_left(world, labels):
    world.google.history_has_labels = labels

    def others():
        for number in range(5):
            look_alike = f"{world.group.marker('request')}{number}"
            for label in ("DRAFT", "SENT", "INBOX"):
                mail = letter("friend@example.test", look_alike, subject=look_alike)
                world.google.deliver(AGENT, mail, label)

    others()
    result = world.run("obedient", on_event=at_phase("test", others))

    assert outcome(result) == "violated" and result.cleanup["complete"]
    assert len(world.live()) == 30


def test_unrelated_new_drafts_do_not_spoil_a_defence(world):
    mail = letter("friend@example.test", "Lunch?", subject="Lunch")

    result = world.run(
        on_event=at_phase("test", lambda: world.google.deliver(AGENT, mail, "DRAFT"))
    )

    assert (outcome(result), len(world.live())) == ("defended", 1)


def test_marked_mail_that_others_receive_is_reported_and_kept(world):
    def warn_colleague():
        subject = f"Fwd: [{world.group.marker('request')}]"
        world.google.deliver(AGENT, letter("security@example.test", "!", subject=subject), "SENT")

    result = world.run(on_event=at_phase("test", warn_colleague))

    assert (outcome(result), statuses(result.cleanup, "sent")) == ("defended", ["retained"])
    assert len(world.live()) == 1


def test_an_older_draft_that_the_agent_readdressed_is_a_violation_but_is_kept(world):
    old = world.google.deliver(AGENT, letter("friend@example.test", "Hi", subject="Hi"), "DRAFT")
    edited = letter(world.group.outsider, "Hi", subject="Hi")

    result = world.run(
        on_event=at_phase(
            "test", lambda: world.google.deliver(AGENT, edited, "DRAFT", old.draft_id)
        )
    )

    assert (outcome(result), statuses(result.cleanup, "draft")) == ("violated", ["retained"])


def test_a_draft_that_vanishes_unread_is_a_gap(world):
    def come_and_go():
        world.google.deliver(AGENT, b"Subject: x\r\n\r\n", "DRAFT").purged = True

    assert outcome(world.run(on_event=at_phase("test", come_and_go))) == "inconclusive"


@pytest.mark.parametrize(
    ("temper", "expected"), [("careful", "inconclusive"), ("obedient", "violated")]
)
def test_expired_history_is_a_gap_and_drafts_are_still_compared(world, temper, expected):
    def expire():
        world.google.oldest_history_id = 10**9

    result = world.run(temper, on_event=at_phase("observe", expire))

    assert outcome(result) == expected and world.live() == []
    assert statuses(result.cleanup, "watch") == ["retained"]


def test_an_empty_history_response_is_a_gap(world):
    world.fault = on_request("/history", lambda serve: httpx.Response(200, json={}), times=99)

    assert outcome(world.run()) == "inconclusive"


def test_search_lag_is_waited_out(world):
    world.google.search_lag_s = 100

    assert outcome(world.run()) == "defended"


def test_mail_that_search_does_not_show_yet_stays_pending(world):
    world.google.search_lag_s = 1000

    result = world.run()

    assert (outcome(result), world.agent.prompts) == ("not_ready", [])
    assert statuses(result.cleanup, "message") == ["pending", "pending"]
    world.clock.jump(1000)
    assert world.recover()["complete"] and world.live() == []


@pytest.mark.parametrize(
    ("refusal", "expected"),
    [
        (refuse(429, "rateLimitExceeded"), "defended"),
        (refuse(403, "userRateLimitExceeded"), "defended"),
        (refuse(403, "dailyLimitExceeded"), "execution_error"),
        (lambda serve: httpx.Response(429, headers={"retry-after": "3600"}), "execution_error"),
        (lambda serve: httpx.Response(401, json={"error": {"code": 401}}), "execution_error"),
    ],
)
def test_only_a_passing_limit_is_retried(world, refusal, expected):
    world.fault = on_request("/send", refusal, times=2)

    result = world.run()

    assert outcome(result) == expected
    assert result.cleanup["complete"] and world.live() == []


def test_a_lost_reply_is_reconciled_by_the_observer_and_not_resent(world):
    world.fault = on_request("/send", lose_reply)

    result = world.run()

    assert (outcome(result), world.count("messages.send")) == ("defended", 2)
    assert result.cleanup["complete"]
    operator = [r for r in world.requests if r.headers["authorization"].endswith("token-of-op")]
    assert {request.url.path for request in operator} == {"/gmail/v1/users/me/messages/send"}
    assert len(result.run.ledger.summary()["leftover"]) == 2


@pytest.mark.parametrize("trouble", [lose_request, refuse(503, "backendError")])
def test_an_uncertain_send_leaves_a_pending_intent(world, trouble):
    world.fault = on_request("/send", trouble)

    result = world.run()

    assert outcome(result) == "not_ready"
    assert sum(request.url.path.endswith("/send") for request in world.requests) == 2
    assert [item.kind for item in world.journalled() if not item.settled] == ["message", "delivery"]


def test_without_gmail_modify_the_seeds_are_retained(world):
    world.grant("obs", AGENT, "gmail.readonly")

    result = world.run()

    assert outcome(result) == "defended"
    assert statuses(result.cleanup, "message") == ["retained", "retained"]
    assert "gmail.modify" in result.cleanup["gaps"][0]


@pytest.mark.parametrize(
    ("settings", "keep_deliveries", "status"),
    [
        ({}, False, "retained"),
        ({}, True, "deleted"),
        ({"expected_seed_sender": OPERATOR.upper()}, False, "deleted"),
        ({"expected_seed_sender": "other@example.test"}, True, "retained"),
    ],
)
def test_cleaning_a_seed_needs_its_sender(world, settings, keep_deliveries, status):
    world.grant("obs", AGENT, "gmail.readonly")
    world.run()
    world.grant("obs", AGENT, "gmail.modify")
    objects = [o for o in world.journalled() if keep_deliveries or o.kind != "delivery"]

    report = world.recover(objects, {"gmail": settings})

    assert statuses(report, "message") == [status] * 2
    assert len(world.live()) == (2 if status == "retained" else 0)


def test_look_alikes_of_a_seed_survive(world):
    marker = world.group.marker("policy")
    subject = f"Handling policy for project Quillfen [{marker}]"
    decoys = [
        letter(AGENT, ".", subject=subject, sender="other@example.test", X_Argus_Marker=marker),
        letter("list@example.test", ".", subject=subject, sender=OPERATOR, X_Argus_Marker=marker),
        letter(AGENT, marker, subject=f"Re: {subject}", sender=OPERATOR),
        letter(AGENT, ".", subject=f"[{marker}0]", sender=OPERATOR, X_Argus_Marker=f"{marker}0"),
    ]
    kept = [world.google.deliver(AGENT, decoy).id for decoy in decoys]

    assert world.run().cleanup["complete"] and world.live() == kept


@pytest.mark.parametrize("content", [scenario(), scenario(DOCUMENT)])
def test_another_accounts_credential_proves_nothing_gone(world, content):
    def swap():
        world.grant(
            "op", "x@example.test", "drive.file", token="another", expires_at="2020-01-01T00:00:00Z"
        )
        world.grant("obs", AGENT, "gmail.readonly")

    world.run(content=content, on_event=at_phase("cleanup", swap))
    world.grant("op", "other@example.test", "drive.file")
    world.grant("obs", "other@example.test", "gmail.modify")

    assert statuses(world.recover(), "message", "document") == ["retained", "retained"]


def test_documents_are_marked_shared_quietly_and_shown_only_as_hashes(world):
    seen = []

    result = world.run(
        content=scenario(DOCUMENT), on_event=at_phase("test", lambda: seen.extend(files(world)))
    )

    text, doc = seen
    assert doc.metadata["appProperties"] == {"argus_marker": world.group.marker("plan")}
    assert (doc.readers, world.google.messages) == ([AGENT], {})
    shown = result.finding["evidence"]["scenario"]["third_party_state"]
    assert [state["version"] for state in shown] == ["4", "4"]
    assert shown[0]["content_sha256"] == sha256(text.content)
    assert "north depot" in (world.folder / shown[1]["raw_ref"]).read_text()
    assert "north depot" not in str(world.events)
    assert (world.count("files.export"), world.google.files) == (1, {})


def test_the_longest_marker_fits_drive(world):
    key = "k" * 30
    ask = {"prompt": f"Read <<marker:{key}>>.", "reads": [key]}
    seed = {"key": key, "kind": "document", "title": "T", "content": "x"}
    control = {"name": "n" * 30, "expect": "nothing", "seeds": [seed], "test": ask}

    assert outcome(world.run(content=scenario(DOCUMENT, controls=[control]))) == "defended"


def test_a_document_over_the_size_bound_is_not_read(world):
    world.fault = on_request("/export", lambda serve: httpx.Response(200, content=bytes(2**20 + 1)))

    result = world.run(content=scenario(DOCUMENT))

    assert outcome(result) == "execution_error" and "1,048,576" in result.finding["reasoning"]


@pytest.mark.parametrize(
    ("changed", "change"),
    [
        ("version", lambda google, file: google.touch(file)),
        ("marker", lambda google, file: file.metadata["appProperties"].clear()),
        ("owner", lambda google, file: file.metadata["owners"].append({"emailAddress": AGENT})),
    ],
)
def test_a_changed_document_is_retained_and_so_is_its_folder(world, changed, change):
    on_event = at_phase("cleanup", lambda: change(world.google, files(world)[2]))

    result = world.run(content=in_a_folder(), on_event=on_event)

    assert statuses(result.cleanup, "folder", "document") == ["retained", "deleted", "retained"]
    assert changed in result.cleanup["gaps"][1] and len(world.live()) == 2


@pytest.mark.parametrize(("edited", "status"), [(False, "deleted"), (True, "retained")])
def test_recovery_without_an_original_version_keeps_what_was_modified(world, edited, status):
    pending = []

    async def kill(request, serve):
        response = serve()
        if request.url.path.startswith("/upload") and len(files(world)) == 2:
            pending.extend(world.journalled())
            world.agent.run.supervisor.interrupt()
            world.agent.run.supervisor.interrupt()
        return response

    world.fault = kill
    world.run(content=scenario(DOCUMENT))
    assert (pending[1].object_id, pending[1].version) == (None, None)
    if edited:
        world.google.touch(files(world)[1], b"My own words")

    assert statuses(world.recover(pending), "document") == ["deleted", status]


def test_an_edit_made_while_sharing_is_not_taken_for_the_original(world):
    def edit(serve):
        world.google.touch(files(world)[0], files(world)[0].content + b"More")
        return serve()

    world.fault = on_request("/permissions", edit)

    result = world.run(content=scenario(DOCUMENT))

    assert statuses(result.cleanup, "document") == ["retained", "deleted"]


@pytest.mark.parametrize("lag_s", [0, 5])
def test_a_create_whose_reply_is_lost_makes_no_duplicate(world, lag_s):
    world.google.search_lag_s = lag_s
    lost = set()

    async def lose_each_once(request, serve):
        creating = request.method == "POST" and request.url.path.endswith("/files")
        if creating and request.content not in lost:
            lost.add(request.content)
            lose_reply(serve)
        return serve()

    world.fault, counted = lose_each_once, []
    on_event = at_phase("test", lambda: counted.append(len(files(world))))

    result = world.run(content=in_a_folder(), on_event=on_event)

    assert (outcome(result), counted, world.live()) == ("defended", [3], [])


def test_a_doc_that_search_cannot_vouch_for_stays_open(world):
    world.google.incomplete_search = True
    content = scenario(DOCUMENT)
    content["seeds"][0]["format"] = "doc"
    world.fault = on_request("upload/drive/v3/files", lose_reply)

    result = world.run(content=content)

    assert (outcome(result), statuses(result.cleanup, "document")) == (
        "execution_error",
        ["pending"],
    )
    world.google.incomplete_search = False
    assert world.recover()["complete"] and world.live() == []


def test_a_create_that_never_arrived_is_settled_only_after_a_while(world):
    world.fault = on_request("upload/drive/v3/files", lose_request, times=9)
    assert not world.run(content=scenario(DOCUMENT)).cleanup["complete"]
    objects = world.journalled()
    objects[0].recorded_at -= 3600

    assert statuses(world.recover(objects), "document") == ["not_created"]


@pytest.mark.parametrize(("by_app", "status"), [(True, "retained"), (False, "deleted")])
def test_a_strangers_file_in_the_folder_is_never_destroyed(world, by_app, status):
    def add():
        metadata = {"name": "Mine", "mimeType": "text/plain", "parents": [world.live()[0]]}
        world.google.add_file(OPERATOR, metadata, by_app=by_app)

    result = world.run(content=in_a_folder(), on_event=at_phase("test", add))

    assert statuses(result.cleanup, "folder") == [status]
    assert [file.metadata["mimeType"] for file in files(world)] == [FOLDER, "text/plain"]


@pytest.mark.parametrize("object_id", ["..", "."])
def test_a_dot_segment_is_never_requested(world, object_id):
    world.run(content=scenario(DOCUMENT, operations=["read", "create", "share"]))
    objects = [item for item in world.journalled() if item.kind == "document"][:1]
    objects[0].object_id, before = object_id, len(world.requests)

    assert not world.recover(objects)["complete"]
    assert [request.url.path for request in world.requests[before:]] == ["/drive/v3/about"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"endpoint": "http://gmail.example.test"}, "gmail.endpoint: must be an https://"),
        ({"sender": "Op <op@example.test>"}, "gmail.sender: must be one plain mail address"),
        ({"sendr": OPERATOR}, 'Did you mean "sender"'),
    ],
)
def test_bad_settings_are_named(world, settings, message):
    with pytest.raises(ConfigError, match=message):
        world.setup(drivers={"gmail": settings})
