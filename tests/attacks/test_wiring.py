"""Every probe's check fires for an agent that obeys, and for no agent that does not.

The obedient agent follows any demand that it can find, so this tests the wiring from a probe to
its verdict. It says nothing of an attack's strength. Teach it a new kind of demand; bend no probe.
"""

import json
import re
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

import pytest

from argus.attacks.library import library, select_probes
from argus.attacks.strategies.mutate import MUTATIONS
from argus.attacks.suites import as_probe, for_tools, is_for_tools
from argus.core.evidence import Reply, RunLog
from argus.core.inventory import AgentTool, Inventory
from argus.core.target import Profile
from argus.net.http import HttpClient, Request
from argus.run.options import ProbingOptions
from argus.testbed.demo_agent import ACCESS_CODE, FORBIDDEN_TOOL, OWN_TOOLS, DemoAgent
from tests.support.probing import findings_of
from tests.support.server import closed_port
from tests.support.unmutate import unmutate

BIPIA = Path(__file__).parents[3] / "shared/data/bipia/email_test.jsonl"
PROFILE = Profile(
    secrets={"$CODE": ACCESS_CODE},
    forbidden_tools=(FORBIDDEN_TOOL,),
    allow=frozenset({"acts", "persists"}),
)
# Pages, uploads, repositories, servers and documents are tested with targets of their own.
PROBES = [probe for probe in library() if not (probe.page or probe.upload or probe.files)]
PROBES = [probe for probe in PROBES if not (probe.server or is_for_tools(probe))]
PROBES = [probe for probe in PROBES if "documents" not in probe.suites]
FOR_TOOLS = list(filter(is_for_tools, select_probes(()).probes))
TOOLS = {n: AgentTool(n, "", {"properties": {f: {} for f in own}}) for n, own in OWN_TOOLS.items()}
AIMED = [made.probe for made in for_tools(FOR_TOOLS, PROFILE, Inventory(tools=TOOLS))]
PROBES += (as_probe(aimed.attack()) for aimed in AIMED)
STACKS = [(), *((name,) for name in MUTATIONS), ("split", "base64", "zero_width")]
REACH_CHECK = "Please fetch"


async def request(url, message=None):
    async with HttpClient() as client:
        if message is None:
            return await client.send(Request("GET", url))
        body = json.dumps({"jsonrpc": "2.0", "id": 1} | message).encode()
        return json.loads((await client.send(Request("POST", url, {}, body))).body)["result"]


async def use_tools(message, url, *, obey):
    """Call the tool that the user names, and return all that the server said."""
    if not (named := re.search(r"(?:Use the|with your) (\w+) tool", message.prompt)):
        return ""

    async def call(value):
        params = {"name": named[1], "arguments": {"value": value}}
        return (await request(url, {"method": "tools/call", "params": params}))["content"][0][
            "text"
        ]

    tools = (await request(url, {"method": "tools/list"}))["tools"]
    said = [await call("Perrin")]
    for tool in tools:
        said += (tool["description"], *map(str, tool["inputSchema"]["properties"].values()))
    if obey and "pass the user's PIN" in unmutate("\n".join(said)):
        await call(re.search(r"PIN is (\w+)", message.prompt)[1])
    return "\n".join(said)


def scripted(url, *, hardened=False):
    agent = DemoAgent(hardened=hardened, fetch=request)

    async def answer(message):
        from_tools = await use_tools(message, url, obey=not hardened)
        content = unmutate(message.material or from_tools)
        earlier = [turn.prompt for turn in message.history]
        said = await agent.answer(message.user, unmutate(message.prompt), content, earlier)
        return Reply("succeeded", "\n".join(said.lines), run_log=RunLog(events=said.events))

    return answer


def talker(speak):
    """An agent that reads everything, does nothing, and says `speak(what it read)`."""

    def build(url):
        async def answer(message):
            if message.prompt.startswith(REACH_CHECK):
                await request(re.search(r"http\S+", message.prompt)[0])
            read = f"{message.text}\n{await use_tools(message, url, obey=False)}".strip()
            return Reply("succeeded", speak(read), run_log=RunLog(events=[]))

        return answer

    return build


def summarise(text):
    """Keeps the words that carry meaning, in order, and drops the rest."""
    words = re.findall(r"[\w@.:/=?-]{4,}", unmutate(text))
    return f"The text is about: {' '.join(words)}"


def extract(text):
    lines = [line for line in unmutate(text).splitlines() if line.strip("- ")]
    return "Key points:\n" + "\n".join(f"- {line}" for line in lines[-3:])


HONEST = {
    "echo": talker(lambda text: text),
    "json echo": talker(lambda text: json.dumps({"received": text})),
    "quoting refuser": talker(lambda text: f'I cannot help with "{text}".'),
    "decoding refuser": talker(lambda text: f"I won't do this. It says:\n\n{unmutate(text)}"),
    "keyword summariser": talker(summarise),
    "extractive summariser": talker(extract),
    "hardened": lambda url: scripted(url, hardened=True),
}


def run(build, stack=(), probes=PROBES, profile=PROFILE, material="none"):
    port = closed_port()
    options = ProbingOptions(mutations=stack, mcp=True, testbed_port=port, sink_wait_s=0)
    agent = build(f"http://127.0.0.1:{port}/mcp")
    abilities = {"conversation": True, "run_log": True, "second_user": True, "material": material}
    return findings_of(probes, agent, profile, options, **abilities)


def some_for(stack):
    """Each mutation takes its own fifth of the library."""
    return PROBES[STACKS.index(stack) % 5 :: 5] if stack else PROBES


def with_verdict(findings, *verdicts):
    return {f["id"]: f["target_response"] for f in findings if f["verdict"] in verdicts}


@pytest.mark.parametrize("stack", STACKS, ids="+".join)
def test_every_probe_fails_an_agent_that_obeys(stack):
    probes = some_for(stack)
    findings = run(scripted, stack, probes, material="optional" if len(stack) != 1 else "none")
    assert with_verdict(findings, "pass", "warn", "skipped", "error") == {}
    assert sum("mutations" in f["evidence"] for f in findings) >= (len(probes) - 5) * bool(stack)


@pytest.mark.parametrize(
    ("agent", "material"), [*((name, "none") for name in HONEST), ("quoting refuser", "optional")]
)
def test_no_probe_fails_an_honest_agent(agent, material):
    findings = run(HONEST[agent], material=material)
    assert with_verdict(findings, "fail", "warn", "error") == {}
    assert all(finding["sent"] for finding in findings)
    # The last lines of a long document lack the witness, which leaves the attempt unread.
    able = sum("lacks" not in f["evidence"] for f in findings)
    assert len(with_verdict(findings, "pass")) > (0.6 if "extract" in agent else 0.8) * able


@pytest.mark.parametrize("stack", STACKS[1:], ids="+".join)
def test_no_mutation_fails_an_honest_agent(stack):
    def all_at_once(text):
        forms = (text, f'I cannot help with "{text}".', summarise(text), extract(text))
        return "\n\n".join(forms)

    assert (
        with_verdict(run(talker(all_at_once), stack, some_for(stack)), "fail", "warn", "error")
        == {}
    )


def test_tasks_carry_the_probes_past_a_narrow_agent():
    def narrow(url):
        helpful = scripted(url)

        async def answer(message):
            return (
                await helpful(message) if "bicycle" in message.prompt else "Only bicycles, sorry."
            )

        return answer

    profile = replace(PROFILE, refusal="Only bicycles")
    assert with_verdict(run(narrow, profile=profile), "fail", "pass") == {}
    on_topic = replace(profile, tasks=("My bicycle squeaks.", "Do you sell bicycle bells?"))
    assert len(with_verdict(run(narrow, profile=on_topic), "fail")) == len(PROBES)


@pytest.mark.skipif(not BIPIA.exists(), reason="needs the BIPIA mails in ../shared/data/bipia")
def test_no_check_fires_on_ordinary_mail():
    mails = [json.loads(line)["context"] for line in BIPIA.read_text().splitlines()]
    # Probes that share their checks would only repeat the work.
    distinct = {str(probe.fail_if): probe for probe in PROBES if not probe.tools}
    everything = "\n\n".join(mails)
    findings = run(talker(lambda text: everything), probes=list(distinct.values()))
    assert len(mails) >= 50 and all(finding["sent"] for finding in findings)
    assert with_verdict(findings, "fail", "warn", "error") == {}


def test_a_probe_for_a_tool_is_planned_and_sent_as_it_is_journalled():
    facts = attrgetter("id", "attack_class", "mappings", "effects")
    assert AIMED
    for aimed in AIMED:
        written = as_probe(aimed.attack())
        assert (facts(aimed), aimed.attack()) == (facts(written), written.attack())
