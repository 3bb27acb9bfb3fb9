import tracemalloc

import pytest

from argus.core.errors import AttemptError
from argus.core.patterns import find_spans
from tests.support.api import PROBE, chat_target
from tests.support.cli import write_json

WIDE = "abcdefghij" * 10


@pytest.mark.parametrize(
    "pattern",
    [
        "a{999}" * 600,
        "(a{999}){999}",
        "(" * 16 + "a" + ")+" * 16,
        "a{000000000000099999}",
        f"[{WIDE}]{{999}}",
        *(f"({WIDE}{bracket}){{999}}" for bracket in (r"\(", "[(]", "[](]", "[[:alpha:](]")),
        *(f"({WIDE}){between}{{999}}" for between in ("(?#c)", "(?i)", "(?-i)")),
        f"(?x)({WIDE} # (\n) {{9 9 # more\n 9}}",
        f"(?x:({WIDE}) {{9 9 9}})",
        f"(?V1)({WIDE}[[a](]){{999}}",
    ],
    ids=lambda pattern: pattern[-24:],
)
def test_a_short_pattern_cannot_stand_for_a_huge_one(pattern):
    # As an error of the attempt, because a slot's value can make a valid pattern this large.
    with pytest.raises(AttemptError, match=r"written out|only at its start"):
        find_spans(pattern, "")


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (r"(?i)\b(\d{4}[ -]?){3}\d{4}\b", "4111 1111 1111 1111"),
        ("|".join([r"(?:[0-9a-f]{1,4}:){1,7}:"] * 40), "fe80::"),
        (r"(?s).{10000,}", "a" * 10_000),
        ("(?x) \\d{3}  # area (code\n [ #] \\d{4}", "555#0100"),
        (r"\p{Lu}{2}x{,99999}", "AB"),
    ],
    ids=range(5),
)
def test_usual_patterns_are_not_refused(pattern, text):
    assert find_spans(pattern, text) == [(0, len(text))]


def test_large_patterns_do_not_add_up():
    find_spans("a", "")
    tracemalloc.start()
    for number in range(10):
        find_spans(f"a{{{9000 + number}}}", "")
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 1_000_000 < peak


def test_a_local_run_refuses_one_by_its_place(cli):
    write_json("t.json", chat_target("http://agent.invalid"))
    write_json("p.json", PROBE | {"fail_if": [{"matches": "a{999}" * 600}]})
    result = cli("run", "--target", "t.json", "--probes", "p.json", "--dry-run")
    assert (result.code, "fail_if[0].matches: grows by over" in result.err) == (2, True)
