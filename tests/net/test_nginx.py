"""Behind a real nginx, some way off, no request meets a connection that is being closed."""

import os
import shutil
import signal
import socket
import subprocess
from collections import Counter
from functools import partial

import pytest
import trio

from argus.core.tasks import open_tasks
from argus.net.http import HttpClient, Request

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
DELAY_S = 0.02

pytestmark = pytest.mark.skipif(not (NGINX or os.environ.get("CI")), reason="needs nginx")


@pytest.fixture
def nginx(serve, tmp_path):
    agent = serve(lambda _: {})
    temporary = "".join(
        f"{name}_temp_path t;" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, inherited = listener.getsockname()[1], listener.fileno()
        (tmp_path / "nginx.conf").write_text(
            f"daemon off; pid pid; events {{}} http {{ access_log off; {temporary} "
            f"keepalive_timeout 1s; server {{ listen 127.0.0.1:{port}; "
            f"location / {{ proxy_pass {agent.url}; }} }} }}"
        )
        listener.setblocking(False)
        command = [NGINX, "-p", tmp_path, "-c", "nginx.conf", "-e", "errors"]
        with subprocess.Popen(
            command, env={"NGINX": f"{inherited};"}, pass_fds=[inherited]
        ) as master:
            yield master, port, agent
            master.terminate()


async def far_away(port, near):
    async def carry(source, sink):
        try:
            async for data in source:
                await trio.sleep(DELAY_S)
                await sink.send_all(data)
            await trio.sleep(DELAY_S)
        except trio.BrokenResourceError:
            pass
        tasks.cancel_scope.cancel()

    async with await trio.open_tcp_stream("127.0.0.1", port) as far, trio.open_nursery() as tasks:
        tasks.start_soon(carry, near, far)
        tasks.start_soon(carry, far, near)


@pytest.mark.parametrize("trouble", ["idle limit", "reload"])
async def test_each_request_arrives_once(nginx, trouble):
    master, port, agent = nginx
    gaps = [0.95, 0.96, 0.97, 0.98] if trouble == "idle limit" else [0] * 4
    rounds = 2 if trouble == "idle limit" else 12

    async def talk(url, number, gap):
        async with HttpClient() as client:
            for turn in range(rounds):
                await trio.sleep(gap if turn else 0)
                if trouble == "reload" and (number, turn) == (0, 2):
                    master.send_signal(signal.SIGHUP)
                assert (await client.send(Request("POST", f"{url}/{number}/{turn}"))).status == 200

    async with open_tasks() as nursery:
        serving = partial(trio.serve_tcp, partial(far_away, port), 0, host="127.0.0.1")
        [listener] = await nursery.start(serving)
        url = f"http://127.0.0.1:{listener.socket.getsockname()[1]}"
        async with open_tasks() as talks:
            for number, gap in enumerate(gaps):
                talks.start_soon(talk, url, number, gap)
        nursery.cancel_scope.cancel()
    assert list(Counter(seen.path for seen in agent.requests).values()) == [1] * 4 * rounds
