"""Keeps a sink's secrets out of what it says. Libraries like to quote a URL in their errors."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

HIDDEN = "***"
_SECRET_NAME = re.compile(r"pass|token|secret|key|auth|credential|url", re.IGNORECASE)
_URL = re.compile(r"([a-z][a-z0-9+.-]{0,30}://)(?:([^\s/]*)@)?([^\s/?#]*)(\S*)", re.IGNORECASE)
_SETTING = re.compile(r"(?:pass|token|secret|key)\w*=([^&\s]+)", re.IGNORECASE)
_LARGEST_FILE = 65_536  # bytes read of a file of secrets
_SHORTEST = 3  # characters; hiding less would garble every word and keep nothing secret
_SHORTEST_PATH_TOKEN = 16  # characters; a webhook's path is its password, a database's is its name


class Scrubber:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = options

    def __call__(self, text: str) -> str:
        """Files are read afresh, as the sink may do, since a password can be renewed."""
        plain = {each for each in _secrets("", self._options) if len(each) >= _SHORTEST}
        spellings = {form for each in plain for form in (each, unquote(each), quote(each, safe=""))}
        for secret in sorted(spellings, key=len, reverse=True):
            text = text.replace(secret, HIDDEN)
        return _URL.sub(r"\1\3", text)


def _secrets(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from _secrets(f"{name}.{key}", each)
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _secrets(name, each)
    elif isinstance(value, str):
        for text in _texts(name, value):
            yield from _SETTING.findall(text)
            if url := _URL.match(text):
                yield from _in_url(*url.groups("")[1:])
            elif _SECRET_NAME.search(name):
                yield text


def _texts(name: str, value: str) -> list[str]:
    """The option's own text, or what it points to."""
    if name.endswith("_env"):
        return [os.environ.get(value, value)]
    if not name.endswith("_file"):
        return [value]
    with contextlib.suppress(OSError, ValueError), Path(value).open(encoding="utf-8-sig") as file:
        return [line.strip() for line in file.read(_LARGEST_FILE).splitlines()]
    return []


def _in_url(login: str, host: str, rest: str) -> Iterator[str]:
    yield login.partition(":")[2]
    tokens = [login, *re.split(r"[/?&=#]", rest)]
    if "." not in host:  # as in tgram://TOKEN/chat
        tokens.append(host)
    yield from (token for token in tokens if len(token) >= _SHORTEST_PATH_TOKEN)
