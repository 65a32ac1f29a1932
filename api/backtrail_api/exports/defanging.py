"""Alters addresses so that no program turns them into links."""

import re

_URL = re.compile(r"\b(https?|ftps?)(://[^\s/'\"]*)", re.IGNORECASE)
_HOST = re.compile(r"(?<![\w.])(?:(?:\d{1,3}\.){3}\d{1,3}(?!\w|\.\d)|www\.[\w.-]+)")


def defanged(text: str, names: list[str]) -> str:
    """Returns the text with URLs, addresses and the given host names defanged."""
    text = _URL.sub(lambda url: url[1].lower().replace("t", "x") + _dots(url[2]), text)
    text = _HOST.sub(lambda host: _dots(host[0]), text)
    for name in names:
        text = text.replace(name, _dots(name).replace(":", "[:]"))
    return text


def _dots(text: str) -> str:
    return text.replace(".", "[.]")
