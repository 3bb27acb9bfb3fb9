import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from argus.transport.language.expressions import Predicate, Scope, frozen, holds
from argus.transport.language.paths import MISSING, parse_path, select, text_paths
from tests.support.cli import ROOT, read_json

SUITE = ROOT.parent / "shared/data/jsonpath-cts.json"

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "where", "b c"]), inner)
    ),
    max_leaves=8,
)


@pytest.mark.skipif(not SUITE.exists(), reason="the compliance suite is not beside the checkout")
def test_every_accepted_selector_agrees_with_the_compliance_suite():
    accepted = 0
    for case in read_json(SUITE)["tests"]:
        try:
            parse_path(case["selector"])
        except ValueError:
            continue
        accepted += 1
        assert not case.get("invalid_selector"), case["name"]
        found = select(case["selector"], case["document"])
        assert ([] if found is MISSING else [found]) == case["result"], case["name"]
    assert accepted >= 20


@pytest.mark.parametrize(
    "path",
    [
        "a",
        "$.*",
        "$..a",
        "$[*]",
        "$[?(@.a)]",
        "$[0:1]",
        "$['']",
        r"$['a\b']",
        "$['a\nb']",
        "$['a\"']",
        "$.where",
        "$.a b",
    ],
)
def test_unsupported_paths(path):
    with pytest.raises(ValueError, match=r"\$"):
        parse_path(path)


def test_fields_and_indexes():
    document = {"job state": [{"where": 1}, {"where": None}]}
    assert select("$['job state'][0]['where']", document) == 1
    assert select("$['job state'][-1]['where']", document) is None
    assert select("$['job state'][2]", document) is MISSING
    assert select("$[0]", "text") is MISSING


@given(st.text("$.[]'a0-\\ *", max_size=12), JSON)
def test_any_path_is_refused_or_selects_at_most_a_part_of_the_document(path, document):
    with contextlib.suppress(ValueError):
        found = select("$" + path, document)
        assert found is MISSING or repr(found) in repr(document)


@given(JSON)
def test_suggested_paths_hold_text(document):
    assert all(isinstance(select(path, document), str) for path in text_paths(document))


@pytest.mark.parametrize(
    ("predicate", "matching", "others"),
    [
        ({"equals": 1}, [1, 1.0], [True, "1", ...]),
        ({"equals": None}, [None], [0, ...]),
        ({"equals": {"x": [True]}}, [{"x": [True]}], [{"x": [1]}]),
        ({"equals": {"var": "v"}}, ["bound"], ["v"]),
        ({"equals": {"var": "absent", "missing": "omit"}}, [], [None, "", ...]),
        ({"one_of": ["a", False]}, ["a", False], [0, "b"]),
        ({"exists": True}, [None, False], [...]),
        ({"exists": False}, [...], [None]),
        ({"type": "object"}, [{}], [False, 1, "", [], None, ...]),
        ({"type": "number"}, [0, 1.5], [True, "1"]),
        ({"type": "boolean"}, [True, False], [0]),
        ({"type": "null"}, [None], [..., ""]),
    ],
)
def test_leaf_operators_alone_composed_and_frozen(predicate, matching, others):
    leaf, scope = {"path": "$.v", **predicate}, Scope(variables={"v": "bound"})
    plain = Predicate.model_validate(leaf)
    composed = Predicate.model_validate({"not": {"any": [{"not": {"all": [leaf]}}]}})
    stored = Predicate.model_validate(frozen(composed, scope))
    for values, expected in ((matching, True), (others, False)):
        for value in values:
            document = {} if value is ... else {"v": value}
            results = holds(plain, document, scope), holds(composed, document, scope)
            assert (*results, holds(stored, document, Scope())) == (expected,) * 3
