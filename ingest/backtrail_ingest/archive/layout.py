"""The names of the archive's objects.

    events/DAY/TIME-TOKEN.btr           frames, as they were written in that minute; the evidence
    pods/DAY/TIME-TOKEN.jsonl           pod records
    index/manifests/DAY/HOUR-TAG.json   a `Manifest` of the objects that were written in that hour
    index/hosts/HOST/DAY/HOUR-TAG.bin   the `Contents` of one host's hour within those objects

No object is ever changed. All under index/ follows from events/, and may be deleted.
"""

import re
import secrets
from datetime import UTC, datetime

from backtrail_graph.model.types import SECOND
from backtrail_graph.summary.tallies import HOUR

EVENTS, PODS, MANIFESTS = "events", "pods", "index/manifests"

_WRITTEN = re.compile(r"[a-z]+/(\d{4}-\d\d-\d\d/\d{6})")


def new_stem() -> str:
    return f"{datetime.now(UTC):%Y-%m-%d/%H%M%S.%f}-{secrets.token_hex(4)}"


def written_at(name: str) -> int:
    """Returns when the archiver wrote an object, or 0 if its name does not say."""
    match = _WRITTEN.match(name)
    try:
        return int(datetime.strptime(f"{match and match[1]}Z", "%Y-%m-%d/%H%M%S%z").timestamp()) * SECOND
    except ValueError:
        return 0


def manifest_name(hour: int, tag: str) -> str:
    return f"{MANIFESTS}/{_hour(hour)}-{tag}.json"


def contents_name(host: str, hour: int, tag: str) -> str:
    return f"index/hosts/{host}/{_hour(hour)}-{tag}.bin"


def _hour(hour: int) -> str:
    return f"{datetime.fromtimestamp(hour * HOUR // SECOND, UTC):%Y-%m-%d/%H}"
