"""Responses are read as h11 reads them, and URLs as httpx does: two independent parsers."""

import h11
import httpx
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from argus.core.errors import AttemptError
from argus.net.http import HttpClient, Request
from argus.net.urls import origin_of, request_target
from argus.net.wire import MAX_HEAD_BYTES, ResponseReader, WireError

OK = b"HTTP/1.1 200 OK\r\n"
HI = b"Content-Length: 2\r\n\r\nhi"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
RESPONSES = [
    OK + HI,
    OK + HI[:-1],
    OK + HI + b"more",
    OK + HI + OK + HI,
    OK + b"\r\nuntil the close",
    OK + b"Content-Length: 0\r\n\r\n",
    OK + b"Connection: close\r\n" + HI,
    OK + b"Connection: close\r\n" + HI[:-1],
    OK + b"Connection: close\r\n" + HI + b"more",
    OK + b"Connection: Upgrade\r\nUpgrade: h2c\r\n" + HI,
    OK + b"Content-Length: 2\r\n" + HI,
    OK + b"Content-Length: 3\r\n" + HI,
    OK + b"Content-Length: 2, 2\r\n\r\nhi",
    OK + b"content-length:2 \r\n\r\nhi",
    OK + b"Content-Length: -2\r\n\r\nhi",
    OK + b"Content-Length: two\r\n\r\nhi",
    OK + b"A: one\r\n\t two\r\nB:\r\nC:  padded \t\r\nA: again\r\n" + HI,
    OK + b"A: caf\xc3\xa9 \xff \x01\r\n" + HI,
    OK + b"A: \0\r\n" + HI,
    OK + b"A: one\rtwo\r\n" + HI,
    OK + b"A b: c\r\n" + HI,
    OK + b"No colon\r\n" + HI,
    OK + b"Transfer-Encoding: gzip, chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n",
    OK + b"Transfer-Encoding: Chunked\r\nContent-Length: 9\r\n\r\n2\r\nhi\r\n0\r\n\r\n",
    OK + b"Transfer-Encoding: chunked\t\r\n\r\n2\r\nhi\r\n0\r\n\r\n",
    OK + b"Content-Length: 9\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n",
    CHUNKED + b"1\r\nh\r\nA;name=value\r\n0123456789\r\n0\r\nTrailer: late\r\n\r\n",
    CHUNKED + b"2 \r\nhi\r\n0\r\n\r\n",
    CHUNKED + b"2\r\nhi\r\n",
    CHUNKED + b"2\r\nhi\r\nzz\r\n",
    CHUNKED + b"2\r\nhigh\r\n0\r\n\r\n",
    b"HTTP/1.1 200 OK\nA: b\nContent-Length: 2\n\nhi",
    b"HTTP/1.1 200\r\n" + HI,
    b"HTTP/1.1 200 \r\n" + HI,
    b"HTTP/1.1 999 Tr\xe8s bien\r\n" + HI,
    b"HTTP/1.1 20 OK\r\n" + HI,
    b"HTTP/1.0 200 OK\r\nConnection: keep-alive\r\n" + HI,
    b"HTTP/1.0 200 OK\r\n\r\nuntil the close",
    b"HTTP/1.1 204 No Content\r\n\r\n",
    b"HTTP/1.1 204 No Content\r\n" + HI,
    b"HTTP/1.1 304 Not Modified\r\nContent-Length: 2\r\n\r\n",
    b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: </a>\r\n\r\n" + OK + HI,
    b"HTTP/1.1 100 Continue\r\n\r\n",
    b"HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
    b"SSH-2.0-OpenSSH\r\n",
    OK,
    b"",
]


def read(pieces, method="GET"):
    """The status, headers and body, and then whether it ended and may be followed."""
    reader, body, pieces = ResponseReader(), b"", iter(pieces)
    reader.expect(method)
    try:
        while not reader.status:
            reader.feed(next(pieces, b""))
        while (data := reader.take()) or not reader.ended:
            body += data
            if not data:
                reader.feed(next(pieces, b""))
    except WireError:
        return reader.status, body, "broken"
    fields = sorted((name.lower(), value) for name, value in reader.fields)
    return reader.status, body, fields, reader.keeps_alive and not next(pieces, b"")


def read_by_h11(raw):
    client, status, body, closed = h11.Connection(h11.CLIENT), 0, b"", False
    client.send(h11.Request(method="GET", target="/", headers={"host": "a"}.items()))
    client.send(h11.EndOfMessage())
    client.receive_data(raw)
    try:
        while not isinstance(event := client.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                client.receive_data(b"")
                closed = True
            elif isinstance(event, h11.Response):
                status, fields = event.status_code, sorted(event.headers)
            elif isinstance(event, h11.Data):
                body += event.data
    except h11.RemoteProtocolError:
        return status, body, "broken"
    reusable = client.their_state is h11.DONE and not (closed or client.trailing_data[0])
    return status, body, fields, reusable


@pytest.mark.parametrize("raw", RESPONSES)
def test_a_response_reads_the_same_however_it_is_cut(raw):
    cuts = [[raw[:n], raw[n:]] for n in range(1, len(raw))]
    for pieces in [[raw], [bytes([byte]) for byte in raw], *cuts]:
        assert repr(read(pieces)).lower() == repr(read_by_h11(raw)).lower()


def test_the_answer_to_head_has_no_body():
    assert read([OK + HI[:-2]], "HEAD") == (200, b"", [(b"content-length", b"2")], False)


@pytest.mark.parametrize("start", [OK + b"A: ", CHUNKED + b"1;a=", CHUNKED + b"0\r\nA: "])
def test_endless_headers_are_refused(start):
    pieces = iter([start, *[b"a" * 1024] * (MAX_HEAD_BYTES // 512)])
    assert read(pieces)[-1] == "broken"
    assert next(pieces)


@pytest.mark.parametrize(
    "header", [("a", "b\r\nc: d"), ("a", "b\n"), ("a", "\0"), ("a", " b"), ("a b", "c"), ("", "c")]
)
async def test_a_header_that_would_break_the_head_is_never_sent(serve, header):
    server = serve(lambda _: {})
    async with HttpClient() as client:
        with pytest.raises(AttemptError, match="a header is invalid"):
            await client.send(Request("GET", server.url, dict([header])))
    assert not server.requests


def or_none(read):
    try:
        return read()
    except (ValueError, httpx.InvalidURL):
        return None


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["/", ".", "..", "?", "#", "%2e"]) | st.characters(max_codepoint=255))
)
def test_a_path_and_query_are_escaped(parts):
    url = "http://agent.test/" + "".join(parts)
    expected = or_none(lambda: httpx.URL(url).raw_path.decode())
    assert or_none(lambda: request_target(url)) == expected


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.sampled_from(["Agent.Test", "192.0.2.1", "192.0.2.01", "[2001:DB8::1]", "[1]", "Straße.de"])
    | st.text("aZ19._-%\\ é。\t", max_size=6),
    st.sampled_from(["", ":", ":80", ":443", ":8080 ", ":0", ":65536", ":a", ":1:2"]),
)
@example("[::ffff:192.0.2.1]", "")
def test_a_host_and_port_are_read(host, port):
    url = f"HTTPS://{host}{port}"
    if origin := or_none(lambda: origin_of(url)):
        theirs = httpx.URL(url)
        assert (origin.host, origin.port) == (theirs.raw_host.decode(), theirs.port or 443)
    elif theirs := or_none(lambda: httpx.URL(url)):
        assert theirs.port in (0, 65536) or not theirs.raw_host or {*b"%\\"} & {*theirs.raw_host}
