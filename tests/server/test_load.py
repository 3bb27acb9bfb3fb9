import os
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.support.api import PROBE, Caller, Store, eventually, findings_in, store_target

RUNS = 50


def descriptors():
    return len(os.listdir("/dev/fd"))  # noqa: PTH208


def test_fifty_runs_at_once_of_which_half_are_abandoned(api, serve, hold):
    all_waiting, half_gone = threading.Event(), threading.Event()

    def answer(seen):
        prompt = seen.json["prompt"]
        if prompt.endswith("second"):
            (hold if prompt.startswith("leaver") else half_gone).wait()
        return f"You said {prompt[::-1]}"

    agent = serve(store := Store(answer))
    server = api(agent)
    idle = server.tasks(), descriptors()
    caller = Caller(server.url)

    def call(number):
        name = f"{'leaver' if number % 2 else 'stayer'}{number}"
        prompts = [f"{name} {place}" for place in ("first", "second", "third")]
        with caller.stream(store_target(agent.url), [PROBE | {"prompts": prompts}]) as events:
            all_waiting.wait(120)
            return None if number % 2 else (prompts, list(events))

    with ThreadPoolExecutor(RUNS) as pool, caller.http:
        results = pool.map(call, range(RUNS))
        try:
            eventually(lambda: len(store.asked) == 2 * RUNS)
            assert len(server.service.jobs) == len(store.notes) == RUNS
            all_waiting.set()
            eventually(lambda: len(server.service.jobs) == RUNS // 2)
        finally:
            all_waiting.set()
            half_gone.set()
        stayed = list(filter(None, results))
    for prompts, events in stayed:
        seen = [(f["attack_prompt"], f["target_response"]) for f in findings_in(events)]
        assert seen == [(prompt, f"You said {prompt[::-1]}") for prompt in prompts]
        assert events[-1]["summary"]["cleanup"]["done"] == 3
    assert len({event["run_id"] for _, events in stayed for event in events}) == RUNS // 2
    assert (store.created, store.notes, server.service.archive.unfinished()) == (125, set(), [])
    hold.set()
    server.expire_connections()
    eventually(lambda: server.tasks() <= idle[0] and descriptors() <= idle[1])
