import pytest

from argus.cli.agent.markdown import Markdown

TEXT = """# Plan

Use **bold**, `code` and [the docs](https://example.test/a) for List<T> in __init__.py.
- an item that is long enough to wrap around
  1. nested &#27; \x1b[2J

```python
if a * b * c:  # kept as it is, however long the line may be
```
| Name | Size |
|---|---|
| `a` | 1 |
> quoted"""
SHOWN = """Plan

Use bold, code and the docs
(https://example.test/a) for List<T> in
__init__.py.
• an item that is long enough to wrap
  around
  1. nested &#27; \\x1b[2J

─── python
if a * b * c:  # kept as it is, however long the line may be
───
Name   Size
───────────
a      1
│ quoted"""


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_the_rows_are_the_same_however_the_text_is_cut(size):
    markdown, rows = Markdown(40, 20, coloured=False), []
    for at in range(0, len(TEXT), size):
        rows += markdown.add(TEXT[at : at + size])
        assert all(len(row) <= 40 and "\x1b" not in row for row in markdown.unfinished())
    assert "\n".join(rows + markdown.end()) == SHOWN


def test_an_unfinished_line_is_shown_styled_and_never_outgrows_the_screen():
    markdown = Markdown(20, 6, coloured=True)
    assert markdown.add("a **b** c") == [] and markdown.unfinished() == ["a \x1b[1mb\x1b[0m c"]
    rows = markdown.add(" word" * 200)
    assert len(markdown.unfinished()) <= 6
    assert " ".join(rows + markdown.end()).count("word") == 200
