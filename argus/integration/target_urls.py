"""Refuse a scenario target whose URLs carry credentials, which logs and proxies would keep."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import parse_qsl, unquote

from argus.core.redaction import Redactor
from argus.core.schema import field_error
from argus.transport.language.checks import find_all
from argus.transport.language.requests import check_query_name

_USER_INFO = re.compile(r"\s*[A-Za-z][\w+.-]*://[^/?#]*@")
_MEND = "Supply credentials through the target's headers."


def check_target_urls(
    target: Any, redactor: Redactor, source: str, environment: Mapping[str, str]
) -> None:
    """`target` is the file's data, and `redactor` holds the credentials known so far."""
    for place, value in find_all(object, target):
        name = str(place[-1]) if place else ""
        if name.endswith("url") and isinstance(value, str):
            if _USER_INFO.match(value):
                raise field_error(source, place, f"holds a user name or password. {_MEND}")
            query = value.partition("?")[2]
            names = [key for key, _ in parse_qsl(query.replace(";", "&"), keep_blank_values=True)]
            texts = [query, unquote(query)]
        elif name == "query" and isinstance(value, dict) and "body" not in place:
            names, texts = list(value), list(_bound_texts(value, environment))
        else:
            continue
        try:
            for parameter in names:
                check_query_name(parameter)
        except ValueError:
            cause = f"has a credential parameter in its query. {_MEND}"
            raise field_error(source, place, cause) from None
        if any(redactor.text(text) != text for text in texts):
            raise field_error(source, place, f"has a credential's value in its query. {_MEND}")


def _bound_texts(query: dict[str, Any], environment: Mapping[str, str]) -> Iterator[str]:
    for place, value in find_all(str, query):
        yield environment.get(value, "") if place[-1] == "env" else value
