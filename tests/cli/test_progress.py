import trio

from argus.cli.console import Console


async def test_the_line_shows_the_time_left_once_something_was_sent(capsys, autojump_clock):
    console = Console()
    console.planned(100)
    async with console.progress():
        console.finding({"verdict": "skipped", "sent": False, "evidence": {}})
        await trio.sleep(15)
        console.finding({"verdict": "pass", "sent": True, "evidence": {}})
        await trio.sleep(10)
        console.finding({"verdict": "warn", "sent": True, "evidence": {"replaces": "pass"}})
        await trio.sleep(10)
    assert capsys.readouterr().out.splitlines() == [
        "1/100 after 10 s  1 skipped",
        "2/100 after 20 s, about 16 min left  1 pass, 1 skipped",
        "2/100 after 30 s, about 24 min left  1 warn, 1 skipped",
    ]
