"""Stores the public key with which each host's batches must be sealed."""

import re
from pathlib import Path

import msgspec

from backtrail_graph.errors import BadInputError
from backtrail_graph.integrity.metadata_store import MetadataStore

_NAMESPACE = "keys"
_LONGEST_KEY_FILE = 1024


class Enrolment(msgspec.Struct):
    key: str
    since: int  # stream time; what the host recorded before this need not be sealed


def enrolments(metadata: MetadataStore) -> dict[str, Enrolment]:
    return {host: msgspec.json.decode(body, type=Enrolment) for host, body in metadata.namespace(_NAMESPACE).items()}


def enrol(metadata: MetadataStore, host: str, enrolment: Enrolment, *, replace: bool = False) -> Enrolment:
    """Enrols a key and returns the enrolment in force. Without `replace`, an existing enrolment is kept."""
    metadata.put(_NAMESPACE, {host: msgspec.json.encode(enrolment).decode()}, replace=replace)
    return msgspec.json.decode(metadata.get(_NAMESPACE, host) or "", type=Enrolment)


def parse_key(given: str) -> str:
    """Returns the key given as 64 hex digits, or as the name of a file that holds them."""
    if re.fullmatch("[0-9a-fA-F]{64}", given):
        return given.lower()
    try:
        with Path(given).open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(_LONGEST_KEY_FILE).strip()
    except OSError as error:
        raise BadInputError(f"{given} is neither 64 hex digits nor a readable file: {error.strerror}") from error
    if not re.fullmatch("[0-9a-fA-F]{64}", text):
        raise BadInputError(f"{given} does not hold a key; the collector writes it to seal-key in its state folder")
    return text.lower()
