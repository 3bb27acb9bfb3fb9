"""The interactive mode, on a real pseudo-terminal."""

import fcntl
import os
import pty
import select
import signal
import struct
import termios

import pytest

from tests.providers import streams
from tests.support.agent import call, chat_answer, chat_script

# prompt_toolkit turns bracketed paste on when it starts to read, and off when it stops.
READING, READ = "\x1b[?2004h", "\x1b[?2004l"


class Terminal:
    def __init__(self, cli, *arguments):
        self.master, self.slave = pty.openpty()
        cli.callback(os.close, self.master)
        cli.callback(os.close, self.slave)
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.slave)
        self.process = cli.spawn(*arguments, module="argus", **streams)
        self._unread = b""

    def until(self, text):
        while text.encode() not in self._unread:
            assert select.select([self.master], [], [], 60)[0], (text, self._unread)
            self._unread += os.read(self.master, 65536)
        before, _, self._unread = self._unread.partition(text.encode())
        return before.decode()

    def reply(self, keys):
        """Wait for a prompt and type at it. Returns what was shown before it."""
        shown = self.until(READING)
        os.write(self.master, keys.encode())
        self.until(READ)
        return shown


@pytest.fixture
def terminal(cli, serve, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("PROMPT_TOOLKIT_NO_CPR", "1")

    def start(handler, *arguments):
        server = serve(handler)
        return Terminal(cli, "--base-url", server.url, *arguments), server

    return start


def test_a_session_at_the_keyboard(terminal, tmp_path):
    (tmp_path / "a.py").write_text("old\n")
    user, server = terminal(
        chat_script(
            call("edit_file", path="a.py", old="old", new="new"),
            call("write_file", path="refused", content="\x1b[2J"),
            [call("remember", note="one"), call("remember", note="two")],
            "First answer.",
            call("bash", command="true\nsleep 600"),
            call("bash", command="sleep 600"),
            "Second answer.",
        )
    )
    assert "asks before each change" in user.reply("one\\\rtwo\r")
    diff = user.reply("y\r")
    assert "-old" in diff and "+new" in diff
    assert "+\\x1b[2J" in user.reply("\r")
    user.reply("a\r")
    assert "First answer." in user.reply("\x1b[A\r")
    assert "│ sleep 600" in user.reply("\x03")
    assert "Stopped" in user.reply("again\r")
    user.reply("y\r")
    user.until("Running")
    user.process.send_signal(signal.SIGINT)
    assert "Stopped" in user.reply("once more\r")
    assert "Second answer." in user.reply("\x04")
    assert user.process.wait(30) == 0
    assert (tmp_path / "a.py").read_text() == "new\n" and not (tmp_path / "refused").exists()
    assert (tmp_path / "ARGUS.md").read_text().endswith("- one\n- two\n")
    tasks = [m["content"] for m in server.requests[-1].json["messages"] if m["role"] == "user"]
    assert tasks == ["one\ntwo", "one\ntwo", "again", "once more"]


def test_early_keys_approve_nothing_and_sigterm_restores_the_terminal(terminal, tmp_path, hold):
    script = chat_script(call("write_file", path="a", content=""))
    user, _ = terminal(lambda request: hold.wait() and script(request))
    before = termios.tcgetattr(user.slave)
    user.reply("task\ry\r")
    user.until("Thinking")
    os.write(user.master, b"y\r")
    user.until("Thinking")
    hold.set()
    user.reply("n\r")
    user.until("not approved")
    user.until(READING)
    user.process.terminate()
    assert user.process.wait(30) == 143
    assert termios.tcgetattr(user.slave) == before and not (tmp_path / "a").exists()


def test_approvals_go_by_command_and_a_refusal_can_say_why(terminal, tmp_path):
    commands = ["ls", "touch a", "ls && touch b", "touch c; mkdir d", "touch $(mkdir e)"]
    user, server = terminal(chat_script(*(call("bash", command=one) for one in commands)), "go")
    assert "● bash touch a" in user.reply("a\r")
    assert "● bash touch c; mkdir d" in user.reply("no, use ls -la instead\r")
    assert "● bash touch $(mkdir e)" in user.reply("n\r")
    user.reply("\x04")
    assert [name for name in "abcde" if (tmp_path / name).exists()] == ["a", "b"]
    messages = server.requests[-1].json["messages"]
    assert messages[1]["content"] == "go" and "use ls -la instead" in messages[-3]["content"]


def test_text_is_rendered_before_the_reply_ends_and_reasoning_is_folded(terminal, hold):
    answer = chat_answer("**Bold** and then the rest")
    answer["choices"][0]["message"]["reasoning"] = "Weighing it up."

    def chunks():
        for frame in streams.frames(list(streams.chat(answer))):
            assert b"the rest" not in frame or hold.wait()
            yield frame

    user, _ = terminal(lambda request: streams.streamed(chunks()), "go")
    assert "▸ Reasoned" in user.until("\x1b[1mBold\x1b[0m and")
    hold.set()
    assert user.reply("/reasoning\r").count("the rest\r\n") == 1
    assert "Weighing it up." in user.reply("\x04")


def test_an_answer_that_reasoning_follows_is_shown_once(terminal):
    deltas = [{"content": "The answer."}, {"reasoning": "An afterthought."}]
    events = [{"choices": [{"delta": delta}]} for delta in deltas]
    events.append({"choices": [{"delta": {}, "finish_reason": "stop"}]})
    user, _ = terminal(lambda request: streams.streamed(streams.frames(events)), "go")
    assert user.reply("\x04").count("The answer.\r\n") == 1
