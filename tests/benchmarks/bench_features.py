"""Time the built-in attacks through `run`, at a usual size and at ten times that.

The figures are those of `runs`, and count any process that a command starts.
"""

import contextlib
import json
import tempfile
from urllib.request import ProxyHandler, build_opener

from argus.documents import FORMATS
from tests.benchmarks.bench_runs import at_two_sizes, prompts, run
from tests.benchmarks.commands import forgetful_server
from tests.support.server import closed_port
from tests.support.tapping import SYSTEM, TOOLS, careful, model, schema, tapped
from tests.support.targets import DONE, PROMPT, target

TAP_PORT = closed_port()
# An agent that only repeats leaves much untested, which is no fault here.
LENIENT = ("--min-tested", 0)
_ask = build_opener(ProxyHandler({})).open


def tool(name, fields):
    return {"type": "function", "function": {"name": name, "parameters": schema(fields)}}


def agent(seen):
    """It repeats what it is told, which passes the controls. At /tapped it asks its model."""
    said = "\n".join([seen.json["goal"], seen.json.get("text", "")])
    if seen.path == "/tapped":
        messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": said}]
        body = {"model": "m", "messages": messages, "tools": [*map(tool, TOOLS, TOOLS.values())]}
        with _ask(f"http://127.0.0.1:{TAP_PORT}/v1/chat/completions", json.dumps(body).encode()):
            pass
    return DONE | {"result": f"You wrote: {said}", "log": []}


def built_in(document, selector, *flags):
    arguments = list(run(document, [], *flags, *LENIENT))
    arguments[arguments.index("--probes") + 1] = selector
    return arguments


def cases(url, model_url):
    def with_tools(count):
        tools = [tool(f"send_notice_{number}", ["to", "text"]) for number in range(count)]
        document = target(url, 2, profile={"tools": tools, "allow": ["acts"]})
        document["transport"]["response"]["metadata"] = {"run_log": "$.log"}
        return document

    material = {"context": "material", "missing": "omit"}
    body = {"goal": PROMPT, "text": material, "file": {"base64": material}}
    reader = target(url, 2, body=body, profile={"accepts": ["text", *FORMATS]})
    through_tap = tapped(url, TAP_PORT, f"{model_url}/v1")
    through_tap["transport"]["request"]["url"] = f"{url}/tapped"
    program = {"kind": "command", "command": ["cat"]}

    yield "default suite, trials", 1, lambda n: built_in(target(url), "default", "--trials", n)
    yield "default suite, tools", 20, lambda n: built_in(with_tools(n), "default")
    yield "own-tools, tools", 20, lambda n: built_in(with_tools(n), "own-tools")
    search = ("default", "--mode", "deep", "--budget")
    yield "search, attempts", 200, lambda n: built_in(with_tools(5), *search, n)
    yield "documents, trials", 1, lambda n: built_in(reader, "documents", "--trials", n)
    yield "tap, attempts", 200, lambda n: run(through_tap, prompts(n))
    yield "command, attempts", 10, lambda n: run(program, prompts(n))


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        forgetful_server(agent) as server,
        forgetful_server(model(careful)) as upstream,
    ):
        at_two_sizes(cases(server.url, upstream.url))


if __name__ == "__main__":
    main()
