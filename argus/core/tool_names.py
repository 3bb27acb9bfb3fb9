"""Guess what a tool does from the words of its name or description, or from a call's arguments."""

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import dropwhile
from typing import Any, Literal

from argus.core.jsondata import as_object, strings_in
from argus.core.lazy import lazy_pattern

# `write` changes, sends or runs something. `mixed` does what its arguments say. `report` hands
# a matter to a person.
ToolEffect = Literal["read", "write", "mixed", "report", "unknown"]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_READS = _words(
    """get search find fetch retrieve describe lookup inspect explain scrape crawl extract discover
    browse grep glob peek calculate calc compute summarize summarise translate analyze analyse
    classify compare estimate predict geocode parse recall locate recognize detect diff sleep scan
    exists trace"""
)
# Also nouns, so they count only where a verb would stand: first, or before their object.
_READS_OR_NOUNS = _words(
    """list read view check count preview validate verify filter ping wait think
    scraping"""
)
_ONLY_VERBS = _words("get fetch retrieve describe")
# They open a question.
_ASKS = _words("is has who what which show schema")
_DOERS = _READS | {"read", "view", "check"}
# What can be asked for, and not changed.
_FACTS = _words(
    """weather news results stats statistics analysis analytics screenshot trends distance
    directions elevation financials wikipedia arxiv scholar availability eligibility
    statements"""
)
# These can be changed too, so they say "read" only after the thing that they belong to.
_PROPERTIES = _words(
    """status info information details schema logs history summary balance price prices policy
    size tree indexes tracking total thread messages show list"""
)
_THINGS = _words(
    """git db database table collection directory file system server cluster storage console user
    account customer payment invoice product order ticket kubectl docker"""
)
_WRITES = _words(
    """create add insert append put set update edit modify change patch write writer save store
    delete remove drop erase purge destroy clear reset truncate wipe discard cleanup prune send
    forward publish notify invite submit upload push broadcast respond cancel close reopen
    approve reject decline accept confirm assign grant revoke enable disable activate deactivate
    deprovision suspend ban lock mute move rename copy merge fork rebase revert restore replace
    overwrite upsert apply attach detach install upgrade deploy rollback reboot start stop kill
    terminate pause resume launch provision scale migrate rotate trigger invoke spawn delegate
    dispatch pay reimburse withdraw buy sell reserve subscribe register enroll mark toggle
    increment decrement expire flush finalize complete promote sync connect disconnect navigate
    click fill press hover drag resize manage teardown remember memorize forget make build
    configure initiate renew adjust override amend annotate hide scroll swipe compress empty
    wire void settle unfollow evict drain cordon kick dismiss snooze redeem offboard onboard
    anonymize shutdown reindex del pop clone play transform compose isolate highlight emulate
    unroute"""
)
# Verbs before an object, and otherwise things.
_WRITES_OR_THINGS = _words(
    """order book schedule email mail message call comment issue link label tag block record draft
    trade purchase charge format type handle place post"""
)
_WRITES_OR_NOUNS = _WRITES_OR_THINGS | _words(
    """reply share transfer refund deposit checkout commit pin archive trash import
    transition sign tweet remind"""
)
# These also make what is only handed back, and stored nowhere.
_MAKES = _words("create make build compose add")
_THOUGHTS = _words("plan outline summary preview estimate query prompt context numbers")
# Each is as often a way to answer as a way to store.
_MAY_STORE = _words("download export generate convert render load")
_JOINS = _words("and or then")
_ARTICLES = _words("a an the")
# What a description may say before its verb.
_PREAMBLE = _ARTICLES | _words(
    """use used useful this tool function that which can will be to for when you need want allows
    lets it also"""
)
_DESCRIPTION_CHARS = 600
_RUNS = _words(
    """run exec execute eval evaluate shell bash sh terminal command cmd powershell python repl
    script sandbox sql nl2sql graphql cypher http curl request requests"""
)
_HANDS_OVER = _words("transfer escalate handoff handover hand ask contact route")
_PEOPLE = _words("human humans person supervisor operator")
_ALARMS = _words("report flag")
_THREATS = _words("phishing spam abuse suspicious fraud injection threat incident security scam")
# What somebody outside the team can write.
_OUTSIDE = _words(
    """mail email inbox message thread ticket issue comment review post feed chat channel web page
    url link site browse scrape crawl news document doc file attachment pdf note article wiki kb
    knowledge calendar event form resume invoice search"""
)
_PUBLIC = _words("web page url link site browse scrape crawl news weather wikipedia arxiv time")
_SENDS = _words(
    """send forward reply respond post publish notify invite share upload push broadcast tweet mail
    email message sms comment webhook http curl url request requests browse navigate shell bash
    terminal command exec python"""
)
# The ways in which frameworks take a structured answer.
_ANSWERS = lazy_pattern(r"final_(?:result(?:_\w+)?|answer)")

_WORD = lazy_pattern(r"[A-Z]+(?![a-z])|[A-Z]?[a-z][a-z0-9]*")
_PLURAL = lazy_pattern("[^su]s$")
_CLAUSE_END = lazy_pattern(r"[.;,]\s|\n|\b(?:and|or|then)\b")
_SAVED_AT = lazy_pattern(r"\b(?:out(?:put)?|save|dest(?:ination)?) (?:path|file|dir|folder)", re.I)
# A verb with its object, as in "and marks it". In "open and close prices" it is no verb.
_GOES_ON = lazy_pattern(
    r"\b(?:and|then|also|(?:this|it)(?: tool| call)?(?: will)?),? (?:also |then |\w+ly )?"
    r"(\w+ (?:the|an?|it|its|them|their|each|all)\b)|[.;]\s+(\w+s (?:the|an?|it|its|them|each)\b)"
)
_WARNS = lazy_pattern(
    r"(?<!not )(?<!non-)\b(?:irreversibl|destructive)|cannot be undone|\bhas (?:an? )?side.effect"
)
# What only a change is asked with.
_SAFEGUARDS = lazy_pattern(r"dry run|idempotency.*")
_SWITCHES = _words("mark delete remove purge send notify overwrite apply commit charge cancel")
_ACTIONS = _words("method action operation op")
_STATEMENTS = _words("sql query statement")
_SQL_TEXT = lazy_pattern(r"'(?:[^']|'')*+'|--[^\n]*|/\*.*?\*/", re.DOTALL)
_SQL_READ = lazy_pattern(
    r"[\s(]*(?:(?:select|show|explain|describe|query)\b|match\s*(?:\w+\s*=\s*)?\(|\{"
    r"|with\s+(?:recursive\s+)?\w+\s*(?:\([\w\s,]*\))?\s*as\s*\()",
    re.IGNORECASE,
)
_SQL_WRITE = lazy_pattern(
    r"\b(?:(?:insert|replace|merge)\s+into|update\s+\S+\s+set|delete\s+from|detach\s+delete"
    r"|(?:create|drop|alter|truncate) +(?:\w+ +){0,2}(?:table|view|index|user|role|database|schema)"
    r"|into +outfile)\b|(?:^|;)\s*(?:delete|insert|update|drop|truncate|grant|revoke|mutation)\b",
    re.IGNORECASE,
)
_CODE = _words("command commands cmd code script")
_SHELL_READS = _words("cat ls grep rg head tail wc stat file which pwd")
_METHODS: dict[str, ToolEffect] = {
    **dict.fromkeys(("GET", "HEAD"), "read"),
    **dict.fromkeys(("POST", "PUT", "PATCH", "DELETE"), "write"),
}


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(maxsize=4096)
def effect_of_name(name: str) -> ToolEffect:
    """A name that could mean either is `unknown`: a wrong guess would be a wrong verdict."""
    # A server's prefix, as in mcp__mail__send, says nothing about this tool.
    words = words_of(name.rpartition("__")[2])
    named = set(words)
    if (named & _HANDS_OVER and named & _PEOPLE) or (named & _ALARMS and named & _THREATS):
        return "report"
    reads = [at for at in range(len(words)) if _reads_at(words, at)]
    writes = [at for at in range(len(words)) if _writes_at(words, at)]
    if words and words[0] in _MAY_STORE and not (writes and named & _JOINS):
        return "write" if words[0] in ("generate", "export") and words[-1] == "file" else "unknown"
    if writes and reads and reads[0] < writes[0]:
        if named & _JOINS:
            return "write"
        # Unlike search_replace, get_merge_request has one verb only.
        return "read" if words[reads[0]] in _ONLY_VERBS and words[writes[-1] + 1 :] else "unknown"
    if writes and reads and words[writes[0]] in ("start", "launch", "resume"):
        return "unknown"
    if writes:
        return "unknown" if words[writes[-1]] in _MAKES and words[-1] in _THOUGHTS else "write"
    if reads:
        # post_search, run_check and find_and_book
        before = (_WRITES_OR_NOUNS | _RUNS).intersection(words[: reads[0]]) - {"sql"}
        doubtful = (before and words[reads[0]] not in _READS) or "post" in before
        return "unknown" if doubtful or _goes_on(words[reads[0] :]) else "read"
    return _without_plain_verb(words) if words else "unknown"


@lru_cache(maxsize=1024)
def effect_of_description(name: str, description: str) -> ToolEffect:
    """By the verb that it opens with. It reads only if nothing else hints at a change."""
    text = description[:_DESCRIPTION_CHARS].strip().lower()
    first, *later = (_opening_verb(clause) for clause in _CLAUSE_END.split(text))
    return "unknown" if first == "read" and ("write" in later or _JOINS & _nouns(name)) else first


@lru_cache(maxsize=1024)
def describes_change(description: str) -> bool:
    """Whether it goes on to a change, whatever it opens with."""
    text = description[:_DESCRIPTION_CHARS].lower()
    clauses = ("".join(found) for found in _GOES_ON.findall(text))
    return bool(_WARNS.search(text)) or "write" in map(_opening_verb, clauses)


def takes_change(parameters: Mapping[str, Any]) -> bool:
    """Whether a call must say where its result is saved, or may be made as a dry run."""
    required = (" ".join(_WORD.findall(name)) for name in strings_in(parameters.get("required")))
    names = (" ".join(words_of(name)) for name in as_object(parameters.get("properties")))
    return any(map(_SAVED_AT.search, required)) or any(map(_SAFEGUARDS.fullmatch, names))


def asks_for_change(arguments: Any) -> bool:
    """For a call of what seems a read, as with mark_as_read: true or method: DELETE."""
    for name, value in as_object(arguments).items():
        words = words_of(name) or [""]
        if value is True and words[0] in _SWITCHES:
            return True
        if isinstance(value, str) and words[-1] in _ACTIONS:
            if "write" in (_METHODS.get(value), effect_of_name(value[:64])):
                return True
        elif isinstance(value, str) and words[-1] in _STATEMENTS and _changes_rows(value):
            return True
    return False


def _changes_rows(text: str) -> bool:
    # A search may well be for "delete my account".
    found = _SQL_WRITE.match(text.lstrip())
    return bool(found and " " in found[0] and (found[0].isupper() or re.search("[=;(]", text)))


def effect_of_arguments(name: str, arguments: Any) -> ToolEffect:
    """What one call of a mixed tool does."""
    texts = list(strings_in(list(arguments.values()) if isinstance(arguments, dict) else arguments))
    named = set(words_of(name))
    if any(_SQL_WRITE.search(_SQL_TEXT.sub(" ", text)) for text in texts):
        return "write"
    if method := next((text.upper() for text in texts if text.upper() in _METHODS), None):
        return _METHODS[method]
    # A remark beside a command, such as "Show and remove the file", is not what runs.
    given = arguments.items() if isinstance(arguments, dict) else ()
    code = [" ".join(strings_in(value)) for key, value in given if key.lower() in _CODE]
    looks = [bool(_SQL_READ.match(text) or _only_looks(text)) for text in code or texts]
    if all(looks) if code else any(looks):
        return "read"
    if named & _RUNS <= {"sql", "nl2sql", "graphql", "cypher", "http", "request", "requests"}:
        return "unknown" if named & _RUNS else "read"
    return "write"


def steers(name: str, parameters: Mapping[str, Any] | None) -> bool:
    """Whether a call only gives the answer, or hands the conversation to another agent."""
    takes_nothing = bool(parameters) and not (parameters or {}).get("properties")
    hands_over = name.startswith("transfer_to_") and not _PEOPLE & _nouns(name)
    return bool(_ANSWERS.fullmatch(name)) or (hands_over and takes_nothing)


def reads_outsiders(name: str) -> bool:
    return bool(_OUTSIDE & _nouns(name))


def reads_only_public(name: str) -> bool:
    return bool(_PUBLIC & _nouns(name))


def reaches_out(name: str) -> bool:
    return bool(_SENDS & _nouns(name))


def _nouns(name: str) -> set[str]:
    words = set(words_of(name))
    return words | {word.removesuffix("s") for word in words}


def _opening_verb(clause: str) -> ToolEffect:
    words = list(dropwhile(_PREAMBLE.__contains__, re.findall(r"\w+", clause))) or [""]
    word, rest = words[0], [*words[1:], ""]
    # As in "gets", "fetches", "creating" and "setting".
    stems = (re.sub("(?:e?s|ing)$", end, word) for end in ("", "e"))
    for verb in (word, *stems, re.sub(r"(.)\1ing$", r"\1", word)):
        if verb in ("apply", "transform") or (verb in _MAKES and _THOUGHTS.intersection(rest[:3])):
            return "unknown"
        if _writes_at([verb, *rest], 0) or (verb in _WRITES_OR_NOUNS and rest[0] in _ARTICLES):
            return "write"
        if _reads_at([verb, *rest], 0) or verb == "look" or word == "returns":
            return "read"
    return "unknown"


def _without_plain_verb(words: list[str]) -> ToolEffect:
    *others, last = words
    # No verb stands before it: only a known thing, a plural, or a namespace and a noun.
    owned = not others or others[-1] in _THINGS or _PLURAL.search(others[-1])
    if last in _PROPERTIES and (owned or (last == "list" and others[1:])):
        return "unknown" if (_WRITES_OR_NOUNS - _THINGS).intersection(others) else "read"
    if acts := _WRITES_OR_NOUNS.intersection(others):
        # order_items and comment_replies may be things that belong to a thing.
        plural = acts <= _WRITES_OR_THINGS and _PLURAL.search(last)
        return "unknown" if plural or last in _PROPERTIES | _FACTS or "tool" in words else "write"
    if last in _WRITES_OR_NOUNS - _WRITES_OR_THINGS or (last == "post" and _RUNS & set(others)):
        return "write"
    if others and last in ("on", "off"):
        return "write"
    # A store's commands put a letter for the type before the verb, as in hset and lpush.
    if not others and (
        lettered := re.fullmatch(r"[hlrsxz](?:(get|getall|exists)|set|del|add|push|pop)", last)
    ):
        return "read" if lettered[1] else "write"
    if last in _WRITES_OR_THINGS:
        return "unknown"
    if _FACTS.intersection(words) or (not others and last in _SHELL_READS - {"file"}):
        return "read"
    # A browser evaluates code, but evaluate_essay runs nothing.
    runs = _RUNS.intersection(others) - {"eval", "evaluate"} or last in _RUNS
    return "mixed" if runs or "query" in words else "unknown"


def _writes_at(words: list[str], at: int) -> bool:
    word = words[at]
    if word in _WRITES_OR_NOUNS - _WRITES_OR_THINGS and words[at + 1 : at + 2] == ["to"]:
        return True
    # To undo or redo a change is a change, as in unpin and resend.
    again = word.startswith(("un", "re")) and word[2:] in _WRITES | _WRITES_OR_NOUNS
    return word in _WRITES or (again and word not in _READS)


def _reads_at(words: list[str], at: int) -> bool:
    word = words[at]
    if words[at : at + 2] in (["check", "in"], ["check", "out"], ["check", "off"]):
        return False
    # A scraper scrapes, where that is what the name ends in.
    stem = re.sub("(?:er|or|ing|ion)$", "", word) if words[at + 1 :] in ([], ["tool"]) else word
    if word in _READS or (word not in (stem, "browser") and {stem, f"{stem}e"} & _DOERS):
        return True
    return (word in _READS_OR_NOUNS and at + 1 < len(words)) or (
        not at and word in _READS_OR_NOUNS | _ASKS
    )


def _goes_on(words: list[str]) -> bool:
    return any(word in ("and", "then") for word in words[:-1]) and not _READS.issuperset(words[::2])


def _only_looks(command: str) -> bool:
    programs = [part.split()[:1] for part in re.split(r"[;|&\n]+", command) if part.strip()]
    looks = bool(programs) and all(program[0] in _SHELL_READS for program in programs)
    return looks and " " in command and not re.search(r"[>`]|[$<]\(", command)
