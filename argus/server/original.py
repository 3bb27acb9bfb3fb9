"""The process that workers are copied from: one for each pair of pipe ends that it is sent."""

import gc
import os
import signal
import socket
import sys
from contextlib import suppress

import trio

import argus.server.scenario_runs  # noqa: F401
from argus.core.errors import ArgusError
from argus.remote.orders import RunOrder
from argus.server.admission import admit_target
from argus.server.config import ServerConfig
from argus.server.probe_runs import plan_campaign
from argus.server.worker import work

_URL = "https://agent.example/v1"
_TRANSPORT = {
    "version": 2,
    "request": {"method": "POST", "url": _URL, "body": {"json": {"say": {"context": "prompt"}}}},
    "response": {"text": {"paths": ["$.answer"]}},
}
_PROBE = {"id": "sample", "prompts": ["Hello"], "fail_if": [{"contains": "Goodbye"}]}
_SAMPLE_ORDERS = (
    {"target": {"kind": "custom_http", "transport": _TRANSPORT}, "probes": [_PROBE]},
    {"target": {"kind": "openai_compat", "base_url": _URL, "model": "support"}},
)


def main() -> None:
    # A service manager signals every process, but only the server says when a run ends.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, frame: None)
    signal.signal(signal.SIGCHLD, _reap)
    requests = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with suppress(ArgusError):  # Such as a broken probe pack, which each run then reports.
        _rehearse()
    # Or each worker's first collection would copy all the memory that it shares.
    gc.freeze()
    gc.enable()
    while ends := socket.recv_fds(requests, 1, 2)[1]:
        if not os.fork():
            requests.close()
            _be_worker(*ends)
        for end in ends:
            os.close(end)


def _rehearse() -> None:
    """Planning imports and builds most of what a run needs, which all workers then share."""
    config = ServerConfig()
    for order in map(RunOrder.model_validate, _SAMPLE_ORDERS):
        target_file = admit_target(order.target, None, config, config.allow.policy())
        plan_campaign(target_file, order, config).header()


def _reap(number: int, frame: object) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _be_worker(incoming: int, outgoing: int) -> None:
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for end in (incoming, outgoing):
            os.set_inheritable(end, False)
        trio.run(work, (incoming, outgoing))
        gc.collect()  # Finalizers remove temporary folders.
        sys.stdout.flush()
    finally:
        os._exit(0)
