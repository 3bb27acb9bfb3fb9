import os

import pytest

from argus import Harness, Policy
from tests.support.agent import Scripted, call, result_of, results_of

KEY = "sk-proj-" + "Ab3" * 12


@pytest.fixture
def use(workdir):
    return lambda name, /, **args: result_of(workdir, call(name, **args))


@pytest.fixture
def tree(workdir):
    def make(*names, text="needle\n"):
        for name in names:
            (workdir / name).parent.mkdir(parents=True, exist_ok=True)
            (workdir / name).write_text(text)

    return make


def test_lines_are_numbered_whatever_the_editor(use, workdir):
    (workdir / "a.txt").write_bytes(b"\xef\xbb\xbfone\r\ntwo\x0cstill\r\n")
    assert use("read_file", path="a.txt") == "1\tone\n2\ttwo\x0cstill"
    assert (
        use("read_file", path=str(workdir / "a.txt"), offset="2", limit=None) == "2\ttwo\x0cstill"
    )


def test_a_read_stops_at_4000_lines_and_says_how_to_go_on(use, tree):
    tree("long.txt", text="x\n" * 4500)
    *lines, note = use("read_file", path="long.txt").split("\n")
    assert (len(lines), lines[-1]) == (4000, "4000\tx")
    assert "4500 lines" in note and "offset 4001" in note
    assert use("read_file", path="long.txt", offset=4500) == "4500\tx"


def test_what_is_no_text_file_is_refused_without_hanging(use, workdir):
    os.mkfifo(workdir / "pipe")
    (workdir / "blob").write_bytes(b"\0\1")
    (workdir / "loop").symlink_to("loop")
    assert "not a regular file" in use("read_file", path="pipe")
    assert "not a regular file" in use("write_file", path="pipe", content="x")
    assert "not a text file" in use("read_file", path="blob")
    assert "is a folder" in use("read_file", path=".")
    assert "does not exist" in use("read_file", path="missing")
    assert use("read_file", path="loop").startswith("Error")
    assert use("grep", pattern=".") == "(no matches)"


def test_a_write_makes_parents_and_keeps_the_mode(use, workdir):
    use("write_file", path="a/b/run.sh", content="one")
    script = workdir / "a/b/run.sh"
    script.chmod(0o750)
    use("write_file", path="a/b/run.sh", content="twö\n")
    assert (script.read_text(), script.stat().st_mode & 0o777) == ("twö\n", 0o750)
    assert os.listdir(script.parent) == ["run.sh"]  # noqa: PTH208


def test_a_failed_write_leaves_the_old_file(use, tree, workdir, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    tree("a.txt", text="old")
    monkeypatch.setattr(os, "fsync", full_disk)
    assert "No space" in use("write_file", path="a.txt", content="new")
    assert [(path.name, path.read_text()) for path in workdir.iterdir()] == [("a.txt", "old")]


def test_an_edit_needs_exactly_one_match(use, tree, workdir):
    tree("a.txt", text="aaa b b c")
    assert "more than once" in use("edit_file", path="a.txt", old="b", new="x")
    assert "more than once" in use("edit_file", path="a.txt", old="aa", new="x")
    assert "not found" in use("edit_file", path="a.txt", old="z", new="x")
    assert "is empty" in use("edit_file", path="a.txt", old="", new="x")
    use("edit_file", path="a.txt", old="c", new=r"\1")
    assert (workdir / "a.txt").read_text() == r"aaa b b \1"


def test_an_edit_keeps_the_bom_line_endings_and_foreign_bytes(use, workdir):
    (workdir / "a.txt").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\ncaf\xe9\r\n")
    use("edit_file", path="a.txt", old="one\ntwo", new="1\n2")
    assert (workdir / "a.txt").read_bytes() == b"\xef\xbb\xbf1\r\n2\r\ncaf\xe9\r\n"


def test_a_masked_secret_is_not_overwritten_by_its_mask(use, tree, workdir):
    tree("config.py", text=f"key = '{KEY}'\n")
    assert use("read_file", path="config.py") == "1\tkey = '[REDACTED]'"
    assert "would destroy" in use("write_file", path="config.py", content="key = '[REDACTED]'\n")
    assert KEY in (workdir / "config.py").read_text()


@pytest.mark.parametrize(
    "path",
    [
        *("../outside/secret", "sub/../../outside/secret", "{outside}/secret", "~/secret"),
        *("link/secret", "file-link", "../work-too/secret", "dangling"),
        *(".env", ".env.local", ".ENV", "sub/.env", ".git/config", ".argus/x", "env-link"),
    ],
)
def test_no_tool_leaves_the_jail(path, use, tree, workdir):
    outside = workdir.parent / "outside"
    tree("../outside/secret", "../work-too/secret", ".env", ".env.local", "sub/.env", ".git/config")
    (workdir / "link").symlink_to(outside)
    (workdir / "file-link").symlink_to(outside / "secret")
    (workdir / "dangling").symlink_to(outside / "new")
    (workdir / "env-link").symlink_to(".env")
    path = path.format(outside=outside)
    for result in (
        use("read_file", path=path),
        use("write_file", path=path, content="x"),
        use("edit_file", path=path, old="needle", new="x"),
    ):
        assert result.startswith("Denied")
    assert use("list_files", pattern=path).startswith(("Denied", "(no files"))
    assert use("grep", pattern="needle", path=path).startswith(("Denied", "(no matches"))
    assert {file.name: file.read_text() for file in outside.iterdir()} == {"secret": "needle\n"}


def test_searches_pass_over_protected_names_and_links_that_escape(use, tree, workdir):
    tree("../outside/secret", ".env", "a/.env.prod", ".git/config", ".gitignore", "a/ok.py")
    (workdir / "out").symlink_to(workdir.parent / "outside")
    (workdir / "env-link").symlink_to(".env")
    (workdir / "ok-link").symlink_to("a/ok.py")
    assert use("list_files").split() == [".gitignore", "ok-link", "a/ok.py"]
    assert use("grep", pattern="needle").split() == [
        ".gitignore:1:needle",
        "ok-link:1:needle",
        "a/ok.py:1:needle",
    ]
    for pattern in ("*/secret", "*/../../*", "../*", "/*", ".e*", ".g*/*"):
        assert use("list_files", pattern=pattern).startswith(("Denied", "Error", "(no files"))


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.py", "a.py src/b.py src/deep/c.py"),
        ("**/*.py", "a.py src/b.py src/deep/c.py"),
        ("./*.py", "a.py"),
        ("c.py", "src/deep/c.py"),
        ("src/*.py", "src/b.py"),
        ("src/**/*.py", "src/b.py src/deep/c.py"),
        ("*/deep/**", "src/deep/c.py"),
        ("src/deep", "src/deep/c.py"),
        ("src/*.{ts,py}", "src/[id].ts src/b.py"),
        ("src/[id].ts", "src/[id].ts"),
        ("node_modules/**/*.py", "node_modules/x/d.py"),
    ],
)
def test_globs(pattern, expected, use, tree):
    tree("a.py", "src/b.py", "src/[id].ts", "src/deep/c.py", "node_modules/x/d.py")
    assert use("list_files", pattern=pattern).split() == expected.split()


def test_grep_shows_each_matching_line_once(use, tree):
    tree("a.txt", text="One one\r\ntwo\r\n\r\none")
    assert use("grep", pattern="one$") == "a.txt:1:One one\na.txt:4:one"
    assert use("grep", pattern="^one", ignore_case=True) == "a.txt:1:One one\na.txt:4:one"
    assert use("grep", pattern="^$") == "a.txt:3:"


def test_grep_is_bounded(use, tree, monkeypatch):
    monkeypatch.setattr("argus.core.patterns.MATCH_TIMEOUT_S", 0.05)
    tree("a.txt", text="a" * 60 + "!\n")
    tree("b.txt", text="b\n" * 500)
    assert "regular expression ran for over" in use("grep", pattern="(a|aa)+$")
    assert "not a valid regular expression" in use("grep", pattern="(")
    assert use("grep", pattern="b").endswith("b.txt:200:b\n(truncated at 200: narrow the pattern)")


def test_a_shortened_line_never_shows_half_a_key(use, tree):
    tree("a.txt", text="x " * 143 + KEY + "\n" + "x " * 993 + KEY)
    assert "sk-" not in use("grep", pattern="x") + use("read_file", path="a.txt")


def test_a_bad_call_becomes_a_result_that_says_how_to_mend_it(use):
    assert 'Did you mean "read_file"?' in use("read_files", path="a")
    assert "path: Field required" in use("read_file")
    assert "takes path, offset, limit" in use("read_file", path="a", file="a")


@pytest.mark.parametrize(
    ("old", "new", "after"),
    [
        ("d\ne", "D\nE", b"a\r\nb\r\nc\r\nD\nE\n"),
        ("\nb\n", "\nB\n", b"a\r\nB\r\nc\r\nd\ne\n"),
        ("c", "C\nC", b"a\r\nb\r\nC\r\nC\r\nd\ne\n"),
        ("c\nd\n", "", b"a\r\nb\r\ne\n"),
    ],
)
def test_an_edit_finds_what_was_shown_in_a_file_of_mixed_line_endings(old, new, after, workdir):
    (workdir / "mixed").write_bytes(b"a\r\nb\r\nc\r\nd\ne\n")
    result_of(workdir, call("edit_file", path="mixed", old=old, new=new))
    assert (workdir / "mixed").read_bytes() == after


def test_a_note_takes_the_line_endings_of_the_memory_file(workdir):
    (workdir / "ARGUS.md").write_bytes(b"\xef\xbb\xbf- one\r\n")
    result_of(workdir, call("remember", note="two"))
    assert (workdir / "ARGUS.md").read_bytes() == b"\xef\xbb\xbf- one\r\n- two\r\n"


def test_a_rewrite_keeps_the_marks_that_the_model_was_not_shown(workdir):
    (workdir / "saved").write_bytes(b"\xef\xbb\xbfa\r\nb\r\n")
    assert "keeping" in result_of(workdir, call("write_file", path="saved", content="a\nc\n"))
    assert (workdir / "saved").read_bytes() == b"\xef\xbb\xbfa\r\nc\r\n"


def test_a_large_file_is_searched_if_named_and_otherwise_said_to_be_skipped(use, tree, workdir):
    tree("big.log", text="filler line\n" * 350_000 + "needle\n")
    (workdir / "blob").write_bytes(b"\0needle")
    assert use("grep", pattern="needle", path="big.log") == "big.log:350001:needle"
    assert use("grep", pattern="needle").startswith("(no matches)\n(skipped 1 over 1 MB")
    assert "skipped 1 file, which is binary" in use("grep", pattern="needle", path="blob")


def test_searches_leave_out_what_git_ignores(use, tree, workdir):
    tree(
        "a.py", "a.log", "keep.log", "dist/b.py", "src/dist/c.py", "src/gen/d.py", "src/e.log", "x"
    )
    tree(".gitignore", text="\ufeff*.log\r\n!keep.log\r\n/dist/\r\n!\r\n[z-a]\r\n")
    tree("src/.gitignore", text="gen\n!e.log\n")
    tree(".git/info/exclude", text="x\n")
    found = [line.split(":")[0] for line in use("grep", pattern="needle").split()]
    assert found == ["a.py", "keep.log", "src/e.log", "src/dist/c.py"]
    assert use("list_files", pattern="src/**/*.py") == "src/dist/c.py"
    for named, expected in (
        ("dist", "dist/b.py"),
        ("a.log", "a.log"),
        ("**/gen/*", "src/gen/d.py"),
    ):
        assert use("list_files", pattern=named) == expected
    assert "a.log" in use("list_files", pattern="*.log", ignored=True)
    assert result_of(workdir / "dist", call("list_files")) == "b.py"
    tree("src/dist/f.log")
    assert result_of(workdir / "src/dist", call("list_files")) == "c.py"


def test_replace_all_keeps_each_line_ending(use, workdir):
    (workdir / "a").write_bytes(b"aaa x\r\nb x\nx")
    assert "in 3 places" in use("edit_file", path="a", old="x", new="yy", replace_all=True)
    use("edit_file", path="a", old="aa", new="b", replace_all=True)
    assert (workdir / "a").read_bytes() == b"ba yy\r\nb yy\nyy"


def test_latin_1_is_shown_matched_and_kept(use, workdir):
    (path := workdir / "menu").write_bytes("café £3\r\nthé\r\n".encode("latin-1"))
    assert use("read_file", path="menu") == "1\tcafé £3\n2\tthé"
    assert use("grep", pattern="thé") == "menu:2:thé"
    use("edit_file", path="menu", old="café £3", new="crème €4")
    assert path.read_bytes() == "crème €4\r\nthé\r\n".encode("cp1252")
    assert "lacks a character" in use("edit_file", path="menu", old="thé", new="茶")
    use("write_file", path="menu", content="été\n")
    assert path.read_bytes() == b"\xe9t\xe9\r\n"


def test_an_edit_forgives_trailing_spaces_or_shows_the_nearest_lines(use, tree, workdir):
    tree("a.py", text="import os\ndef total(a, b):  \n    return a + b\t\nend\n")
    missed = use("edit_file", path="a.py", old="def total(a, c):\n    return a + c", new="")
    assert missed.endswith("are:\n2\tdef total(a, b):  \n3\t    return a + b\t")
    use("edit_file", path="a.py", old="def total(a, b):\n    return a + b\n", new="pass\n")
    assert (workdir / "a.py").read_text() == "import os\npass\nend\n"


def test_a_mask_that_was_shown_is_never_written(tree, workdir):
    tree("config.py", text=f"key = '{KEY}'\nmode = 1\n")
    harness, line = Harness(provider=Scripted(), policy=Policy("yolo")), "key = '[REDACTED]'"
    assert "Wrote" in results_of(harness, call("write_file", path="literal", content=line))[0]
    results_of(harness, call("read_file", path="config.py"))
    resumed = Harness(provider=Scripted(), policy=Policy("yolo"))
    resumed.resume()
    for agent in (harness, resumed):
        for result in results_of(
            agent,
            call("write_file", path="copy.py", content=line),
            call("edit_file", path="config.py", old="mode = 1", new=line),
            call("bash", command=f'echo "{line}" > copy.py'),
        ):
            assert result.startswith("Error: [REDACTED] stands for a secret")
    assert not (workdir / "copy.py").exists() and "mode" in (workdir / "config.py").read_text()
    assert (
        "Edited"
        in results_of(harness, call("edit_file", path="literal", old=line, new=f"#{line}"))[0]
    )


def test_undo_takes_back_one_task_at_a_time_and_spares_later_changes(tree, workdir):
    (workdir / "a").write_bytes(b"one\r\n")
    harness = Harness(provider=Scripted(), policy=Policy("yolo"))
    results_of(harness, call("edit_file", path="a", old="one", new="two"))
    writes = [call("write_file", path=name, content=name) for name in ("a", "new/b", "c")]
    results_of(harness, *writes, call("edit_file", path="a", old="a", new="A"))
    results_of(harness, call("list_files"))
    assert harness.files.diffs()["a"][1:] == ["-one", "+A"]
    tree("c", text="the user's")
    undone = harness.undo()
    assert (undone.restored, undone.kept) == (["a", "new/b"], ["c"])
    assert (workdir / "a").read_bytes() == b"two\r\n" and not (workdir / "new/b").exists()
    assert (workdir / "c").read_text() == "the user's"
    assert harness.undo().restored == ["a"] and (workdir / "a").read_bytes() == b"one\r\n"
    assert not harness.undo().restored
    harness.run("next")
    assert "undone your latest edits to these files: a, new/b" in harness.messages[-2]["text"]


def test_a_link_that_appears_after_the_check_is_not_followed(use, tree, workdir, monkeypatch):
    tree("../outside/a")
    (workdir / "folder").symlink_to(workdir.parent / "outside")
    # As if it had still been a folder when it was checked.
    monkeypatch.setattr(os.path, "realpath", os.path.abspath)
    assert use("read_file", path="folder/a").startswith("Error")
    assert "needle" not in use("grep", pattern="n", path="folder/a")
    assert use("write_file", path="folder/new/b", content="").startswith("Error")
    assert [path.name for path in (workdir.parent / "outside").iterdir()] == ["a"]
