"""Rejects batches that claim to come from a host and are not sealed with its key."""

import logging
import time
from collections import Counter
from functools import cached_property

from backtrail_graph.integrity.metadata_store import MetadataStore
from backtrail_graph.integrity.seal_status import SealFault
from backtrail_graph.model.runs import LIVE
from backtrail_graph.model.types import SECOND, Finding, Seal, Update
from backtrail_ingest.integrity.enrolment import Enrolment, enrol, enrolments
from backtrail_ingest.integrity.seals import ForgedError, check_seal
from backtrail_ingest.stream.events import Batch, Envelope

_FINDING_INTERVAL = 600 * SECOND  # forgeries within this interval share one finding

log = logging.getLogger(__name__)


class Admission:
    """Checks batches against enrolled keys. It caches them, so keep it no longer than one import or one poll."""

    def __init__(self, metadata: MetadataStore, dataset: str) -> None:
        self.rejected: Counter[str] = Counter()
        self._metadata = metadata
        self._dataset = dataset

    @cached_property
    def _enrolled(self) -> dict[str, Enrolment]:
        return enrolments(self._metadata)

    def admits(self, batch: Batch, update: Update) -> bool:
        """Returns whether the batch is authentic. If so, the update gets its seal; if not, a finding is raised."""
        try:
            update.seal, update.frame = self._check(batch), batch.sealed
        except ForgedError as error:
            self._reject(update.writer.host, str(error))
            return False
        if update.seal and update.seal.late:
            update.findings.append(_finding(update.writer.host, "seal_doubted", f"A batch {SealFault.LATE}"))
        return True

    def _check(self, batch: Batch) -> Seal | None:
        seal, host = check_seal(batch), batch.envelope.host.hex()
        enrolled = self._enrolled.get(host)
        if not seal:
            if enrolled and not self._predates(batch.envelope, enrolled):
                raise ForgedError("it is unsealed, and the host has enrolled a key")
            return None
        if not enrolled:
            enrolled = self._enrolled[host] = enrol(self._metadata, host, Enrolment(seal.key, batch.envelope.until))
        if seal.key != enrolled.key:
            raise ForgedError("it is sealed under another key than the host has enrolled")
        return seal

    def _predates(self, envelope: Envelope, enrolled: Enrolment) -> bool:
        """Returns whether an imported batch is older than the enrolment. A live batch's age is not trusted."""
        return self._dataset != LIVE and envelope.until < enrolled.since

    def _reject(self, host: str, cause: str) -> None:
        message = f"rejected a batch in the name of host {host}: {cause}"
        self.rejected[message] += 1
        if self.rejected[message] == 1:
            self._metadata.note([_finding(host, "forged_batch", f"A batch was rejected: {cause}")], self._dataset)
            if self._dataset == LIVE:
                log.warning("%s", message)


def _finding(host: str, rule: str, message: str) -> Finding:
    """Builds a finding stamped with this machine's clock, since the batch's own time is in doubt."""
    return Finding(host, time.time_ns() // _FINDING_INTERVAL * _FINDING_INTERVAL, "", rule, message)
