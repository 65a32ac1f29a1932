"""What the searches of alerts, cases and the audit trail share."""

import re
from collections.abc import Iterable

from backtrail_api.fields import storable
from backtrail_graph.masking.text import mask_text

_MOST_WORDS = 20
_DEFANGED = {"[.]": ".", "(.)": ".", "[:]": ":", "hxxp": "http"}


def search_text(values: Iterable[str | None]) -> str:
    """Returns the values as one text to search in: a line for each, masked and in lower case."""
    return "\n".join(mask_text(value).lower() for value in dict.fromkeys(values) if value)


def words(query: str | None) -> list[str]:
    """Returns the words that must all be found, in lower case and no longer defanged."""
    text = storable(query or "").lower()
    for defanged, plain in _DEFANGED.items():
        text = text.replace(defanged, plain)
    return text.split()[:_MOST_WORDS]


def whole_value(value: str) -> str:
    """Returns a regular expression that finds an address, path or hash, but not a longer one that contains it."""
    return rf"(?i)(^|[^\w.-]){re.escape(value)}($|[^\w./-]|\.($|\s))"
