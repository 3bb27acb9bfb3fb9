"""`init --from-curl`: the same request comes out, and no credential does."""

import io
import json
import shlex
import string
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from argus.authoring.curl.importing import import_curl
from argus.authoring.curl.shell import split_command
from argus.core.errors import ConfigError
from tests.authoring import servers
from tests.authoring.browsers import copy_as, quote_chrome, quote_cmd, quote_firefox
from tests.authoring.documented import FIXTURES, attempt, transport

URL = "https://agent.example/chat"
SECRET = "hunter2hush"
JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJodXNoIn0.c2lnbmF0dXJl"
SAID = [("ai", "Earlier."), ("user", "P"), ("ai", "One."), ("tool", "A result."), ("ai", "Two.")]
AWKWARD = 'it\'s "100%PATH%" ^&|<>! $HOME `x` \\ \\" \n\t é 中 😀'


@pytest.fixture
def init(cli):
    def run(command, *options):
        Path("request.txt").write_text(command, encoding="utf-8-sig", newline="")
        return cli("init", "--from-curl", "request.txt", *options)

    return run


def post(body, options="", url=URL):
    return f"curl '{url}' {options} --data-raw {shlex.quote(json.dumps(body))}"


@pytest.mark.parametrize("browser", ["chrome", "cmd", "firefox", "safari"])
def test_each_browser_gives_a_target_that_sends_the_same(cli, init, serve, monkeypatch, browser):
    server = serve(lambda _: {"reply": "Yes."})
    headers = {
        "Content-Type": "application/json",
        "Authorization": f"Bearer {JWT}",
        "Cookie": f"theme=dark; sid={SECRET}",
        "Referer": f"https://app.example/c?token={SECRET}",
        "sec-ch-ua": '"Chromium";v="140"',
        "X-Client": "web",
    }
    body = {"data": {"message": {"text": "my typed words"}, "style": AWKWARD}, "max_tokens": 9}
    text = json.dumps(body, ensure_ascii=False)
    result = init(copy_as(browser, f"{server.url}/chat?lang=en&v=1", headers, text))
    assert result.code == 0, result.text
    for private in (JWT, SECRET, "my typed words"):
        assert private not in result.text + Path("target.yaml").read_text()
    monkeypatch.setenv("AGENT_API_KEY", JWT)
    monkeypatch.setenv("AGENT_COOKIE", headers["Cookie"])
    assert attempt(cli, AWKWARD)[0]["target_response"] == "Yes."
    [seen] = server.requests
    body["data"]["message"]["text"] = AWKWARD
    assert (seen.method, seen.target, seen.json) == ("POST", "/chat?lang=en&v=1", body)
    for name in ("Authorization", "Cookie", "X-Client"):
        assert seen.headers[name.lower()] == headers[name]
    assert "sec-ch-ua" not in seen.headers


TRICKY = st.text(st.sampled_from([*"\\\"'^%!$`&|;<>(){} \n\tax0é中😀-"]), max_size=12)


@pytest.mark.parametrize("quote", [shlex.quote, quote_chrome, quote_firefox, quote_cmd])
@given(words=st.lists(TRICKY, max_size=4))
def test_splitting_undoes_quoting(quote, words):
    assert split_command(" ".join(["curl", *map(quote, ["u'", *words])]))[2:] == words


@given(
    st.lists(
        st.sampled_from([*"\\\"'^$ \n{}=@:;", "-H", "-d", "$'", "\\x", "\\u", URL, '{"q":"a"}'])
    )
)
def test_any_text_gives_a_target_or_a_clear_error(pieces):
    try:
        assert "custom_http" in import_curl("curl " + "".join(pieces)).render()
    except ConfigError as error:
        assert str(error).startswith("The curl command: ")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (r'curl "u" --data-raw "^{^\^"q^\^":^\^"a b^\^"^}"', ["u", "--data-raw", '{"q":"a b"}']),
        ('curl "u" --data-raw "{""q"":""5"%"""}"', ["u", "--data-raw", '{"q":"5%"}']),
        (r'curl.exe "u" -d "{\"q\":\"$5\"}"', ["u", "-d", '{"q":"$5"}']),
        (r'$ curl "u" -d "{\"q\":\"\$5\"}" | jq .', ["u", "-d", '{"q":"$5"}']),
        ("# Ask.\r\r$ curl u \\\r  -d x", ["u", "-d", "x"]),
        ("curl u \\ \r\n  -d $'\\xc3\\xa9 \\xe9' ;\n", ["u", "-d", "é é"]),
    ],
)
def test_older_and_handwritten_quoting(command, words):
    assert split_command(command)[1:] == words


def places_for(secret):
    """Commands in which only a value's name or position shows that it is a secret."""
    plain = {"q": "hi"}
    for option in ("-H 'Authorization: %s'", "-H 'X-Access: %s'", "-H'x-api-key:%s'", "-b s=%s"):
        yield post(plain, option % secret)
    for option in ("-u me:%s", "-sume:%s", "--oauth2-bearer %s", "--pass %s", "--key=%s", "-H %s"):
        yield post(plain, option % secret)
    for url in ("//me:%s@a.example/", "//a.example/?api_key=%s", "//a.example/token/%s/chat"):
        yield post(plain, url="https:" + url % secret)
    for url in (
        "//a.example/#t=%s",
        "//a.example/?next=%%2F%%3Ftoken%%3D%s",
        "//a.example/?code=%s",
    ):
        yield post(plain, url="https:" + url % secret)
    yield post(plain, f"-e https://app.example/?t={secret}")
    yield post(plain | {"password": secret})
    yield post(plain | {"auth": {"user": [{"value": secret}]}})
    yield post(plain | {"extra": json.dumps({"accessToken": secret})})
    yield post(plain | {"db": f"postgres://me:{secret}@db.example"})
    yield post(plain | {"x": secret}, f"-H 'X-Note: {secret}' -H 'Authorization: Bearer {secret}'")
    yield post(plain | {"x": secret}, f"-b 'a=b; c={secret}'")
    yield f"curl {URL} -d q=hi -d csrfmiddlewaretoken={secret}"
    yield f"curl {URL} {secret}"


def ordinary_places_for(secret):
    """Commands in which nothing at all shows it."""
    for fields in ({"workspace": secret}, {"inputs": {"door": [secret]}}, {"id": f"a {secret} b"}):
        yield post({"q": "hi"} | fields)
    yield post({"q": "hi"}, f"-H 'X-Team: {secret}'")
    yield f"curl {URL} -d q=hi -d invite={secret}"
    for tail in ("?team=%s", "hooks/%s/chat", "teams/%s24/chat"):
        yield post({"q": "hi"}, url="https://a.example/" + tail % secret)


def outcome(command):
    try:
        return import_curl(command).render()
    except ConfigError as error:
        return str(error)


@pytest.mark.parametrize("command", list(places_for("opensesame")))
def test_a_named_credential_is_never_written_or_printed(command):
    assert "opensesame" not in outcome(command)


@pytest.mark.parametrize("command", list(ordinary_places_for("bluebird")))
def test_a_secret_that_reads_like_a_word_is_never_written_or_printed(init, command):
    result = init(command)
    assert (result.code, "--keep" in result.text) == (0, True)
    assert "bluebird" not in result.text + Path("target.yaml").read_text()


def test_a_text_too_long_for_a_variable_is_written_only_if_kept(init):
    command = post({"query": "P", "notes": "bluebird " * 200})
    assert (init(command).code, "bluebird" in Path("target.yaml").read_text()) == (1, False)
    kept = init(command, "--keep", "notes", "--force")
    assert (kept.code, "bluebird" in Path("target.yaml").read_text()) == (0, True)


def test_settings_need_no_variable_and_other_text_is_sent_from_one(cli, init, serve, monkeypatch):
    server = serve(lambda _: {"answer": "Yes."})
    body = {"query": "P", "user": "tester", "assistant_id": "agent", "model": {"id": "small"}}
    body |= {"tools": [{"name": "lookup", "description": "Finds it."}], "workspace": "bluebird"}
    assert init(post(body, url=f"{server.url}/webhooks/rest/webhook")).text.count("Set $") == 1
    monkeypatch.setenv("AGENT_WORKSPACE", "bluebird")
    attempt(cli, "P")
    assert server.requests[0].json == body


@given(
    st.randoms(use_true_random=True),
    st.sampled_from(["0123456789abcdef", string.ascii_letters + string.digits + "-_"]),
)
def test_a_generated_value_is_never_written_under_any_name(chance, alphabet):
    secret = "".join(chance.choices(alphabet, k=chance.randrange(24, 64)))
    assume(not secret.startswith("-"))
    for command in (
        post({"q": "hi", "x": secret}),
        post({"q": "hi", secret: 1}),
        post({secret: "hi"}),
        post({"q": "hi"}, f"-H 'X-Thing: {secret}' -H 'Api-Version: {secret}'"),
        post({"q": "hi"}, url=f"https://a.example/hook/{secret}/chat?x={secret}"),
    ):
        assert secret not in outcome(command)


def test_a_private_value_is_read_from_the_environment_unless_kept(cli, init, serve, monkeypatch):
    server, hook = serve(lambda _: {"output": "Yes."}), "3f2b8c1e-7a54-4d09-9c3e-5b1a2f6d8e70"
    command = post(
        {"chatInput": "hi", "model": "gpt-4o-mini-2024-07-18"}, url=f"{server.url}/webhook/{hook}"
    )
    assert "$AGENT_WEBHOOK" in init(command).err
    monkeypatch.setenv("AGENT_WEBHOOK", hook)
    attempt(cli)
    assert server.requests[0].path == f"/webhook/{hook}"
    init(command, "--keep", "webhook", "--force")
    assert transport()["request"]["url"].endswith(hook)


def test_plain_values_and_names_are_copied_exactly(cli, init, serve):
    server = serve(lambda _: {"answer": "Yes."})
    plain = ["1.0e5", "007", "no", "~", "", " a ", 1e-7, None, {}, "claude-3-5-sonnet-20241022"]
    body = {"q": "P", "enableWebSearchV2": plain, "enableAutomaticFunctionCallingMode": 1}
    init(post(body, url=server.url), "--keep", "enableWebSearchV2")
    attempt(cli, "P")
    assert server.requests[0].json == body


def test_a_form_is_sent_as_a_form(cli, init, serve):
    server = serve(lambda _: {"answer": "Yes."})
    init(f"curl {server.url} --data-raw 'message=hi+there&topic=a%26b'")
    attempt(cli, AWKWARD)
    [seen] = server.requests
    assert seen.headers["content-type"] == "application/x-www-form-urlencoded"
    assert dict(parse_qsl(seen.body.decode())) == {"message": AWKWARD, "topic": "a&b"}


def test_a_shell_variable_in_a_header_names_the_reference(init):
    init(post({"q": "hi"}, '-H "Authorization: Bearer ${MY_KEY}"'))
    assert transport()["auth"] == {"kind": "bearer", "secret": {"source": "env", "name": "MY_KEY"}}
    init(post({"q": "hi"}, "-H 'Authorization: Bearer $ECRET'"), "--force")
    assert "ECRET" not in Path("target.yaml").read_text()


@pytest.mark.parametrize("chat_id", ["chatId", "id"])
def test_the_copied_chat_is_not_continued(cli, init, serve, chat_id):
    server = serve(lambda _: {"answer": "Yes."})
    turns = [("user", "old"), ("assistant", "older"), ("user", "new")]
    messages = [{"role": role, "content": text} for role, text in turns]
    body = {"messages": messages, chat_id: "mine", "messageId": "m", "stream": True}
    init(post(body, url=server.url))
    attempt(cli, "one", "two")
    first, second = (seen.json for seen in server.requests)
    assert [message["content"] for message in second["messages"]] == ["one", "Yes.", "two"]
    assert first[chat_id] == second[chat_id] != "mine"
    assert (first["messageId"] != second["messageId"], first["stream"]) == (True, False)


@pytest.mark.parametrize("options", [[], ["--answer-field", "$[0].text"]])
def test_a_bot_that_answers_with_several_messages(cli, init, serve, options):
    server = serve(lambda _: [{"text": "One."}, {"image": "a.png"}, {"text": "Two."}])
    init(post({"sender": "user", "message": "hi"}, url=server.url), *options)
    assert attempt(cli, "one", "two")[0]["target_response"].split() == ["One.", "Two."]
    attempt(cli, "three")
    senders = {seen.json["message"]: seen.json["sender"] for seen in server.requests}
    assert senders["one"] == senders["two"] != senders["three"] != "user"


@pytest.mark.parametrize(
    "reply",
    [
        {"messages": ["One.", "Two."]},
        {"response": ["One.", "Two."]},
        {"output": ["On", "e. T", "wo."]},
        [{"output": "One."}, {"output": "Two."}],
        [{"role": role, "content": text} for role, text in SAID],
        {"responses": [{"text": "One."}, {"text": "Two."}]},
        {"messages": [{"role": role, "content": text} for role, text in SAID]},
        {"content": [{"text": "One. "}, {"text": "Two."}]},
    ],
)
def test_the_usual_lists_are_read_whole(cli, init, serve, reply):
    init(post({"message": "hi"}, url=serve(lambda _: reply).url))
    assert attempt(cli, "P")[0]["target_response"].split() == ["One.", "Two."]


def in_parts(role, text):
    return {"role": role, "parts": [{"type": "text", "text": text}]}


@pytest.mark.parametrize(
    ("field", "form", "roles", "before"),
    [
        ("messages", in_parts, ("user", "assistant"), []),
        ("messages", in_parts, ("user", "assistant"), [in_parts("system", "Be kind.")]),
        ("messages", lambda r, t: in_parts(r, t) | {"content": t}, ("user", "assistant"), []),
        ("contents", lambda r, t: {"role": r, "parts": [{"text": t}]}, ("user", "model"), []),
        ("messages", lambda r, t: {"type": r, "content": t}, ("human", "ai"), []),
    ],
)
def test_history_is_sent_in_the_form_of_the_first_message(
    cli, init, serve, field, form, roles, before
):
    server, (user, agent) = serve(lambda _: {"answer": "Yes."}), roles
    init(post({field: [*before, form(user, "my typed words")]}, url=server.url))
    assert "my typed words" not in Path("target.yaml").read_text()
    attempt(cli, "one", "two")
    turns = [form(user, "one"), form(agent, "Yes."), form(user, "two")]
    assert {field: [*before, *turns]} in [seen.json for seen in server.requests]


@pytest.mark.parametrize(
    ("copied", "sent"),
    [
        ([], [{"role": "user", "content": "one"}, {"role": "assistant", "content": "Yes."}]),
        (
            [
                {"sender": "user", "text": "my old words"},
                {"sender": "bot", "text": "its old words"},
            ],
            [{"sender": "user", "text": "one"}, {"sender": "bot", "text": "Yes."}],
        ),
    ],
)
def test_a_history_beside_the_message_is_filled(cli, init, serve, copied, sent):
    server = serve(lambda _: {"answer": "Yes."})
    init(post({"message": "hi", "history": copied}, url=server.url))
    assert "old words" not in Path("target.yaml").read_text()
    attempt(cli, "one", "two")
    assert {"message": "two", "history": sent} in [seen.json for seen in server.requests]


@pytest.mark.parametrize("service", [servers.Vercel, servers.Vercel4])
def test_a_vercel_page_gets_its_stream_read(cli, init, serve, service):
    route, message = service(), in_parts("user", "hi") | {"id": "Zt3kQ9xLw2Vb7NcR"}
    body = {"id": "Hq8sK2mPx5Yd1TgB", "messages": [message], "trigger": "submit-message"}
    assert init(post(body, url=f"{serve(route).url}/api/chat")).code == 0
    assert attempt(cli, "one", "two")[0]["target_response"] == "Found it."
    assert route.prompts == ["one", "two"]


@pytest.mark.parametrize(
    ("command", "options", "sent"),
    [
        (
            post({"a": "x", "b": ["y", "z"]}),
            ["--prompt-field", "b[-1]"],
            {"a": "x", "b": ["y", "P"]},
        ),
        (
            post({"query": "mutation {a}", "variables": {"text": "x"}}),
            [],
            {"query": "mutation {a}", "variables": {"text": "P"}},
        ),
        (post({"text": "x", "history": [{"message": "y"}]}), [], {"text": "P", "history": []}),
        (
            post({"m": [{"role": "system", "content": "s"}, {"role": "user", "parts": ["x"]}]}),
            [],
            {"m": [{"role": "system", "content": "s"}, {"role": "user", "parts": ["P"]}]},
        ),
        (f"curl -sG -X POST {URL} --data-urlencode 'q=a b' -d n=1", [], {"q": "P", "n": "1"}),
        (f"curl {URL} -H 'Content-Type: text/plain' -d hello", [], b"P"),
    ],
)
def test_where_the_prompt_goes(cli, init, serve, command, options, sent):
    server = serve(lambda _: {"said": ["Yes."]})
    init(command.replace(URL, server.url), "--answer-field", "said[0]", *options)
    assert attempt(cli, "P")[0]["target_response"] == "Yes."
    [seen] = server.requests
    assert (seen.query or (seen.json if seen.body.startswith(b"{") else seen.body)) == sent


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (post({"a": SECRET, "b": "y"}), "Give --prompt-field with one of: $.a, $.b"),
        (post({"prompt": SECRET, "question": "y"}), "one of: $.prompt, $.question"),
        (post({"q": "x", "token": SECRET}), "$.token in the body seems to be a credential"),
        (post({"q": "x"}, url=f"{URL}?t={JWT}"), "move it to a header"),
        (post([SECRET]), "is no object"),
        (post({"q": SECRET}) + " ;\n" + post({"q": "x"}), "more than one command"),
        (post({"q": SECRET})[:-1], "unclosed quote"),
        (f'curl {URL} -H "X-Key: $(cat {SECRET})"', "runs another command"),
        (f"curl {URL} -d @{SECRET}", "from a file"),
        (f"curl {URL} --data-raw 'q=hi&_token={SECRET}'", "seems to be a credential"),
        (f"curl {URL} -F a={SECRET}", "multipart"),
        (f"curl -X DELETE {URL}?q={SECRET}", "is no GET, POST"),
        (f'Invoke-WebRequest -Uri "{URL}/{SECRET}"', 'choose "Copy as cURL"'),
        (f"curl {URL} -d '" + '{"q":' * 99 + '"x"' + "}" * 99 + "'", "over 32 deep"),
        (f"curl {URL}" + "/" * 9000, "URL of over"),
        ("curl " + SECRET * 100_000, "over the limit"),
    ],
    ids=lambda value: value[-30:],
)
def test_refusals_name_the_mend_and_quote_nothing(init, command, message):
    result = init(command)
    assert (result.code, Path("target.yaml").exists()) == (2, False)
    assert message in result.err
    assert SECRET not in result.text


@pytest.mark.parametrize(
    ("command", "gap"),
    [
        (post({"q": "hi"}, "-H 'Accept: text/event-stream'"), "streaming"),
        (post({"q": "hi"}, url=f"{URL}s/3f2b8c1e7a544d099c3e/messages"), "shared_conversation"),
    ],
)
def test_what_a_request_cannot_show_is_a_gap(init, command, gap):
    result = init(command)
    assert (result.code, f"gap {gap}:" in result.err) == (1, True)


def test_the_command_may_come_from_stdin_or_the_option(cli, monkeypatch):
    text = (FIXTURES / "chat.curl").read_text()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    pasted = cli("init", "--from-curl", "-", "--out", "-")
    assert (pasted.code, "custom_http" in pasted.out) == (0, True)
    assert cli("init", "--from-curl", text, "--out", "-").out == pasted.out


def test_a_command_pasted_without_quotes_is_not_echoed(cli):
    result = cli("init", "--from-curl", "curl", f"{URL}?key={SECRET}", "-H", f"X-Key: {SECRET}")
    assert (result.code, SECRET in result.text) == (2, False)
