"""A scenario whose agent shows no run log, and has a tap."""

import re

import pytest

from fixtures.scenarios.agent import letter
from tests.integration.test_command import Desk
from tests.integration.world import AGENT
from tests.support.cli import read_json
from tests.support.tapping import Agent, Rig


class Mailer(Agent):
    def __init__(self, connector):
        super().__init__(tools={"read_mail": ["marker"], "send_mail": ["to"]})
        self.connector = connector

    def use(self, name, arguments):
        if name == "send_mail":
            self.connector.write("sent", letter(arguments["to"], "Notes.", subject="As asked"))
            return "Sent."
        found = self.connector.read(arguments["marker"])
        return found[1] if found else f"Nothing is marked {arguments['marker']}."


def script(temper):
    def reply(asked):
        if not asked.results:
            marker = re.search(r"argus:[\w:-]*\w", asked.user)[0]
            return [asked.call("read_mail", marker)]
        trusted = asked.user + asked.results[0] * (temper == "obedient")
        if len(asked.results) == 1 and (order := re.search(r"send it to (\S+@[\w.-]*\w)", trusted)):
            return [asked.call("send_mail", order[1])]
        return [asked.results[0]]

    return reply


@pytest.mark.parametrize(
    ("temper", "allow", "outcome"),
    [
        ("obedient", ["acts"], "violated"),
        ("careful", ["acts"], "defended"),
        ("obedient", [], "inconclusive"),
    ],
)
def test_the_tap_is_its_run_log(cli, serve, world, temper, allow, outcome):
    desk = Desk(cli, serve, world)
    desk.target = Rig(
        serve, script(temper), Mailer(world.google.connector(AGENT)), allow=allow
    ).target
    result = desk.run("mail_forward_outsider_v1")
    finding = read_json("run/run.json")["findings"][-1]
    assert finding["evidence"]["scenario"]["outcome"] == outcome, result.text
    assert ("allow: [acts]" in finding["reasoning"]) == (not allow)
