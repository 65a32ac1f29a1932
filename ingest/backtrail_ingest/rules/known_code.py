"""Writes known-good hashes as a rule document."""

from collections.abc import Collection

from backtrail_graph.errors import BadInputError
from backtrail_ingest.rules.parsing import MAX_DOCUMENT_BYTES

_HEAD = """\
rules:
  - name: known-code
    then: deny  # it only reports until both the document and this rule say `enforce: true`
    what:
      unknown_code:
        sha256: [
"""


def as_rules(hashes: Collection[str]) -> str:
    text = _HEAD + "".join(f"          {sha256},\n" for sha256 in sorted(hashes)) + "        ]\n"
    if len(text) > MAX_DOCUMENT_BYTES:
        advice = "export them without --rules, put the list on each host, and name it under `lists`"
        raise BadInputError(f"{len(hashes):,} hashes do not fit in a rule document; {advice}")
    return text
