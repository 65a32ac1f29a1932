"""The alerts of Zeek, Suricata and Falco. They add nothing to the graph, and are passed on as if they were posted."""

import re

import msgspec

from backtrail_ingest.logs.artifacts.records import UNDATED, SensorAlert
from backtrail_ingest.logs.formats.base import Format
from backtrail_ingest.logs.formats.values import Document

NOT_POSTED = "a sensor's alerts, which `backtrail alerts forward` posts"

_FAST_LOG = re.compile(rb"\d\d/\d\d/\d{4}-[\d:.]+\s+(?:\[\w+\]\s+)?\[\*\*\]\s")


class Alerts(Format):
    name = "alerts"
    title = "alerts of Zeek, Suricata and Falco"

    _header = b""  # of Zeek's notice.log

    def read_line(self, line: bytes, number: int, host: str | None) -> bool:
        if line.startswith(b"#fields\t"):
            self._header = line + b"\n" if b"note" in line.split() else b""
            return bool(self._header)
        if self._header and b"\t" in line and not line.startswith(b"#"):
            return self._add(self._header + line, number)
        return _FAST_LOG.match(line) is not None and self._add(line, number)

    def read_document(self, document: Document, number: int, host: str | None) -> bool:
        is_eve = "event_type" in document and "timestamp" in document and document.keys() & {"src_ip", "stats"}
        if is_eve and document["event_type"] != "alert":
            self.report.skip("Suricata's records other than alerts", f"{self.path}:{number}")
            return True
        is_notice = isinstance(document.get("note"), str) and "ts" in document
        is_falco = isinstance(document.get("rule"), str) and "priority" in document and "time" in document
        return bool(is_eve or is_notice or is_falco) and self._add(msgspec.json.encode(document), number)

    def _add(self, text: bytes, number: int) -> bool:
        self.entries.append(SensorAlert(UNDATED, None, f"{self.path}:{number}", text))
        return True
